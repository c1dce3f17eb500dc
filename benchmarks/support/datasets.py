"""The test sets, and the reading and writing of papers as JSON Lines."""

import json
from collections.abc import Iterable
from pathlib import Path

from keyphrase.model import Paper
from keyphrase.service.files.records import read_labelled_papers

# Paths are relative to the data directory.
BENCHMARK_FILES = {
    "Inspec": "benchmarks/tokenised/inspec.test.jsonl",
    "NUS": "benchmarks/tokenised/nus.test.jsonl",
    "Krapivin": "benchmarks/tokenised/krapivin.test.jsonl",
    "KP20k": "benchmarks/tokenised/kp20k-1000.test.jsonl",
}


def read_papers_with_labels(*paths: Path) -> list[Paper]:
    """Return the papers in `paths` that have at least one gold keyphrase."""
    return [paper for paper in read_labelled_papers(paths) if paper.keyphrases]


def write_jsonl(records: Iterable[object], path: Path) -> Path:
    """Write `records` to `path` as JSON Lines, and return `path`."""
    with path.open("w", encoding="ascii") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path
