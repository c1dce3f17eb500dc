"""`keyphrase train`, `finetune` and `export`, which need the `train` extra."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from keyphrase.model import KeyphraseError, Paper
from keyphrase.model.schema import Device, check_language
from keyphrase.model.workers.cores import count_usable_cores
from keyphrase.service.cli import options as shared
from keyphrase.service.cli import process
from keyphrase.service.files.records import read_labelled_papers

_define_files_option = partial(click.option, type=shared.EXISTING_FILE, multiple=True)
train_files = _define_files_option("--train", help="Training papers; optional when resuming.")
valid_files = _define_files_option("--valid", required=True, help="Validation papers.")
test_files = _define_files_option("--test", required=True, help="Test sets to report on.")


@click.command()
@click.argument("recipe")
@train_files
@valid_files
@click.option(
    "--out",
    type=shared.DIRECTORY,
    required=True,
    help="The run directory. An existing run there resumes.",
)
@click.option(
    "--start-from",
    type=shared.EXISTING_DIRECTORY,
    metavar="RUN",
    help="Reuse this run's papers and pre-training.",
)
@click.option(
    "--save-every",
    type=click.FloatRange(0),
    default=120,
    metavar="SECONDS",
    help="The interval between checkpoints.",
)
@click.option(
    "--loader-workers",
    type=click.IntRange(0),
    metavar="N",
    help="Processes that build batches. By default, chosen from the cores and the device.",
)
@shared.device_and_threads
def train(
    recipe: str,
    train: tuple[Path, ...],
    valid: tuple[Path, ...],
    out: Path,
    start_from: Path | None,
    save_every: float,
    loader_workers: int | None,
    device: Device,
    threads: int | None,
) -> None:
    """Pre-train CatSeq, then fine-tune it adversarially. It also runs under torchrun.

    RECIPE is a TOML file, or a built-in name such as tiny.
    """
    require_modules("train", "torch", "tensorboard", "simplemma", "stopwordsiso")
    from keyphrase.training import distributed
    from keyphrase.training.config.recipe import load_recipe
    from keyphrase.training.data.run_directory import RunDirectory
    from keyphrase.training.loop import trainer

    config = load_recipe(recipe)
    if config.data.pretrained_embeddings:
        require_modules("train", "huggingface_hub", "tokenizers")
    papers = read_papers(train) if train else None
    cores = count_usable_cores(threads)
    source_run = RunDirectory(start_from) if start_from else None
    with distributed.init_process_group(device, cores) as process_device:
        validation_papers = read_papers(valid)
        trainer.train(
            config,
            papers,
            validation_papers,
            RunDirectory(out),
            process_device,
            cores,
            source_run,
            save_every,
            loader_workers,
        )


@click.command()
@click.argument("files", nargs=-1, required=True, type=shared.EXISTING_PATH)
@click.option("--out", type=shared.DIRECTORY, required=True, help="The bundle to write.")
@click.option("--recipe", default="finetune", help="A TOML file, instead of the built-in one.")
@shared.language
@shared.label_column
@shared.input_options
@shared.model
@shared.device_and_threads
def finetune(
    files: tuple[Path, ...],
    out: Path,
    recipe: str,
    language: str | None,
    model: Path | None,
    device: Device,
    threads: int | None,
    **input_options: Any,
) -> None:
    """Fine-tune the model on your labels.

    FILES contain labelled papers, in any format.
    """
    require_modules("finetune", "torch", "onnx", "tensorboard", "simplemma", "stopwordsiso")
    from keyphrase.training.config.recipe import load_recipe
    from keyphrase.training.finetune import finetune as finetune_model

    check_language(language)
    read_options = shared.create_read_options(**input_options)
    process.install_sigterm_handler()
    papers, cores = read_labelled_papers(files, read_options), count_usable_cores(threads)
    before, after, has_improved, is_changed = finetune_model(
        model,
        papers,
        load_recipe(recipe),
        out,
        device,
        cores,
        language,
    )
    print(f"On {after['documents']:,.0f} held-out papers".ljust(28) + "  before   after")
    for name in ("present_F1@5", "present_F1@M", "absent_F1@5", "absent_F1@M"):
        print(f"{name:28}{before[name]:8.1f}{after[name]:8.1f}")
    if not has_improved:
        outcome = "only the scores were recalibrated" if is_changed else "the model is unchanged"
        print(f"Learning these labels gained too little, so {outcome}.")
    print(f"Wrote {out}. Use it with --model.")


@click.command()
@click.argument("run", type=shared.EXISTING_DIRECTORY)
@click.argument("bundle", type=shared.PATH)
@click.option("--checkpoint", default="best", help="best, pretrained or round-N.")
def export(run: Path, bundle: Path, checkpoint: str) -> None:
    """Export a checkpoint in the directory RUN as a BUNDLE that `serve --model` loads."""
    require_modules("export", "torch", "onnx")
    from keyphrase.training.data.run_directory import RunDirectory
    from keyphrase.training.export.bundle import export_bundle

    print(export_bundle(RunDirectory(run), checkpoint, bundle).name)


def read_papers(paths: Iterable[Path]) -> Iterator[Paper]:
    """Return the papers in `paths` with their labels, read with the default input options."""
    return read_labelled_papers(paths, shared.create_read_options())


def require_modules(command: str, *modules: str) -> None:
    """Raise if any of the `modules` that `command` needs is not installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise KeyphraseError(
            f"`keyphrase {command}` needs {', '.join(missing)}. Install the train extra: "
            'pip install ".[train]" in the project directory'
        )
