"""The time of evaluation, fine-tuning and scoring on one core, relative to generation."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from benchmarks.support.cli import EXISTING_FILE
from benchmarks.support.datasets import write_jsonl
from benchmarks.support.http_load import send_requests
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import CPU_CORES, KEYPHRASE_EXECUTABLE, run_pinned, run_server
from keyphrase.model import Paper
from keyphrase.model.schema import MAX_CHARACTERS
from keyphrase.service.files.records import read_labelled_papers

type Timings = Iterator[tuple[str, float, float]]  # (name, seconds, seconds of generation)
_ONE_CORE = CPU_CORES[:1]
_REQUEST_COUNT = 100


def time_commands(papers: list[Paper], directory: Path) -> Timings:
    """Yield the wall time of the subcommands on `papers`, writing their files to `directory`."""

    def time_command(*arguments: object) -> float:
        return run_pinned([KEYPHRASE_EXECUTABLE, *arguments], _ONE_CORE).seconds

    for subset, label in ((papers[:1], "one record"), (papers, f"{len(papers):,} records")):
        path = write_jsonl(map(asdict, subset), directory / "papers.jsonl")
        baseline = time_command("generate", path)
        yield f"`generate`, {label}", baseline, baseline
        yield f"`evaluate`, {label}", time_command("evaluate", path), baseline
    seconds = time_command("finetune", path, "--out", directory / "tuned")
    yield f"`finetune`, {label}", seconds, baseline


def time_requests(papers: list[Paper]) -> Timings:
    """Yield the median latency of the generation and scoring routes on texts from `papers`."""
    phrases = list(dict.fromkeys(phrase for paper in papers for phrase in paper.keyphrases))
    long_text = " ".join(paper.abstract for paper in papers)[: MAX_CHARACTERS - 1000]
    workloads = {
        "an abstract": [
            {"title": p.title, "abstract": p.abstract} for p in papers[:_REQUEST_COUNT]
        ],
        f"{len(long_text):,} characters": [{"title": papers[0].title, "abstract": long_text}] * 3,
    }
    with run_server(_ONE_CORE) as server:
        url = f"{server.url}/keyphrases"
        for label, bodies in workloads.items():
            send_requests(url, bodies, client_count=1)  # warms the word caches for every row
            baseline = send_requests(url, bodies, client_count=1).p50_seconds
            yield f"`/keyphrases`, {label}", baseline, baseline
            for phrase_count in (5, 1000):
                score_bodies = [body | {"keyphrases": phrases[:phrase_count]} for body in bodies]
                seconds = send_requests(f"{url}/score", score_bodies, client_count=1).p50_seconds
                yield f"`/keyphrases/score`, {label}, {phrase_count:,} phrases", seconds, baseline


@click.command()
@click.argument("file", type=EXISTING_FILE)
def main(file: Path) -> None:
    """Print the time of the subcommands and HTTP routes on the labelled papers in FILE."""
    papers = list(read_labelled_papers([file]))
    print_header("On one core", "Seconds", "Against generating")
    with tempfile.TemporaryDirectory() as directory:
        timings = [*time_commands(papers, Path(directory)), *time_requests(papers)]
    for name, seconds, baseline in timings:
        print_row(name, f"{seconds:.3g}", f"{seconds / baseline:.1f}")


if __name__ == "__main__":
    main()
