"""Train a vocabulary on labelled records.

The ranker must be trained on classifier and neighbour features of records that those have not seen.
So its features come from cross-validation, and the final record model uses all records.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from keyphrase.model.arrays import Array, Floats, Ints, NamedArrays
from keyphrase.model.errors import Option, VocabularyError
from keyphrase.model.schema import Options, Paper, Result
from keyphrase.model.subjects import ranker
from keyphrase.model.subjects.candidates.text import Text
from keyphrase.model.subjects.packed import add_prefix, select_by_prefix
from keyphrase.model.subjects.suggesting import build_query, build_ranking_options
from keyphrase.model.subjects.vocabulary import Query, SubjectVocabulary
from keyphrase.training.evaluation.subject_metrics import compute_subject_metrics
from keyphrase.training.subjects.ranker_fitting import BATCH_SIZE, fit_ranker
from keyphrase.training.subjects.record_model import Example, build_example, fit_record_model

Generate = Callable[[Sequence[Paper], Options], Iterable[Result]]
_MIN_RECORDS = 10
_MAX_HELD_OUT_RECORDS, _FOLD_COUNT = 6000, 6
_MAX_RECORDS_WITH_PHRASES = 10_000  # above this, keyphrases gain too little for their cost
_LANGUAGE_SAMPLE_SIZE = 200
_TEST_FRACTION = 0.15  # of the held-out records, kept from the ranker to measure quality
_EPOCHS, _LEARNING_RATE = 3, 0.002
_track_progress = partial(tqdm, mininterval=0.2 if sys.stderr.isatty() else 10)


class LabelledRecord(NamedTuple):
    """A paper, and the indices of the concepts that an indexer assigned to it."""

    paper: Paper
    subjects: list[int]


class LabelledCandidates(NamedTuple):
    """A record's gold subjects, and its candidates from a record model not trained on it."""

    gold_subjects: list[int]
    subjects: Ints  # [candidates]
    features: Floats  # [candidates, features]

    @property
    def hits(self) -> Array:
        """A mask [candidates] of the candidates that are gold subjects."""
        return np.isin(self.subjects, self.gold_subjects)


def train_vocabulary(
    vocabulary: SubjectVocabulary,
    records: Sequence[LabelledRecord],
    generate: Generate,
    language: str | None,
) -> SubjectVocabulary:
    """Return a copy of `vocabulary` trained on `records`, with held-out metrics in its manifest.

    `generate` supplies the records' keyphrases. `language` is the records', or None to detect it.
    """
    records = _deduplicate_and_shuffle(records)
    manifest = replace(
        vocabulary.manifest,
        records=len(records),
        uses_phrases=len(records) <= _MAX_RECORDS_WITH_PHRASES,
    )
    vocabulary = SubjectVocabulary(manifest, vocabulary.arrays)
    queries, examples = encode_records(
        vocabulary, records, _MAX_HELD_OUT_RECORDS, generate, language
    )
    candidate_sets = list(_cross_validate(vocabulary, queries, examples))
    test_count = max(1, round(_TEST_FRACTION * len(candidate_sets)))
    initial_weights = select_by_prefix("ranker", vocabulary.arrays)
    with _track_progress(desc="Learning", total=3, unit=" steps") as progress:
        quality = _evaluate_ranker(
            _fine_tune_ranker(initial_weights, candidate_sets[test_count:]),
            candidate_sets[:test_count],
        )
        progress.update()
        arrays = {
            **vocabulary.arrays,
            **add_prefix("ranker", _fine_tune_ranker(initial_weights, candidate_sets)),
        }
        progress.update()
        arrays |= add_prefix("records", fit_record_model(examples, manifest.concepts))
        progress.update()
    if not manifest.languages:  # assume that untagged labels are in the records' language
        [(code, _)] = Counter(query.text.language for query in queries).most_common(1)
        arrays |= add_prefix(f"labels.{code}", vocabulary.get_matcher(code).arrays)
        manifest = replace(manifest, languages=[code], label_language=code)
    return SubjectVocabulary(replace(manifest, quality={"records": test_count, **quality}), arrays)


