"""The peak memory of `keyphrase train` on a whole corpus, and on a tenth of it. Linux only."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click
import psutil

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_FILE
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import KEYPHRASE_EXECUTABLE
from keyphrase.service.files.records import read_labelled_papers

_RECIPE_TEMPLATE = """
extends = "shipped"
data = {{ max_papers = {max_papers}, validation_papers = 200 }}
spans.epochs = 0.1
topics.epochs = 0.1
likelihood.epochs = 0.02
ranking.epochs = 0.2

[adversarial]
rounds = 1
first_discriminator_papers = 1000
discriminator_papers = 300
generator_papers = 1000
"""


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("valid", type=EXISTING_FILE)
@click.argument("train", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--threads", default=1, help="The number of training threads.")
def main(valid: Path, train: Sequence[Path], threads: int) -> None:
    """Print the peak memory of training on the files TRAIN, with the validation file VALID.

    A run prepares the corpus, and trains every phase briefly at the shipped model's size.
    Pre-training lasts a fraction of an epoch, so the larger run also takes ten times the steps.
    """
    total_count = sum(bool(paper.keyphrases) for paper in read_labelled_papers(train))
    paper_counts = total_count // 10, total_count
    peaks = [_measure_peak_megabytes(count, train, valid, threads) for count in paper_counts]
    print_header("Papers", "Preparing, MB", "Training, MB")
    for count, (preparation_peak, training_peak) in zip(paper_counts, peaks, strict=True):
        print_row(f"{count:,}", f"{preparation_peak:.0f}", f"{training_peak:.0f}")
    print(f"The peak is {max(peaks[1]) / max(peaks[0]):.2f} times as high.")


def _measure_peak_megabytes(
    max_papers: int, train: Sequence[Path], valid: Path, threads: int
) -> list[float]:
    """Train on `max_papers` papers, and return the peaks of corpus preparation and of training."""
    with tempfile.TemporaryDirectory() as directory:
        recipe, run_directory = Path(directory, "recipe.toml"), Path(directory, "run")
        recipe.write_text(_RECIPE_TEMPLATE.format(max_papers=max_papers))
        options = [
            "--valid",
            valid,
            "--out",
            run_directory,
            "--device",
            "cpu",
            "--threads",
            threads,
        ]
        command = [KEYPHRASE_EXECUTABLE, "train", recipe, "--train", *train, *options]
        peaks = [0.0, 0.0]
        with subprocess.Popen(list(map(str, command))) as process:
            while process.poll() is None:
                stage_index = int((run_directory / "prepared").exists())
                peaks[stage_index] = max(peaks[stage_index], _read_private_megabytes(process.pid))
                time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"keyphrase train exited with status {process.returncode}, expected 0")
    return peaks


def _read_private_megabytes(pid: int) -> float:
    """Return the resident memory of process `pid` and its descendants, excluding mapped files."""
    total_bytes = 0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            memory = process.memory_info()
            total_bytes += memory.rss - memory.shared
    return total_bytes / 1e6


if __name__ == "__main__":
    main()
