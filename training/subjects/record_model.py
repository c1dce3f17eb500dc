"""Fit the arrays of `model.subjects.candidates.records.RecordModel` to labelled records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from keyphrase.model.arrays import Floats, Ints, NamedArrays
from keyphrase.model.subjects.candidates.records import Terms, extract_terms
from keyphrase.model.subjects.candidates.text import Text, normalise_rows
from keyphrase.model.subjects.packed import (
    add_prefix,
    compute_offsets,
    find_keys,
    select_top_indices,
)
from keyphrase.model.subjects.vocabulary import SubjectVocabulary
from keyphrase.training.subjects.classifiers import Matrix, fit_classifiers

_MIN_RECORDS_PER_TERM, _MAX_TERMS = 2, 500_000
_MAX_RECORDS_PER_TERM = 600  # neighbour search keeps a term's highest-weighted records


class Example(NamedTuple):
    """A labelled record's terms, embedding, matched subjects and assigned subjects."""

    terms: Terms
    vector: Floats
    matched: Ints
    subjects: Ints


def build_example(vocabulary: SubjectVocabulary, text: Text, subjects: Sequence[int]) -> Example:
    """Return the training example for `text`, labelled with `subjects` of `vocabulary`."""
    matches = vocabulary.get_matcher(text.language).match_labels(text)
    assigned = np.array(sorted(subjects), np.int32)
    return Example(
        extract_terms(text, matches), text.vectors[0].copy(), np.unique(matches.subjects), assigned
    )


def fit_record_model(examples: Sequence[Example], vocabulary_size: int) -> NamedArrays:
    """Return the `RecordModel` arrays fitted to `examples`, for `vocabulary_size` subjects."""
    all_keys = np.concatenate([example.terms.keys for example in examples])
    keys, counts = np.unique(all_keys, return_counts=True)
    kept = np.sort(
        select_top_indices(
            counts, min(_MAX_TERMS, max(1, int((counts >= _MIN_RECORDS_PER_TERM).sum())))
        )
    )
    keys, idf = keys[kept], np.log((len(examples) + 1) / counts[kept], dtype=np.float32)
    key_indices, terms = find_keys(keys, all_keys)
    weights = (
        np.concatenate([example.terms.weights for example in examples])[key_indices] * idf[terms]
    )
    starts = key_indices.searchsorted(
        compute_offsets(len(example.terms.keys) for example in examples)
    )
    record_indices = np.arange(len(examples)).repeat(np.diff(starts))
    weights /= np.sqrt(np.bincount(record_indices, weights**2))[record_indices]
    tfidf = sparse.csr_matrix((weights, terms, starts), (len(examples), len(keys)))

    assigned = _build_indicator_matrix([example.subjects for example in examples], vocabulary_size)
    matched = _build_indicator_matrix([example.matched for example in examples], vocabulary_size)
    record_counts = [
        matrix.sum(axis=0) for matrix in (assigned, matched, assigned.multiply(matched))
    ]
    subjects = np.unique(assigned.indices).astype(np.int32)
    known = np.full(vocabulary_size, -1, np.int32)
    known[subjects] = np.arange(len(subjects))
    assigned = assigned[:, subjects]
    labels = assigned.T.tocsr()  # [known, records]
    classifiers, biases = fit_classifiers(tfidf, labels)
    return {
        "keys": keys,
        "rarity": idf,
        **add_prefix("by_term", _to_row_arrays(_prune_rows(tfidf.T.tocsr()))),
        **add_prefix("classifiers", _to_row_arrays(classifiers.T.tocsr())),
        **add_prefix("assigned", {"starts": assigned.indptr, "values": assigned.indices}),
        "biases": biases,
        "subjects": subjects,
        "known": known,
        "centres": normalise_rows(labels @ np.stack([example.vector for example in examples])),
        "counts": np.asarray(np.vstack(record_counts).T, np.float32, order="C"),
    }


def _build_indicator_matrix(rows: list[Ints], column_count: int) -> Matrix:
    """Return a sparse matrix [rows, column_count] with ones at the column indices in `rows`."""
    values = np.concatenate(rows)
    parts = np.ones(len(values), np.float32), values, compute_offsets(map(len, rows))
    return sparse.csr_matrix(parts, (len(rows), column_count))


def _prune_rows(matrix: Matrix) -> Matrix:
    """Keep only the highest weights in every row of `matrix`, in place, and return it."""
    for row in np.flatnonzero(np.diff(matrix.indptr) > _MAX_RECORDS_PER_TERM):
        weights = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        weights[weights.argpartition(-_MAX_RECORDS_PER_TERM)[:-_MAX_RECORDS_PER_TERM]] = 0
    matrix.eliminate_zeros()
    return matrix


def _to_row_arrays(matrix: Matrix) -> NamedArrays:
    """Return the arrays that store the CSR `matrix` as `SparseRows`."""
    return {"starts": matrix.indptr, "values": matrix.indices, "weights": matrix.data}