def encode_records(
    vocabulary: SubjectVocabulary,
    records: Sequence[LabelledRecord],
    held_out_count: int,
    generate: Generate,
    language: str | None,
) -> tuple[list[Query], list[Example]]:
    """Return queries for the first `held_out_count` of `records`, and an example for all.

    `generate` runs only on the first records. Later ones are assumed to be in their majority
    language.
    """
    generated_count = held_out_count if vocabulary.manifest.uses_phrases else _LANGUAGE_SAMPLE_SIZE
    results = iter(
        generate(
            [record.paper for record in records[:generated_count]], build_ranking_options(language)
        )
    )
    queries, examples, languages = list[Query](), list[Example](), Counter[str]()
    for paper, subjects in _track_progress(records, "Reading", unit=" records"):
        if result := next(results, None):
            query = build_query(vocabulary, paper, result, language)
            languages[query.text.language] += 1
        else:
            [(majority_language, _)] = languages.most_common(1)
            query = Query(Text.from_paper(paper, majority_language, vocabulary.encoder), [])
        examples.append(build_example(vocabulary, query.text, subjects))
        if len(queries) < held_out_count:
            queries.append(query)
    return queries, examples


def _cross_validate(
    vocabulary: SubjectVocabulary, queries: Sequence[Query], examples: Sequence[Example]
) -> Iterator[LabelledCandidates]:
    """Yield labelled candidates for `queries`, using record models fitted without their fold.

    `queries` correspond to the first of `examples`.
    """
    fold_count = max(1, round(_FOLD_COUNT * len(queries) / len(examples)))
    folds = np.array_split(np.arange(len(queries)), fold_count)
    for rows in _track_progress(folds, "Holding out", unit=" folds"):
        start, end = rows[0], rows[-1] + 1
        record_arrays = fit_record_model(
            [*examples[:start], *examples[end:]], vocabulary.manifest.concepts
        )
        gold_lists = [example.subjects.tolist() for example in examples[start:end]]
        yield from label_candidates(
            vocabulary.copy_with_record_model(record_arrays), queries[start:end], gold_lists
        )


def label_candidates(
    vocabulary: SubjectVocabulary, queries: Sequence[Query], gold_lists: Sequence[list[int]]
) -> Iterator[LabelledCandidates]:
    """Yield the candidates that `vocabulary` generates for `queries`, with their `gold_lists`."""
    for gold_subjects, candidates in zip(
        gold_lists, vocabulary.generate_candidates(queries), strict=True
    ):
        yield LabelledCandidates(gold_subjects, candidates.subjects, candidates.features)


def _fine_tune_ranker(
    initial_weights: NamedArrays, candidate_sets: Sequence[LabelledCandidates]
) -> NamedArrays:
    """Return ranker weights fine-tuned from `initial_weights` on `candidate_sets`."""
    features = np.concatenate([record.features for record in candidate_sets])
    hits = np.concatenate([record.hits for record in candidate_sets])
    return fit_ranker(
        initial_weights, features, hits, _EPOCHS * len(hits) // BATCH_SIZE, _LEARNING_RATE
    )


def _evaluate_ranker(
    weights: NamedArrays, candidate_sets: Sequence[LabelledCandidates]
) -> dict[str, float]:
    """Return the subject metrics of the ranker with `weights` on `candidate_sets`."""
    ranked, defaults = [], []
    for _, subjects, features in candidate_sets:
        scores = ranker.predict_probabilities(weights, features)
        order = (-scores).argsort()
        ranked.append(subjects[order].tolist())
        defaults.append(ranked[-1][: ranker.choose_default_length(scores[order])])
    metrics = compute_subject_metrics(
        [record.gold_subjects for record in candidate_sets], ranked, defaults
    )
    return {name: round(value, 1) for name, value in metrics.items()}


def _deduplicate_and_shuffle(records: Sequence[LabelledRecord]) -> list[LabelledRecord]:
    """Return `records` shuffled, with duplicates of a text merged into one record.

    A duplicate in the training folds would leak a held-out record's subjects.
    """
    by_text: dict[tuple[str, str], LabelledRecord] = {}
    for record in records:
        first = by_text.setdefault(key := (record.paper.title, record.paper.abstract), record)
        by_text[key] = LabelledRecord(
            first.paper, list(dict.fromkeys(first.subjects + record.subjects))
        )
    distinct = list(by_text.values())
    if len(distinct) < _MIN_RECORDS:
        raise VocabularyError(
            t"training needs {_MIN_RECORDS} different records with subjects from the vocabulary, "
            t"and there are {len(distinct)}; omit {Option('train')} to build it untrained"
        )
    return [distinct[index] for index in np.random.default_rng(0).permutation(len(distinct))]
