"""`keyphrase study`, which needs the `train` extra."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from keyphrase.model import KeyphraseError, Paper
from keyphrase.model.schema import Device
from keyphrase.model.workers.cores import count_usable_cores
from keyphrase.service.cli import options as shared
from keyphrase.service.cli.train import (
    read_papers,
    require_modules,
    test_files,
    train_files,
    valid_files,
)

_FILE_SUFFIXES = re.compile(r"\.\w+(\.(bz2|gz|xz|zst))?$")


@click.command()
@click.argument("study")
@train_files
@valid_files
@test_files
@click.option(
    "--out",
    type=shared.DIRECTORY,
    required=True,
    help="The directory for the runs. An existing study there resumes.",
)
@click.option(
    "--report",
    type=shared.DIRECTORY,
    help="The directory for metrics and plots; by default OUT/report.",
)
@click.option(
    "--page",
    type=shared.FILE,
    help="The Markdown file for the tables; by default REPORT/tables.md.",
)
@shared.device_and_threads
def study(
    study: str,
    train: tuple[Path, ...],
    valid: tuple[Path, ...],
    test: tuple[Path, ...],
    out: Path,
    report: Path | None,
    page: Path | None,
    device: Device,
    threads: int | None,
) -> None:
    """Train the papers' systems, and compare them. It also runs under torchrun.

    STUDY is a TOML file, or reduced or full.
    """
    require_modules("study", "torch", "onnx", "tensorboard", "matplotlib")
    from keyphrase.training import distributed
    from keyphrase.training.study.plan import load_study
    from keyphrase.training.study.report import write_report
    from keyphrase.training.study.runs import StudyContext, run_study

    runs, tests, cores = load_study(study), _read_test_sets(test), count_usable_cores(threads)
    papers, report = read_papers(train) if train else None, report or out / "report"
    with distributed.init_process_group(device, cores) as process_device:
        context = StudyContext(out, _read_labelled_papers(valid), tests, process_device)
        finished_runs = run_study(runs, papers, context, cores)
    if finished_runs:
        write_report(finished_runs, context, report, page or report / "tables.md")
        print(f"Wrote {report}")


def _read_test_sets(paths: Sequence[Path]) -> dict[str, list[Paper]]:
    """Return the labelled papers in `paths` by file name, made safe for a table or spreadsheet."""
    test_sets: dict[str, list[Paper]] = {}
    for path in paths:
        name = re.sub(r"^-|[^\w.-]", "_", _FILE_SUFFIXES.sub("", path.name))
        if name in (*test_sets, "all"):
            raise KeyphraseError(f"{path}: the report already has a set named {name}; rename it")
        test_sets[name] = _read_labelled_papers([path])
    return test_sets


def _read_labelled_papers(paths: Sequence[Path]) -> list[Paper]:
    """Return the papers in `paths` that have keyphrases; raise if there are none."""
    if not (papers := [paper for paper in read_papers(paths) if paper.keyphrases]):
        raise KeyphraseError(f"no paper in {', '.join(map(str, paths))} has any keyphrases")
    return papers
