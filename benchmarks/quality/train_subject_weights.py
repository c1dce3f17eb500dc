"""Training of the word vectors and the ranker in model/subjects/shipped."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import click
from safetensors.numpy import save

from benchmarks.support.cli import EXISTING_DIRECTORY
from benchmarks.support.datasets import read_papers_with_labels
from keyphrase.model import Paper, load
from keyphrase.model.subjects.concepts import UNTAGGED, Concept
from keyphrase.model.subjects.indexing import build_untrained_vocabulary
from keyphrase.model.subjects.readers import read_concepts
from keyphrase.model.subjects.storage import SHIPPED_DIRECTORY
from keyphrase.model.subjects.words import TOKEN, normalise_english_token
from keyphrase.service.files.readers.columns import Columns
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.files.records import read_labelled_papers
from keyphrase.training.subjects.building import LabelledRecord
from keyphrase.training.subjects.label_resolution import LabelResolver
from keyphrase.training.subjects.shipped_ranker import generate_training_candidates, train_ranker
from keyphrase.training.subjects.shipped_word_vectors import train_word_vectors

_SMALL_VOCABULARY_SIZE = 3500  # concepts
_MAX_RECORDS = 10_000
# (concepts, records, the number of leading records that are held out)
type Task = tuple[Sequence[Concept], list[LabelledRecord], int]


@click.command()
@click.argument("data_directory", type=EXISTING_DIRECTORY)
@click.option("--only", type=click.Choice(["vectors", "ranker"]), help="Train only this part.")
def main(data_directory: Path, only: str | None) -> None:
    """Train the word vectors and the ranker, and overwrite those in model/subjects/shipped.

    DATA_DIRECTORY contains corpus/{cs,science}.{train-*,valid}.jsonl.xz, and subjects/{mesh,gnd}
    in the layout of `benchmarks.quality.subjects`. No test record is read.
    """
    if only != "ranker":
        papers = read_papers_with_labels(*sorted(data_directory.glob("corpus/*.train-*.jsonl.xz")))
        (SHIPPED_DIRECTORY / "words.safetensors").write_bytes(save(train_word_vectors(papers)))
    if only != "vectors":
        with load(device="cpu") as model:
            examples = [
                example
                for concepts, records, held_out_count in _build_tasks(data_directory)
                for example in generate_training_candidates(
                    build_untrained_vocabulary(concepts),
                    records,
                    held_out_count,
                    model.generate_many,
                )
            ]
        (SHIPPED_DIRECTORY / "ranker.safetensors").write_bytes(save(train_ranker(examples)))


def _build_tasks(data_directory: Path) -> Iterator[Task]:
    """Yield the ranker's tasks: MeSH and GND, a subset of both, and two of author keywords."""
    for name in ("mesh", "gnd"):
        directory = data_directory / "subjects" / name
        concepts = read_concepts(directory / "vocabulary.tsv.xz")
        read_options = ReadOptions(Columns(labels_are_subjects=True))
        papers = list(read_labelled_papers([directory / "train.jsonl.xz"], read_options))
        random.Random(0).shuffle(papers)
        yield concepts, _resolve_labels(papers, concepts), 1500
        # The most frequent concepts simulate a small thesaurus.
        id_counts = Counter(id for paper in papers for id in paper.keyphrases)
        ids = {id for id, _ in id_counts.most_common(_SMALL_VOCABULARY_SIZE)}
        frequent_concepts = [
            replace(c, broader=[*ids.intersection(c.broader)]) for c in concepts if c.id in ids
        ]
        filtered_papers = (
            replace(paper, keyphrases=tuple(id for id in paper.keyphrases if id in ids))
            for paper in papers[::-1]
        )
        yield frequent_concepts, _resolve_labels(filtered_papers, frequent_concepts), 600
    for name in ("cs", "science"):
        yield _build_keyword_task(
            data_directory / f"corpus/{name}.train-0.jsonl.xz",
            data_directory / f"corpus/{name}.valid.jsonl.xz",
        )


def _build_keyword_task(train_path: Path, valid_path: Path) -> Task:
    """Return a task whose concepts are the most frequent author keywords in `train_path`.

    The held-out records are from `valid_path`, on which neither the model nor the vectors train.
    """
    normalise_keyword = cache(
        lambda keyword: " ".join(map(normalise_english_token, TOKEN.findall(keyword)))
    )
    train_papers = list(read_labelled_papers([train_path]))
    keyword_counts = Counter(keyword for paper in train_papers for keyword in paper.keyphrases)
    labels = {
        id: keyword
        for keyword, _ in reversed(keyword_counts.most_common(_SMALL_VOCABULARY_SIZE))
        if (id := normalise_keyword(keyword))
    }
    concepts = [Concept(id, {UNTAGGED: label}) for id, label in labels.items()]

    def build_records(papers: Iterable[Paper]) -> list[LabelledRecord]:
        """Return records for the `papers` that have at least two of the task's concepts."""
        normalised_papers = (
            replace(
                paper,
                keyphrases=tuple(
                    id for id in map(normalise_keyword, paper.keyphrases) if id in labels
                ),
            )
            for paper in papers
        )
        records = _resolve_labels(normalised_papers, concepts)
        return [record for record in records if len(record.subjects) > 1]

    held_out = build_records(read_labelled_papers([valid_path]))[:800]
    return concepts, held_out + build_records(train_papers)[:_MAX_RECORDS], len(held_out)


def _resolve_labels(papers: Iterable[Paper], concepts: Sequence[Concept]) -> list[LabelledRecord]:
    """Resolve the keyphrases of `papers` to `concepts`, dropping papers that match none."""
    resolver = LabelResolver(concepts)
    records = (LabelledRecord(paper, resolver.resolve_labels(paper.keyphrases)) for paper in papers)
    return [record for record in records if record.subjects]


if __name__ == "__main__":
    main()
