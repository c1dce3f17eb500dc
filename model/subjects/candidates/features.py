"""Generate a text's candidate subjects, and compute the features that the ranker reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array, Floats, Ints
from keyphrase.model.subjects import words
from keyphrase.model.subjects.candidates.label_index import (
    CAPITALS,
    PREFERRED,
    UNQUALIFIED,
    embed_phrases,
)
from keyphrase.model.subjects.candidates.matching import DEFINED, LabelMatcher, Matches
from keyphrase.model.subjects.candidates.records import (
    RecordModel,
    SupervisedFeatures,
    extract_terms,
)
from keyphrase.model.subjects.candidates.text import Text
from keyphrase.model.subjects.packed import SparseRows, group_values, select_top_indices

# A stored ranker reads them in this order.
FEATURES = """
    matched matches title_match first_match match_spread match_size preferred_match outer_matches
    unqualified_match match_in_capitals match_ambiguity
    loose_coverage loose_strength coverage strength label_rarity label_size label_count
    has_vectors similarity title_similarity similarity_gap similarity_rank
    has_phrases phrase_score phrase_part_score phrase_similarity phrase_vote
    has_broader narrower_count narrower_matched broader_matched narrower_weight broader_weight
    text_size text_matches vocabulary_size
    records subjects_per_record is_known frequency share times_matched match_precision match_recall
    margin margin_rank margin_gap votes near_votes best_neighbour nearest centre_similarity
""".split()
_FEATURE_INDEX = {name: index for index, name in enumerate(FEATURES)}
_MAX_MATCHED, _MAX_LOOSE, _MAX_SIMILAR, _MAX_CLASSIFIED, _MAX_VOTED = 150, 20, 25, 50, 30
_MIN_SIMILARITY = 0.25
_MIN_VOCABULARY_SIZE = 1000  # concepts; the shipped ranker was trained on none smaller
_NEAREST_COUNT = 5  # neighbours


class Phrase(NamedTuple):
    """One of the model's keyphrases."""

    text: str
    score: float


class Candidates(NamedTuple):
    """One text's candidate subjects, their features, and the text's label matches."""

    subjects: Ints  # [candidates]
    features: Floats  # [candidates, features]
    matches: Matches


def find_candidates(
    text: Text,
    phrases: Sequence[Phrase],
    similarities: Floats,
    matcher: LabelMatcher,
    records: RecordModel | None,
    broader: SparseRows,
    narrower_counts: Floats,
) -> Candidates:
    """Return the candidate subjects and their features, for `text` and its keyphrases `phrases`.

    `similarities` [subjects] are the cosines between the text's embedding and the labels'.
    `matcher` finds the labels, and `records` is None for an untrained vocabulary. `broader` lists
    each subject's parents, and `narrower_counts` [subjects] counts its children.
    """
    matches = matcher.match_labels(text)
    counts, stems = matcher.count_stems(text)
    loose, coverage, strength = matcher.match_loosely(counts, stems)
    matched, match_groups = group_values(matches.subjects)
    phrase_subjects, phrase_scores = _match_keyphrases(phrases, text, matcher)
    proposed = [
        matched[select_top_indices(np.bincount(match_groups), _MAX_MATCHED)],
        loose[select_top_indices(strength, _MAX_LOOSE)],
        select_top_indices(similarities, _MAX_SIMILAR, _MIN_SIMILARITY),
        phrase_subjects,
    ]
    if records:
        supervised = records.compute_features(extract_terms(text, matches))
        voted_subjects, vote_groups = group_values(supervised.voted_subjects)
        proposed += [
            records.subjects[select_top_indices(supervised.margins, _MAX_CLASSIFIED)],
            voted_subjects[
                select_top_indices(np.bincount(vote_groups, supervised.votes), _MAX_VOTED)
            ],
        ]
    table = _FeatureTable(group_values(np.concatenate(proposed))[0], len(matcher.label_counts))
    if len(table.subjects):
        _add_match_features(table, text, matches)
        table.update_maximum("loose_coverage", table.get_rows(loose), coverage)
        table.update_maximum("loose_strength", table.get_rows(loose), np.log1p(strength))
        _add_label_features(table, matcher, counts)
        _add_similarity_features(table, text, phrases, matcher)
        table["has_phrases"] = bool(phrases)
        table.update_maximum("phrase_score", table.get_rows(phrase_subjects), phrase_scores[0])
        table.update_maximum("phrase_part_score", table.get_rows(phrase_subjects), phrase_scores[1])
        table["text_size"] = np.log(len(text.tokens) * text.scale)
        table["text_matches"] = np.log1p(len(matched) * text.scale**0.5)
        table["vocabulary_size"] = np.log(max(len(matcher.label_counts), _MIN_VOCABULARY_SIZE))
        if records:
            _add_record_features(table, text, records, supervised)
        _add_hierarchy_features(table, broader, narrower_counts)
    return Candidates(table.subjects, table.to_matrix(), matches)


