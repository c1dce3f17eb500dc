"""The quality of `keyphrase report`: its topics, and the terms that its thesaurus merges."""

import csv
import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import click

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_FILE
from benchmarks.support.datasets import write_jsonl
from benchmarks.support.processes import CPU_CORES, KEYPHRASE_EXECUTABLE, run_pinned
from keyphrase.model import Paper
from keyphrase.model.text.matching import compute_phrase_key
from keyphrase.service.files.records import read_labelled_papers


@click.group(context_settings=CONTEXT_SETTINGS)
def main() -> None:
    """Check the topics and the thesaurus of `keyphrase report`."""


@main.command("topics")
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--about", "substring", default="", help="Use only papers with this lower-case text.")
@click.option("--records", "max_records", default=2000, help="The maximum number of records.")
def evaluate_topics(files: Sequence[Path], substring: str, max_records: int) -> None:
    """Print how many of the top 30 topics of FILES are among the authors' top 100 keywords."""
    matches = (
        p for p in read_labelled_papers(files) if substring in f"{p.title} {p.abstract}".lower()
    )
    papers = list(islice(matches, max_records))
    key_counts = Counter(
        key for p in papers for key in dict.fromkeys(map(compute_phrase_key, p.keyphrases))
    )
    top_keys = {key for key, _ in key_counts.most_common(100)}
    rows = _run_report([Paper(paper.title, paper.abstract) for paper in papers], "topics.csv", ",")
    misses = [row["topic"] for row in rows[:30] if compute_phrase_key(row["topic"]) not in top_keys]
    print(f"{30 - len(misses)} of 30, on {len(papers):,} papers; the others are {misses}")


@main.command("merges")
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--records", "max_records", default=5000, help="The maximum number of records.")
@click.option("--seed", default=1, help="The seed of the random sample.")
def sample_merges(files: Sequence[Path], max_records: int, seed: int) -> None:
    """Print up to 100 random rows of the thesaurus of FILES, for inspection.

    The thesaurus has no rows for terms that differ only in letter case.
    """
    rows = _run_report(islice(read_labelled_papers(files), max_records), "thesaurus.txt", "\t")
    print(f"Of {len(rows):,} merges:")
    for row in random.Random(seed).sample(rows, min(100, len(rows))):
        print(f"{row['label']} -> {row['replace by']}")


def _run_report(papers: Iterable[Paper], file_name: str, delimiter: str) -> list[dict[str, str]]:
    """Run `keyphrase report -o file_name` on `papers`, and return the rows of that table."""
    with tempfile.TemporaryDirectory() as directory:
        input_path = write_jsonl(map(vars, papers), Path(directory, "papers.jsonl"))
        output_path = Path(directory, file_name)
        run_pinned([KEYPHRASE_EXECUTABLE, "report", input_path, "-o", output_path], CPU_CORES)
        with output_path.open(encoding="utf-8-sig", newline="") as table:
            return list(csv.DictReader(table, delimiter=delimiter))


if __name__ == "__main__":
    main()
