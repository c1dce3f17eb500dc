"""The trainer's interface to a design: a network, and phases that each minimise one loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from torch import nn

from keyphrase.model.arrays import Ints
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.networks.graphs import AnyNetwork
from keyphrase.model.networks.layers import NamedTensors
from keyphrase.training.config.common import CommonRecipe, OptimiserConfig
from keyphrase.training.data.corpus import Corpus
from keyphrase.training.data.examples import Examples
from keyphrase.training.data.run_directory import PRETRAINED

# "loss" is minimised, and all values are logged. Each is a mean over papers, so that a batch can be
# divided between processes.
Losses = Callable[[Examples], NamedTensors]


@dataclass(frozen=True)
class Phase:
    """One stage of training, in which `modules` learn to minimise `losses`."""

    name: str
    section: str  # the recipe section that configures it
    modules: list[nn.Module]
    losses: Losses
    papers: Ints  # indices into the corpus
    example_count: float  # the number of papers to train on, summed over epochs
    batch_size: int
    optimiser: OptimiserConfig
    validations: int = 0
    seed: int = 0  # combined with the recipe's seed
    checkpoint: str | None = None  # the name under which its result may be exported
    # Settings that replace `optimiser` for some modules or submodules.
    optimiser_overrides: Mapping[nn.Module, OptimiserConfig] = field(default_factory=dict)
    needs_combinations: bool = True  # False if `losses` reads only a batch's `text_inputs`

    @property
    def step_count(self) -> int:
        return math.ceil(self.example_count / self.batch_size)


class System(ABC):
    network: AnyNetwork  # initially with random weights
    family = "catseq-gan"  # the prefix of a bundle's name after adversarial training
    early_stopping_rounds: int | None = None  # stop after this many rounds without improvement

    @abstractmethod
    def create_phases(self, paper_count: int) -> list[Phase]:
        """Return the phases of training, in order, for a corpus of `paper_count` papers."""

    def initialise(self, corpus: Corpus, lexicon: Lexicon, device: str) -> None:  # noqa: B027
        """Set the weights that do not start at random from `corpus`, before a new run starts."""


def split_papers(recipe: CommonRecipe, paper_count: int) -> tuple[Ints, Ints]:
    """Return the indices below `paper_count` for pre-training, and for adversarial training."""
    shuffled = np.random.default_rng(recipe.seed).permutation(paper_count)
    if not (share := recipe.data.held_out_share):
        return shuffled, shuffled
    held_out, pretraining = np.split(shuffled, [max(1, int(share * paper_count))])
    return pretraining, held_out


def create_adversarial_phases(
    first: Phase, generator: Phase, discriminator: Phase, round_count: int
) -> list[Phase]:
    """Return the phase `first`, then `round_count` pairs of `generator` and `discriminator`.

    The discriminator trains first and last, so every checkpoint's scores match its generator.
    """
    phases = [replace(first, name="discriminator 0", validations=1, checkpoint=PRETRAINED)]
    for round_number in range(1, round_count + 1):
        phases += [
            replace(generator, name=f"generator {round_number}"),
            replace(
                discriminator,
                name=f"discriminator {round_number}",
                validations=1,
                checkpoint=f"round-{round_number}",
            ),
        ]
    return phases
