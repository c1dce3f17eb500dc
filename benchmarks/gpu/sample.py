"""What the report's steps share: the sample of papers, their options and their output format."""

import subprocess
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from shutil import which

import click

from benchmarks.support.cli import EXISTING_FILE
from benchmarks.support.datasets import write_jsonl
from keyphrase.service.files.records import read_labelled_papers


def write_sample(paper_files: Sequence[Path], paper_count: int, path: Path) -> Path:
    """Write the first `paper_count` labelled papers of `paper_files` to `path`, and return it."""
    papers = islice(
        (paper for paper in read_labelled_papers(paper_files) if paper.keyphrases), paper_count
    )
    keys = "title", "abstract", "keyphrases"
    return write_jsonl(({key: getattr(paper, key) for key in keys} for paper in papers), path)


def add_step_parameters(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with the Click parameters that the report passes to every step."""
    command = click.option("--seconds", default=2.0)(command)
    command = click.option("--device", default="cuda")(command)
    return click.argument("subject")(click.argument("sample", type=EXISTING_FILE)(command))


def print_measurement(name: str, value: str) -> None:
    """Print one row of the report: the measurement's `name` and its `value`."""
    print(name, value, sep="\t", flush=True)


def query_gpu(field: str) -> str:
    """Return nvidia-smi's `field` for the first GPU, or "0" on a host without that program."""
    if not which("nvidia-smi"):
        return "0"
    argv = "nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits"
    return subprocess.check_output(argv, text=True).strip()