class _FeatureTable:
    """Candidates' features by name. An extra last row absorbs the values of non-candidates."""

    def __init__(self, subjects: Ints, vocabulary_size: int) -> None:
        self.subjects = subjects
        self._values = np.zeros((len(FEATURES), len(subjects) + 1), np.float32)
        self._rows = np.full(vocabulary_size, len(subjects), np.int16)
        self._rows[subjects] = np.arange(len(subjects))

    def __getitem__(self, name: str) -> Floats:
        return self._values[_FEATURE_INDEX[name], :-1]

    def __setitem__(self, name: str, values: Array | float) -> None:
        self._values[_FEATURE_INDEX[name], :-1] = values

    def get_rows(self, subjects: Ints) -> Ints:
        """Return the row indices of `subjects`; a non-candidate gets the extra row."""
        return self._rows.take(subjects).astype(np.intp)

    def sum_by_row(self, rows: Ints, values: Array | None = None) -> Array:
        """Return the sums [candidates] of `values` grouped by `rows`, or counts if it is None."""
        return np.bincount(rows, values, len(self.subjects) + 1)[:-1]

    def update_maximum(self, name: str, rows: Ints, values: Array) -> None:
        """Raise the feature `name` at `rows` to `values`, wherever those are greater."""
        np.maximum.at(
            self._values[_FEATURE_INDEX[name]], rows, values.astype(np.float32, copy=False)
        )

    def to_matrix(self) -> Floats:
        """Return the feature matrix [candidates, features]."""
        return self._values[:, :-1].T


def _match_keyphrases(
    phrases: Sequence[Phrase], text: Text, matcher: LabelMatcher
) -> tuple[Ints, Floats]:
    """Return the subjects whose labels occur in `phrases`, and their scores [2, matches].

    Row 0 scores labels that are a whole phrase. Row 1 is weighted by the fraction covered.
    """
    if not phrases:
        return np.empty(0, np.int32), np.empty((2, 0), np.float32)
    texts = [phrase.text for phrase in phrases]
    matches, phrase_indices, coverage = matcher.match_phrases(texts, text.language, text.encoder)
    scores = np.sqrt([phrase.score for phrase in phrases])[phrase_indices]
    return matches.subjects, np.stack([scores * (coverage == 1), scores * coverage]).astype(
        np.float32
    )


def _add_match_features(table: _FeatureTable, text: Text, matches: Matches) -> None:
    """Set the features in `table` that describe the exact label `matches` in `text`."""
    rows, (_, start_indices, sizes, flags, subject_counts) = (
        table.get_rows(matches.subjects),
        matches,
    )
    counts, positions = table.sum_by_row(rows), start_indices / len(text.tokens)
    table["matched"], table["matches"] = counts > 0, np.log1p(counts * text.scale)
    table.update_maximum("title_match", rows, start_indices < text.title_token_count)
    table.update_maximum("first_match", rows, 1 - np.sqrt(positions))
    table.update_maximum("match_spread", rows, positions)
    table["match_spread"] -= (1 - table["first_match"]) ** 2 * (counts > 0)
    table.update_maximum("match_size", rows, np.log1p(sizes))
    # A match is nested if an earlier one ends no sooner, or one with the same start ends later.
    max_ends = np.zeros(len(text.tokens) + 1, np.intp)
    np.maximum.at(max_ends, start_indices + 1, start_indices + sizes)
    max_ends = np.maximum.accumulate(max_ends)
    is_outer = (max_ends[start_indices] < start_indices + sizes) & (
        max_ends[start_indices + 1] == start_indices + sizes
    )
    table["outer_matches"] = np.log1p(table.sum_by_row(rows, is_outer) * text.scale)
    counts = np.maximum(counts, 1)
    table["preferred_match"] = table.sum_by_row(rows, flags & PREFERRED > 0) / counts
    table["unqualified_match"] = table.sum_by_row(rows, flags & UNQUALIFIED > 0) / counts
    table["match_in_capitals"] = (
        table.sum_by_row(rows, flags & (CAPITALS | DEFINED) == CAPITALS) / counts
    )
    table["match_ambiguity"] = table.sum_by_row(rows, np.log(subject_counts)) / counts


