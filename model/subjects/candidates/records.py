"""Features learnt from labelled records: nearest neighbours, and a classifier per subject."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array, Floats, Hashes, Ints
from keyphrase.model.subjects.candidates.label_index import HASH_MULTIPLIER
from keyphrase.model.subjects.candidates.matching import Matches
from keyphrase.model.subjects.candidates.text import Text
from keyphrase.model.subjects.packed import (
    SparseRows,
    find_keys,
    group_values,
    select_by_prefix,
    select_top_indices,
)

_NEIGHBOUR_COUNT, _MAX_QUERY_TERMS = 40, 60
_WEIGHTS_BY_KIND = 1, 0.6, 0.6  # of a stem, a pair and a matched subject
_SUBJECT_HASH_MULTIPLIER = np.uint64(0xC2B2AE3D27D4EB4F)  # spreads subject indices over 64 bits


class Terms(NamedTuple):
    """A text's hashed stems, stem bigrams and matched subjects. Both fields are [terms]."""

    keys: Hashes
    weights: Floats


def extract_terms(text: Text, matches: Matches) -> Terms:
    """Return the distinct terms of `text` and its label `matches`, with log-scaled frequencies."""
    stems, is_content = text.words["stem"], text.words["is_content"]
    unigrams, bigrams = is_content.nonzero()[0], (is_content[:-1] & is_content[1:]).nonzero()[0]
    subjects = (matches.subjects + 1).astype(np.uint64) * _SUBJECT_HASH_MULTIPLIER
    keys = np.concatenate(
        [stems[unigrams], stems[bigrams] * HASH_MULTIPLIER + stems[bigrams + 1], subjects]
    )
    distinct, inverse = group_values(keys)
    weights = text.weights[np.concatenate([unigrams, bigrams, matches.start_indices])]
    scales = np.empty(len(distinct), np.float32)
    scales[inverse] = np.repeat(_WEIGHTS_BY_KIND, [len(unigrams), len(bigrams), len(subjects)])
    counts = np.bincount(inverse, weights, len(distinct)).astype(np.float32)
    return Terms(distinct, (1 + np.log(counts)) * scales)


class SupervisedFeatures(NamedTuple):
    """A `RecordModel`'s output for one text. Every neighbour votes for all of its subjects."""

    margins: Floats  # [known]
    neighbour_similarities: Floats  # [neighbours] nearest first
    voted_subjects: Ints  # [votes] subjects
    voter_ranks: Ints  # [votes] indices into the neighbours
    votes: Floats  # [votes] weights


class RecordModel:
    """A TF-IDF index of the training records, and a linear classifier per known subject.

    A *known* subject is one that is assigned to at least one record.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._keys, self._idf = arrays["keys"], arrays["rarity"]
        self._by_term = SparseRows(select_by_prefix("by_term", arrays))
        self._classifiers, self._biases = (
            SparseRows(select_by_prefix("classifiers", arrays)),
            arrays["biases"],
        )
        self.assigned = SparseRows(
            select_by_prefix("assigned", arrays)
        )  # each record's known subjects
        self.subjects: Ints = arrays["subjects"]  # [known]
        self.known: Ints = arrays["known"]  # [subjects] the index among the known subjects, or -1
        self.centres: Floats = arrays["centres"]  # [known, dimensions]
        # [subjects, 3] counts of records that were assigned it, that matched its label, and both
        self.counts: Floats = arrays["counts"]
        self.size = len(self.assigned.starts) - 1

    def compute_features(self, terms: Terms) -> SupervisedFeatures:
        """Return the classifier margins and the neighbours' votes for a text with these `terms`."""
        term_indices, rows = find_keys(self._keys, terms.keys)
        weights = terms.weights[term_indices] * self._idf[rows]  # the text's TF-IDF vector
        weights /= max(float(np.sqrt(weights @ weights)), 1e-9)
        margins = (
            self._classifiers.sum_weighted_rows(rows, weights, len(self._biases)) + self._biases
        )
        top_terms = select_top_indices(weights, _MAX_QUERY_TERMS)
        similarities = self._by_term.sum_weighted_rows(
            rows[top_terms], weights[top_terms], self.size
        )
        neighbours = select_top_indices(similarities, _NEIGHBOUR_COUNT, min_score=1e-6)
        neighbour_similarities, (voted_subjects, voter_ranks) = (
            similarities[neighbours],
            self.assigned.gather_values(neighbours),
        )
        votes = neighbour_similarities[voter_ranks] ** 2 / max(
            float(neighbour_similarities @ neighbour_similarities), 1e-9
        )
        return SupervisedFeatures(
            margins, neighbour_similarities, self.subjects[voted_subjects], voter_ranks, votes
        )
