"""A model on disk: ONNX graphs, weights, lexicon, and a manifest of versions and checksums."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.errors import BundleError
from keyphrase.model.text import TOKENISER_VERSION

GraphName = Literal["encode", "step", "keep", "score", "score_list"]
GRAPH_NAMES: tuple[GraphName, ...] = get_args(GraphName)
FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"
VOCABULARY_FILE = "vocabulary.json"
PHRASE_TABLE_FILE = "phrases.safetensors"
LANGUAGES_FILE = "languages.json"
CUDA_GRAPH_SUFFIX = ".cuda.onnx"  # of a graph's optional variant with operators that suit CUDA
SHIPPED = Path(__file__).parent.parent / "shipped"
MULTILINGUAL = SHIPPED.with_name("shipped_multilingual")
SHIPPED_BUNDLES = (SHIPPED, MULTILINGUAL)


@dataclass(frozen=True)
class Graph:
    file: str
    inputs: list[str]
    outputs: list[str]


@dataclass(frozen=True)
class Manifest:
    format_version: int
    tokeniser_version: int
    name: str
    graphs: dict[GraphName, Graph]
    weights: list[str]  # safetensors files, into which the graphs point
    checksums: dict[str, str]  # SHA-256 by file name
    thresholds: Thresholds
    recipe: dict[str, Any]
    training: dict[str, Any]
    quality: dict[str, float]  # on the run's validation papers
    languages: Sequence[str] = ("en",)

    def save(self, directory: Path) -> None:
        """Write this manifest to `directory` as JSON."""
        (directory / MANIFEST_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", "ascii")


def compute_checksum(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def build_model_name(family: str, checksums: dict[str, str], thresholds: Thresholds) -> str:
    """Return `family` plus a hash of the tokeniser version, `checksums` and `thresholds`.

    The name therefore changes with anything that could change a result.
    """
    identity = json.dumps([TOKENISER_VERSION, checksums, asdict(thresholds)], sort_keys=True)
    return f"{family}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def find_bundle(name_or_path: str | os.PathLike[str]) -> Path:
    """Return the directory of the model `name_or_path`. An existing path takes precedence."""
    path = Path(name_or_path)
    return SHIPPED if name_or_path == SHIPPED.name and not path.exists() else path


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest of the bundle in `directory`, after verifying versions and checksums.

    Raises BundleError if the bundle is missing, damaged or of an unsupported version.
    """
    path = directory / MANIFEST_FILE
    if not path.is_file():
        raise BundleError(f"{directory} is not a model bundle: it has no {MANIFEST_FILE}")
    try:
        values = json.loads(path.read_bytes())
        check_versions(f"model {directory}", values, FORMAT_VERSION)
        graphs = {name: Graph(**values["graphs"][name]) for name in GRAPH_NAMES}
        thresholds = Thresholds(**values.get("thresholds", {}))  # format 1 has none
        name = build_model_name(values["name"].rpartition("-")[0], values["checksums"], thresholds)
        manifest = Manifest(**values | {"graphs": graphs, "thresholds": thresholds, "name": name})
        file_names = [*(graph.file for graph in graphs.values()), *manifest.weights]
        variants = (f"{name}{CUDA_GRAPH_SUFFIX}" for name in GRAPH_NAMES)
        file_names += {LANGUAGES_FILE, *variants} & manifest.checksums.keys()
        expected_checksums = {
            directory / file_name: manifest.checksums[file_name]
            for file_name in (*file_names, VOCABULARY_FILE, PHRASE_TABLE_FILE)
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BundleError(f"model {directory} is damaged: {MANIFEST_FILE} is not valid") from error
    for file, expected in expected_checksums.items():
        if not file.is_file():
            raise BundleError(f"model {directory} is damaged: {file.name} is missing")
        if compute_checksum(file) != expected:
            raise BundleError(
                f"model {directory} is damaged: {file.name} does not match its checksum"
            )
    return manifest


def check_versions(description: str, stored: dict[str, Any], max_format_version: int) -> None:
    """Raise BundleError unless this release supports the versions in `stored`.

    Every format version from 1 to `max_format_version` is supported, so a file stored by one
    release opens in all later ones. `description` names the file in the error message.
    """
    for component, max_version in (
        ("format", max_format_version),
        ("tokeniser", TOKENISER_VERSION),
    ):
        version = stored[f"{component}_version"]
        details = f"its {component} version is {version}, expected 1 to {max_version}"
        if version > max_version:
            raise BundleError(
                f"{description} is from a newer release: {details}. Upgrade keyphrase-service"
            )
        if version < 1:
            raise BundleError(f"{description} is older than any release: {details}. Train it again")


@cache
def find_shipped_bundle(language: str) -> Path | None:
    """Return the directory of the shipped bundle that supports `language`, or None.

    Checksums are not verified, which keeps the look-up cheap.
    """
    for directory in SHIPPED_BUNDLES:
        if language in json.loads((directory / MANIFEST_FILE).read_bytes())["languages"]:
            return directory
    return None