def _add_label_features(table: _FeatureTable, matcher: LabelMatcher, counts: Floats) -> None:
    """Set the features in `table` that compare preferred labels with a text's stem `counts`."""
    bags = matcher.preferred_bags.take(table.subjects, axis=0).T  # [words, candidates]
    rarity, bag_counts = matcher.rarity.take(bags), counts.take(bags)
    total = np.maximum(rarity.sum(axis=0), 1e-6)
    table["coverage"] = (rarity * (bag_counts > 0)).sum(axis=0) / total
    table["strength"] = (rarity * np.log1p(bag_counts)).sum(axis=0) / total
    table["label_rarity"], table["label_size"] = rarity[0], (rarity > 0).sum(axis=0)
    table["label_count"] = np.log1p(matcher.label_counts[table.subjects])


def _add_similarity_features(
    table: _FeatureTable, text: Text, phrases: Sequence[Phrase], matcher: LabelMatcher
) -> None:
    """Set the features in `table` that compare label embeddings with `text` and `phrases`."""
    if text.language != words.ENGLISH:
        return
    vectors = matcher.vectors.take(table.subjects, axis=0)  # [candidates, dimensions]
    table["has_vectors"] = vectors[:, 0] != 0
    similarity, table["title_similarity"] = text.vectors @ vectors.T
    table["similarity"], table["similarity_gap"] = similarity, similarity.max() - similarity
    table["similarity_rank"] = _compute_log_ranks(similarity)
    if phrases:
        # [phrases, candidates]
        cosines = (embed_phrases([p.text for p in phrases], text.encoder) @ vectors.T).clip(0)
        scores = np.array([phrase.score for phrase in phrases], np.float32)
        table["phrase_similarity"] = (cosines**4 * np.sqrt(scores)[:, None]).max(axis=0)
        table["phrase_vote"] = np.sqrt(scores @ cosines**4)


def _add_record_features(
    table: _FeatureTable, text: Text, records: RecordModel, supervised: SupervisedFeatures
) -> None:
    """Set the features in `table` that come from `records` and their output `supervised`."""
    known = records.known[table.subjects]
    is_known = known >= 0
    assigned, matched, both = records.counts.take(table.subjects, axis=0).T
    table["records"] = np.log(records.size)
    table["subjects_per_record"] = np.log(len(records.assigned.values) / records.size)
    table["is_known"], table["frequency"] = is_known, np.log1p(assigned)
    table["share"], table["times_matched"] = np.sqrt(assigned / records.size), np.log1p(matched)
    table["match_precision"] = np.sqrt((both + 0.25) / (matched + 1))
    table["match_recall"] = (both + 0.5) / (assigned + 1)
    margins = np.where(is_known, supervised.margins[known], -1.5).clip(-1.5, 2)
    table["margin"], table["margin_gap"] = (margins + 1.5), margins.max() - margins
    table["margin_rank"] = _compute_log_ranks(margins)
    table["centre_similarity"] = records.centres.take(known, axis=0) @ text.vectors[0] * is_known
    rows = table.get_rows(supervised.voted_subjects)
    table["votes"] = np.sqrt(table.sum_by_row(rows, supervised.votes))
    table["near_votes"] = (
        table.sum_by_row(rows, supervised.voter_ranks < _NEAREST_COUNT) / _NEAREST_COUNT
    )
    table.update_maximum(
        "best_neighbour", rows, supervised.neighbour_similarities[supervised.voter_ranks]
    )
    table["nearest"] = float(
        supervised.neighbour_similarities[:_NEAREST_COUNT].sum() / _NEAREST_COUNT
    )


def _add_hierarchy_features(
    table: _FeatureTable, broader: SparseRows, narrower_counts: Floats
) -> None:
    """Set the broader and narrower features in `table`: indexers prefer the narrowest term."""
    parents, children = broader.gather_values(table.subjects)
    table["has_broader"] = table.sum_by_row(children) > 0
    table["narrower_count"] = np.log1p(narrower_counts[table.subjects])
    parents = table.get_rows(parents)
    is_candidate = parents < len(table.subjects)
    parents, children = parents[is_candidate], children[is_candidate]
    weight = table["matches"] / 2 + table["similarity"] + table["votes"]
    table.update_maximum("narrower_matched", parents, table["matches"][children])
    table.update_maximum("broader_matched", children, table["matches"][parents])
    table.update_maximum("narrower_weight", parents, weight[children])
    table.update_maximum("broader_weight", children, weight[parents])


def _compute_log_ranks(scores: Floats) -> Array:
    """Return log(1 + rank) for `scores`, where the highest has rank 0 and ties share a rank."""
    return np.asarray(np.log1p(np.sort(-scores).searchsorted(-scores)))
