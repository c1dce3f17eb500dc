"""A built vocabulary, which suggests subjects for papers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

import numpy as np
import orjson

from keyphrase.model.arrays import Array
from keyphrase.model.schema import Options, Subject
from keyphrase.model.subjects import ranker
from keyphrase.model.subjects.candidates.features import Candidates, Phrase, find_candidates
from keyphrase.model.subjects.candidates.label_index import index_labels
from keyphrase.model.subjects.candidates.matching import LabelMatcher
from keyphrase.model.subjects.candidates.records import RecordModel
from keyphrase.model.subjects.candidates.text import MAX_CACHED_LANGUAGES, Text, WordEncoder
from keyphrase.model.subjects.concepts import Concept
from keyphrase.model.subjects.packed import (
    PackedStrings,
    SparseRows,
    add_prefix,
    select_by_prefix,
    select_top_indices,
)
from keyphrase.model.subjects.storage import Manifest
from keyphrase.model.subjects.words import ENGLISH

_MIN_SCORE, _SCORE_DECIMALS = 0.003, 4
_MAX_SIMILARITIES_PER_BATCH = 4_000_000


class Query(NamedTuple):
    """The input for one paper: its text and the keyphrases that the model generated for it."""

    text: Text
    phrases: Sequence[Phrase]


class SubjectVocabulary:
    """Indexed concepts and a ranker. A *subject* is the index of a concept."""

    def __init__(self, manifest: Manifest, arrays: Mapping[str, Array]) -> None:
        self.manifest, self.arrays = manifest, arrays
        self.encoder = WordEncoder(select_by_prefix("words", arrays))
        self._concepts = PackedStrings(select_by_prefix("concepts", arrays))
        self._ranker = select_by_prefix("ranker", arrays)
        self._broader = SparseRows(select_by_prefix("broader", arrays))
        self._record_model = (
            RecordModel(record_arrays)
            if (record_arrays := select_by_prefix("records", arrays))
            else None
        )
        self.get_matcher = lru_cache(MAX_CACHED_LANGUAGES)(self._build_matcher)
        # Cached, since the papers of one request share `options.exclude`.
        self._find_excluded = lru_cache(4)(self._find_subjects_by_label)

    def copy_with_record_model(self, record_arrays: Mapping[str, Array]) -> SubjectVocabulary:
        """Return a shallow copy that uses the `RecordModel` stored in `record_arrays`."""
        trained = copy(self)
        trained.arrays = {**self.arrays, **add_prefix("records", record_arrays)}
        trained._record_model = RecordModel(record_arrays)
        return trained

    def get_concept(self, subject: int) -> Concept:
        """Return the concept with the index `subject`."""
        return Concept(*orjson.loads(self._concepts[subject]))

    def list_concepts(self) -> list[Concept]:
        """Return all concepts, in index order."""
        return [*map(self.get_concept, range(len(self._concepts)))]

    def choose_label_language(self, language: str | None) -> str:
        """Return the language of the labels to match in a text written in `language`."""
        language, label_languages = language or ENGLISH, self.manifest.languages
        return (
            language
            if language in label_languages or not label_languages
            else self.manifest.label_language
        )

    def generate_candidates(self, queries: Sequence[Query]) -> Iterator[Candidates]:
        """Yield the candidate subjects and their features for every one of `queries`, in order."""
        batch_size = max(1, _MAX_SIMILARITIES_PER_BATCH // len(self._concepts))
        for batch in batched(queries, batch_size, strict=False):
            english = [query.text.vectors[0] for query in batch if query.text.language == ENGLISH]
            # [texts, subjects]
            rows = iter(np.array(english) @ self.get_matcher(ENGLISH).vectors.T if english else ())
            for text, phrases in batch:
                similarities = next(rows) if text.language == ENGLISH else np.empty(0, np.float32)
                yield find_candidates(
                    text,
                    phrases,
                    similarities,
                    self.get_matcher(text.language),
                    self._record_model,
                    self._broader,
                    self.arrays["narrower_counts"],
                )

    def rank_candidates(
        self, text: Text, candidates: Candidates, options: Options
    ) -> list[Subject]:
        """Return the subjects among the `candidates` of `text` that `options` keep, best first.

        `options` filter and truncate the list, and never change a score.
        """
        unrounded = ranker.predict_probabilities(self._ranker, candidates.features)
        scores = unrounded.astype(np.float64).round(_SCORE_DECIMALS)
        order = select_top_indices(scores, len(scores), _MIN_SCORE)
        if not options.top_k:
            order = order[: ranker.choose_default_length(scores[order])]
        order = order[scores[order] >= (options.min_score or 0)]
        excluded = (
            self._find_excluded(tuple(options.exclude), text.language) if options.exclude else ()
        )
        language, selected = options.label_language or self.manifest.label_language, list[Subject]()
        token_ranges: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for subject, start, size in np.stack(candidates.matches[:3], axis=1).tolist():
            token_ranges[subject].append((start, size))
        ranked = zip(candidates.subjects[order].tolist(), scores[order].tolist(), strict=True)
        for subject, score in ranked:
            concept = self.get_concept(subject)
            if subject not in excluded and concept.id not in options.exclude:
                spans = [
                    text.get_span(*token_range)
                    for token_range in _select_outermost(token_ranges[subject])
                ]
                reported_score = score if options.scores else None
                selected.append(
                    Subject(concept.id, concept.get_label(language), reported_score, spans)
                )
            if len(selected) == options.top_k:
                break
        return selected

    def _find_subjects_by_label(self, labels: Sequence[str], language: str) -> frozenset[int]:
        """Return the subjects that have one of `labels` as a whole label in `language`."""
        matches, _, coverage = self.get_matcher(language).match_phrases(
            labels, language, self.encoder
        )
        return frozenset(matches.subjects[coverage == 1].tolist())

    def _build_matcher(self, language: str) -> LabelMatcher:
        """Return a matcher for `language`, indexing its labels now if no index is stored."""
        return LabelMatcher(
            select_by_prefix(f"labels.{language}", self.arrays)
            or index_labels(
                self.list_concepts(), language, self.encoder, self.manifest.borrows_labels
            )
        )


def _select_outermost(token_ranges: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yield the leftmost longest (start, size) `token_ranges` that do not overlap."""
    end = 0
    for start, size in sorted(token_ranges, key=lambda pair: (pair[0], -pair[1])):
        if start >= end:
            end = start + size
            yield start, size
