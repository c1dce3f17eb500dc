"""Subject indexing compared with Annif's: accuracy, build time and throughput on one core."""

import json
import lzma
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_DIRECTORY
from benchmarks.support.datasets import write_jsonl
from benchmarks.support.processes import CPU_CORES, KEYPHRASE_EXECUTABLE
from benchmarks.support.timing import Timing, measure_time
from keyphrase.model import Options, Paper, load
from keyphrase.model.subjects.concepts import Concept
from keyphrase.model.subjects.loader import open_vocabulary
from keyphrase.model.subjects.readers import read_concepts
from keyphrase.model.subjects.storage import ARRAYS_FILE
from keyphrase.training.evaluation.subject_metrics import compute_subject_metrics

type Records = list[dict[str, Any]]
type Splits = dict[str, Records]  # the keys are "train", "valid" and "test"
type Metrics = dict[str, float]
_MAX_VALID_RECORDS = 1000
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("directory", type=EXISTING_DIRECTORY)
@click.option("--annif", "python", metavar="PYTHON", help="An interpreter with annif[omikuji].")
@click.option("--records", "train_count", type=int, help="Train on this many records.")
@click.option("--tested", "test_count", type=int, help="Test on this many leading records.")
@click.option("--cutoff", default=5, help="Annif's ensemble is tuned for F1 at this rank.")
def main(
    directory: Path,
    python: str | None,
    train_count: int | None,
    test_count: int | None,
    cutoff: int,
) -> None:
    """Print the accuracy and speed of subject indexing on the dataset in DIRECTORY.

    DIRECTORY contains vocabulary.tsv.xz and {train,valid,test}.jsonl.xz. The validation records
    warm the caches of both systems. Only Annif learns from them, to weight its two back ends.
    """
    os.sched_setaffinity(0, CPU_CORES[:1])
    if not _ONE_THREAD.items() <= os.environ.items():  # numpy has already started its threads
        os.execve(sys.executable, sys.orig_argv, os.environ | _ONE_THREAD)
    max_counts = {"train": None, "valid": _MAX_VALID_RECORDS, "test": test_count}
    splits = {
        name: _read_jsonl_xz(directory / f"{name}.jsonl.xz", count)
        for name, count in max_counts.items()
    }
    if train_count:
        splits["train"] = splits["train"][:: len(splits["train"]) // train_count][:train_count]
    vocabulary = directory / "vocabulary.tsv.xz"
    with tempfile.TemporaryDirectory() as work_directory:
        rows = _evaluate_model(vocabulary, splits, Path(work_directory))
        if python:
            concepts = read_concepts(vocabulary)
            rows |= _evaluate_annif(python, concepts, splits, Path(work_directory), cutoff)
    print(f"{len(splits['train']):,} training records, and {len(splits['test']):,} test records")
    for name, row in rows.items():
        print(f"{name:26}", *(f"{metric} {value:.4g}" for metric, value in row.items()), sep="  ")


def _evaluate_model(vocabulary: Path, splits: Splits, work_directory: Path) -> dict[str, Metrics]:
    """Build `vocabulary` with and without training records, and return metrics by configuration."""
    train_path, rows = write_jsonl(splits["train"], work_directory / "train.jsonl"), {}
    warm_up_papers, papers = (
        [Paper(record["title"], record["abstract"]) for record in splits[split]]
        for split in ("valid", "test")
    )
    for name, train_arguments in [("no records", []), ("trained", ["--train", str(train_path)])]:
        output = work_directory / name
        command = KEYPHRASE_EXECUTABLE, "vocabulary", "build", vocabulary, "--out", output
        with measure_time() as build_timing:
            subprocess.run([*command, *train_arguments], stdout=sys.stderr, check=True)
        peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        for mode, subjects_only in [("with phrases", False), ("subjects only", True)]:
            (output / ARRAYS_FILE).touch()  # invalidates the cached vocabulary, and its caches
            with measure_time() as open_timing:
                open_vocabulary(output)
            options = Options(10, scores=True, vocabulary=output, subjects_only=subjects_only)
            with load(device="cpu", threads=1) as model:
                list(model.generate_many(warm_up_papers, options))
                with measure_time() as test_timing:
                    results = list(model.generate_many(papers, options))
            predictions = [[subject.id for subject in result.subjects or ()] for result in results]
            rows[f"{name}, {mode}"] = (
                _compute_accuracy_metrics(splits["test"], predictions)
                | _compute_speed_metrics(build_timing, test_timing, len(papers))
                | {"open_s": open_timing.wall_seconds, "build_MB": peak_megabytes}
            )
    return rows


def _evaluate_annif(
    python: str, concepts: Sequence[Concept], splits: Splits, work_directory: Path, cutoff: int
) -> dict[str, Metrics]:
    """Run `annif_peer` under the interpreter `python`, and return metrics by Annif project."""
    (work_directory / "vocabulary.ttl").write_text("".join(_format_skos(concepts)), "utf-8")
    for name, records in splits.items():
        with (work_directory / f"{name}.tsv").open("w", encoding="utf-8") as file:
            for record in records:
                text = " ".join(f"{record['title'].rstrip('.')}. {record['abstract']}".split())
                uris = (f"<{_format_uri(id)}>" for id in record["subjects"])
                print(text, " ".join(uris), sep="\t", file=file)
    command = python, "-m", "benchmarks.quality.annif_peer", work_directory, str(cutoff)
    subprocess.run(command, stdout=sys.stderr, check=True)
    results = json.loads((work_directory / "results.json").read_text())
    ids_by_uri, rows = {_format_uri(concept.id): concept.id for concept in concepts}, {}
    for name, uri_lists in results["predictions"].items():
        predictions = [[ids_by_uri[uri] for uri in uri_list] for uri_list in uri_lists]
        rows[f"Annif, {name}"] = _compute_accuracy_metrics(splits["test"], predictions)
    rows["Annif, mean"] |= _compute_speed_metrics(
        Timing(**results["build_timing"]), Timing(**results["test_timing"]), len(splits["test"])
    )
    return rows


def _format_skos(concepts: Sequence[Concept]) -> Iterator[str]:
    """Yield `concepts` as lines of Turtle, with the synonyms and broader terms that MLLM uses."""
    yield "@prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n"
    for concept in concepts:
        synonyms = concept.list_labels("en")[1:]
        properties = [f"skos:prefLabel {_format_literal(concept.get_label('en'))}"]
        properties += (f"skos:altLabel {_format_literal(label)}" for label in synonyms)
        properties += (f"skos:broader <{_format_uri(id)}>" for id in concept.broader)
        yield f"<{_format_uri(concept.id)}> a skos:Concept ; {' ; '.join(properties)} .\n"


def _format_literal(label: str) -> str:
    return json.dumps(label, ensure_ascii=False) + "@en"


def _format_uri(concept_id: str) -> str:
    return f"http://example.org/{quote(concept_id)}"


def _read_jsonl_xz(path: Path, max_records: int | None) -> Records:
    with lzma.open(path) as lines:
        return [json.loads(line) for line in islice(lines, max_records)]


def _compute_accuracy_metrics(records: Records, predictions: Sequence[Sequence[str]]) -> Metrics:
    return compute_subject_metrics([set(record["subjects"]) for record in records], predictions)


def _compute_speed_metrics(build_timing: Timing, test_timing: Timing, test_count: int) -> Metrics:
    return {
        "build_s": build_timing.wall_seconds,
        "build_CPU_s": build_timing.cpu_seconds,
        "records/s": test_count / test_timing.wall_seconds,
        "records/CPU_s": test_count / test_timing.cpu_seconds,
    }


if __name__ == "__main__":
    main()
