"""`keyphrase vocabulary build`"""

import csv
from collections import Counter
from itertools import starmap
from pathlib import Path
from typing import Any

import click

from keyphrase.model import KeyphraseError, Model, atomic
from keyphrase.model.schema import Device, check_language
from keyphrase.service.cli import options as shared
from keyphrase.service.cli import process
from keyphrase.service.cli.output import format_metrics, print_notice
from keyphrase.service.files.records import read_labelled_papers

_UNRESOLVED_LABELS_FILE = "unplaced.csv"

vocabulary = click.Group("vocabulary", help="Controlled vocabularies.")


@vocabulary.command()
@click.argument("source", type=shared.EXISTING_PATH, metavar="VOCABULARY")
@click.option(
    "--out", type=shared.DIRECTORY, required=True, metavar="FOLDER", help="The output directory."
)
@click.option(
    "--train", type=shared.EXISTING_PATH, multiple=True, help="Training records that have subjects."
)
@shared.language
@shared.label_language
@shared.source_code
@shared.label_column
@shared.input_options
@shared.engine_options
def build(
    source: Path,
    out: Path,
    train: tuple[Path, ...],
    language: str | None,
    label_language: str | None,
    source_code: str | None,
    model: Path | None,
    device: Device,
    threads: int | None,
    gpu_memory: int,
    **input_options: Any,
) -> None:
    """Index a vocabulary so that it loads quickly, and train it on records that have subjects.

    VOCABULARY is SKOS, MeSH's XML, a table or a list of terms.
    """
    # Imported here, so that other commands start quickly.
    from keyphrase.model.subjects import storage
    from keyphrase.model.subjects.indexing import build_untrained_vocabulary
    from keyphrase.model.subjects.loader import open_vocabulary
    from keyphrase.model.subjects.readers import read_concepts

    check_language(language)
    check_language(label_language, "label_language")
    _check_replaceable(out, {storage.MANIFEST_FILE, storage.ARRAYS_FILE, _UNRESOLVED_LABELS_FILE})
    process.install_sigterm_handler()
    concepts = open_vocabulary(source).list_concepts() if source.is_dir() else read_concepts(source)
    built = build_untrained_vocabulary(concepts, label_language, source_code, bool(train))
    unresolved_labels = Counter[str]()
    if train:
        from keyphrase.service.jobs.subject_labels import resolve_subject_labels
        from keyphrase.training.subjects.building import LabelledRecord, train_vocabulary

        papers = read_labelled_papers(
            train, shared.create_read_options(**input_options, has_subjects=True)
        )
        records, skipped_count, unresolved_labels = resolve_subject_labels(
            papers, concepts, print_notice
        )
        if skipped_count:
            print_notice(
                f"{skipped_count:,} records have no subject from the vocabulary, and are skipped"
            )
        with Model(model, device, threads, gpu_memory) as loaded_model:
            examples = list(starmap(LabelledRecord, records))
            built = train_vocabulary(built, examples, loaded_model.generate_many, language)
    with atomic.write_atomically(out) as directory:
        storage.write_directory(directory, built.manifest, built.arrays)
        if unresolved_labels:
            _write_label_counts(directory / _UNRESOLVED_LABELS_FILE, unresolved_labels)
    manifest = built.manifest
    metrics: dict[str, object] = {"concepts": manifest.concepts, "records": manifest.records}
    metrics |= {"unplaced_labels": len(unresolved_labels)} if train else {}
    metrics |= {f"held_out_{name}": value for name, value in manifest.quality.items()}
    print(format_metrics(metrics))


def _check_replaceable(directory: Path, build_files: set[str]) -> None:
    """Raise unless `directory` is new, empty, or an earlier build with only `build_files`."""
    names = {path.name for path in directory.iterdir()} if directory.exists() else set()
    if names - build_files or (names and not any(name.endswith(".safetensors") for name in names)):
        raise KeyphraseError(
            f"{directory} contains files that are not a built vocabulary; "
            "choose a new directory for --out"
        )
    atomic.check_writable(directory)


def _write_label_counts(path: Path, counts: Counter[str]) -> None:
    """Write a CSV file to `path` with the labels in `counts`, the most frequent first."""
    from keyphrase.service.files.formats.tables.delimited import escape_formula

    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        rows = ((escape_formula(label), count) for label, count in counts.most_common())
        csv.writer(file).writerows([("label", "records"), *rows])
