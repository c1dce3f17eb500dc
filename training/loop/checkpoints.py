"""Checkpoints: the weights, and the run's position in its recipe."""

import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from keyphrase.model.atomic import write_atomically
from keyphrase.model.bundle.manifest import check_versions
from keyphrase.model.errors import KeyphraseError
from keyphrase.model.text import TOKENISER_VERSION
from keyphrase.training.config.recipe import Recipe, parse_recipe

FORMAT_VERSION = 3  # each format's recipe has keys that the earlier formats lack


@dataclass
class Progress:
    """A run's position and history. The field names are keys in stored checkpoints."""

    phase: int = 0  # the index of the current or next phase
    step: int = 0
    checkpoint_name: str | None = None  # of the validated checkpoint with these weights, if any
    seconds: dict[str, float] = field(default_factory=dict)  # by phase
    validations: dict[str, dict[str, float]] = field(default_factory=dict)  # by checkpoint name
    log: list[dict[str, Any]] = field(default_factory=list)
    unlogged: list[dict[str, float]] = field(default_factory=list)  # steps since the last log entry


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    progress: Progress
    weights: dict[str, Tensor]
    optimiser: list[dict[str, Any]] | None = None  # only in the middle of a phase

    def save(self, path: Path) -> None:
        """Write this checkpoint to `path` atomically."""
        contents = {
            "format_version": FORMAT_VERSION,
            "tokeniser_version": TOKENISER_VERSION,
            "recipe": asdict(self.recipe),
            "progress": asdict(self.progress),
            "weights": self.weights,
            "optimiser": self.optimiser,
        }
        with write_atomically(path) as temporary_path:
            torch.save(contents, temporary_path)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        """Return the checkpoint at `path`. Raise if it is damaged or its version is unsupported."""
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
            check_versions(f"checkpoint {path}", saved, FORMAT_VERSION)
        except (RuntimeError, OSError, EOFError, LookupError, pickle.UnpicklingError) as error:
            raise KeyphraseError(f"checkpoint {path} is damaged, or is not a checkpoint") from error
        if saved["format_version"] < 3:
            saved["progress"]["checkpoint_name"] = saved["progress"].pop("holds")
        recipe, progress = parse_recipe(saved["recipe"]), Progress(**saved["progress"])
        return cls(recipe, progress, saved["weights"], saved["optimiser"])
