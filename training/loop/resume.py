"""Resume a stopped run, or warm-start a new one from another run's pre-training."""

from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.model.networks.graphs import AnyNetwork
from keyphrase.training.config.common import describe_differences
from keyphrase.training.config.recipe import Recipe
from keyphrase.training.data.run_directory import PRETRAINED, RunDirectory
from keyphrase.training.loop.checkpoints import Checkpoint, Progress
from keyphrase.training.systems.system import Phase

# The recipe sections that do not affect the generator's pre-training.
AFTER_PRETRAINING = {"discriminator", "judging", "rounds", "adversarial", "thresholds"}


def check_resumable(
    recipe: Recipe, phases: list[Phase], checkpoint: Checkpoint, run: RunDirectory
) -> None:
    """Raise unless `recipe` can resume `run` from `checkpoint`.

    Only the settings of those `phases` that have not started may change.
    """
    changes = describe_differences(checkpoint.recipe, recipe)
    started_count = checkpoint.progress.phase + bool(checkpoint.progress.step)
    unused = {"rounds"} if started_count <= len(phases) else set()  # a recipe may have no round
    changeable = (unused | _get_sections(phases)) - _get_sections(phases[:started_count])
    if conflicts := [change for section, change in changes.items() if section not in changeable]:
        raise KeyphraseError(
            t"{run.path} was trained with {conflicts[0]}; choose another {Option('out')}"
        )


def warm_start_from_run(
    recipe: Recipe, network: AnyNetwork, phases: list[Phase], source_run: RunDirectory
) -> Progress:
    """Load the pre-trained generator of `source_run` into `network`, and return the progress.

    The discriminator is loaded too if `recipe` would train the same one. The run then ends with the
    same result as if it had trained all of `phases` itself.
    """
    if not source_run.get_checkpoint_path(PRETRAINED).exists():
        raise KeyphraseError(f"{source_run.path} has not finished pre-training")
    checkpoint = Checkpoint.load(source_run.get_checkpoint_path(PRETRAINED))
    changes, phase_count = (
        describe_differences(checkpoint.recipe, recipe),
        checkpoint.progress.phase,
    )
    if conflicts := [text for section, text in changes.items() if section not in AFTER_PRETRAINING]:
        raise KeyphraseError(
            f"cannot start from {source_run.path}: it was trained with {conflicts[0]}"
        )
    if changes.keys().isdisjoint({"discriminator", "thresholds", phases[phase_count - 1].section}):
        network.load_state_dict(checkpoint.weights)
        return checkpoint.progress
    generator = {
        name: tensor for name, tensor in checkpoint.weights.items() if name.startswith("generator.")
    }
    network.load_state_dict(generator, strict=False)
    network.round_to_half()
    kept_names, progress = {phase.name for phase in phases[: phase_count - 1]}, checkpoint.progress
    return Progress(
        phase=phase_count - 1,
        seconds={name: seconds for name, seconds in progress.seconds.items() if name in kept_names},
        log=[entry for entry in progress.log if entry["phase"] in kept_names],
    )


def _get_sections(phases: list[Phase]) -> set[str]:
    """Return the names of the recipe sections that configure `phases`."""
    return {phase.section for phase in phases}
