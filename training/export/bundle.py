"""Export a run's checkpoint as a bundle."""

from dataclasses import asdict
from pathlib import Path

from keyphrase.model.atomic import write_atomically
from keyphrase.model.bundle import manifest as bundle
from keyphrase.model.errors import KeyphraseError
from keyphrase.model.text import TOKENISER_VERSION
from keyphrase.training.data.run_directory import PRETRAINED, RunDirectory
from keyphrase.training.export.onnx_graphs import write_graphs
from keyphrase.training.loop.checkpoints import Checkpoint
from keyphrase.training.systems.designs import build_system
from keyphrase.training.weights import write_weights


def export_bundle(
    run: RunDirectory, checkpoint_name: str, destination: Path, started_from: str | None = None
) -> bundle.Manifest:
    """Write `checkpoint_name` of `run` as a bundle at `destination`, and return its manifest.

    `started_from` is the name of the model that was fine-tuned, if any.
    """
    if checkpoint_name not in (names := run.list_checkpoint_names()):
        raise KeyphraseError(
            f"{run.path} has no checkpoint named {checkpoint_name}; "
            f"it has {', '.join(names) or 'none'}"
        )
    check_replaceable(destination)
    checkpoint = Checkpoint.load(run.get_checkpoint_path(checkpoint_name))
    progress, lexicon = checkpoint.progress, run.load_lexicon()
    if progress.checkpoint_name is None:
        raise KeyphraseError(
            f"checkpoint {checkpoint_name} is from the middle of training, so its scores would "
            "be wrong; resume the run, or export another checkpoint"
        )
    system, thresholds = (
        build_system(checkpoint.recipe, lexicon, checkpoint.weights),
        checkpoint.recipe.thresholds,
    )
    network, family = (
        system.network,
        "catseq" if progress.checkpoint_name == PRETRAINED else system.family,
    )
    with write_atomically(destination) as directory:
        directory.mkdir()
        lexicon.save(directory)
        weights = write_weights(network.state_dict(), directory)
        graphs = write_graphs(network, lexicon, weights, directory)
        checksums = {
            path.name: bundle.compute_checksum(path) for path in sorted(directory.iterdir())
        }
        manifest = bundle.Manifest(
            format_version=bundle.FORMAT_VERSION,
            tokeniser_version=TOKENISER_VERSION,
            name=bundle.build_model_name(family, checksums, thresholds),
            graphs=graphs,
            weights=sorted({location.file for location in weights.values()}),
            checksums=checksums,
            thresholds=thresholds,
            recipe=asdict(checkpoint.recipe),
            training={
                "checkpoint": progress.checkpoint_name,
                "started_from": started_from,
                "papers": run.read_source()["papers"],
                "seconds": {phase: round(seconds) for phase, seconds in progress.seconds.items()},
            },
            quality=progress.validations[progress.checkpoint_name],
            languages=[language.code for language in lexicon.languages],
        )
        manifest.save(directory)
    return manifest


def check_replaceable(destination: Path) -> None:
    """Raise if `destination` exists, unless it is an empty directory or contains only a bundle."""
    if not destination.exists():
        return
    if destination.is_dir():
        unrelated_names = {path.name for path in destination.iterdir()}
        if bundle.MANIFEST_FILE in unrelated_names:
            unrelated_names -= {bundle.MANIFEST_FILE, *bundle.read_manifest(destination).checksums}
        if not unrelated_names:
            return
    raise KeyphraseError(f"{destination} exists and holds more than a bundle; choose another path")
