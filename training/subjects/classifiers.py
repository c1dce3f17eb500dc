"""Fit a linear support vector machine for every subject.

A classifier reads only the terms most typical of its subject. It is trained on the subject's
records and on hard negatives. Many classifiers are solved in one batch.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from keyphrase.model.arrays import Array, Floats, Ints
from keyphrase.model.subjects.packed import select_top_indices

Matrix = Any  # a SciPy CSR matrix
_MIN_TERMS, _TERMS_PER_SQRT_POSITIVE, _MAX_TERMS = 60, 20, 1500
_MIN_NEGATIVES, _NEGATIVES_PER_POSITIVE = 200, 20
_UNIFORM_NEGATIVE_FRACTION = 0.25
_L2_PENALTY, _STEP_COUNT, _BIAS_SCALE = 1.5, 12, 0.2
_MAX_BATCH_NONZEROS, _SUBJECT_BATCH_SIZE = 1_000_000, 400
_MIN_WEIGHT = 0.02


def fit_classifiers(tfidf: Matrix, labels: Matrix) -> tuple[Matrix, Floats]:
    """Return the classifiers' weights [subjects, terms] and biases [subjects].

    `tfidf` is [records, terms], and `labels` is the indicator matrix [subjects, records].
    """
    by_term, means = tfidf.T.tocsr(), np.asarray(tfidf.mean(axis=0)).ravel()
    solved = [
        _solve_batch(*problem, tfidf.shape[1])
        for problem in _generate_problem_batches(tfidf, by_term, labels, means)
    ]
    weights, biases = zip(*solved, strict=True)
    return sparse.vstack(weights, "csr"), np.concatenate(biases)


def _generate_problem_batches(
    tfidf: Matrix, by_term: Matrix, labels: Matrix, means: Floats
) -> Iterator[tuple[list[Matrix], list[Floats], list[Ints]]]:
    """Yield batches of problems: per subject, its examples, their signs and its term indices.

    `by_term` is the transpose of `tfidf`, and `means` [terms] is its mean over records.
    """
    record_count = tfidf.shape[0]
    examples, signs, selected_terms, nonzero_count = [], [], [], 0
    for start in range(0, labels.shape[0], _SUBJECT_BATCH_SIZE):
        batch_labels = labels[start : start + _SUBJECT_BATCH_SIZE]
        sums = batch_labels @ tfidf  # [subjects, terms]
        for row in range(batch_labels.shape[0]):
            positives = batch_labels.indices[
                batch_labels.indptr[row] : batch_labels.indptr[row + 1]
            ]
            row_slice = slice(sums.indptr[row], sums.indptr[row + 1])
            terms = sums.indices[row_slice]
            lift = sums.data[row_slice] / len(positives) - means[terms]
            count = min(
                _MAX_TERMS, int(_MIN_TERMS + _TERMS_PER_SQRT_POSITIVE * len(positives) ** 0.5)
            )
            best = select_top_indices(np.abs(lift), count)
            columns = by_term[terms[best]].T  # [records, its terms]
            similarity = columns @ lift[best]
            count = min(
                record_count, len(positives) * (1 + _NEGATIVES_PER_POSITIVE) + _MIN_NEGATIVES
            )
            # Sample some negatives uniformly, or a text unlike all examples could score highly.
            similarity[:: round(record_count / (_UNIFORM_NEGATIVE_FRACTION * count))] = 2
            similarity[positives] = np.inf
            rows = np.sort(similarity.argpartition(-count)[-count:])
            examples.append(columns[rows].tocsr())
            signs.append(np.where(similarity[rows] == np.inf, 1, -1).astype(np.float32))
            selected_terms.append(terms[best])
            if (nonzero_count := nonzero_count + examples[-1].nnz) > _MAX_BATCH_NONZEROS:
                yield examples, signs, selected_terms
                examples, signs, selected_terms, nonzero_count = [], [], [], 0
    if examples:
        yield examples, signs, selected_terms


def _solve_batch(
    examples: list[Matrix], signs: list[Floats], terms: list[Ints], term_count: int
) -> tuple[Matrix, Floats]:
    """Return weights [subjects, term_count] and biases that minimise the squared hinge loss.

    `examples`, `signs` and `terms` have one item per subject. The method is conjugate gradients,
    with a separate step size for every subject.
    """
    subject_count, targets = len(examples), np.concatenate(signs)
    row_sizes, sizes = (
        np.array([*map(len, signs)]),
        np.array([len(subject_terms) + 1 for subject_terms in terms]),
    )
    row_starts, starts = row_sizes.cumsum() - row_sizes, sizes.cumsum() - sizes
    # Each subject's block has an extra first column, for its bias.
    blocks = sparse.csr_matrix(
        (
            np.concatenate([matrix.data for matrix in examples]),
            np.concatenate(
                [
                    matrix.indices + np.int32(start + 1)
                    for matrix, start in zip(examples, starts, strict=True)
                ]
            ),
            np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in examples)]).cumsum(),
        ),
        shape=(len(targets), sizes.sum()),
    )
    weights: Array = np.zeros(sizes.sum(), np.float32)
    margins: Array = np.full(len(targets), -1, np.float32)
    direction, previous_gradient = weights.copy(), weights.copy()
    previous_square_norm: Array = np.ones(subject_count, np.float32)
    for _ in range(_STEP_COUNT):
        is_active = margins * targets < 1
        errors = (margins - targets) * is_active
        gradient = blocks.T @ errors + _L2_PENALTY * weights
        gradient[starts] += _BIAS_SCALE * np.add.reduceat(errors, row_starts)
        beta = (
            np.add.reduceat(gradient * (gradient - previous_gradient), starts)
            / previous_square_norm
        ).clip(0)
        direction = beta.repeat(sizes) * direction - gradient
        previous_gradient, previous_square_norm = (
            gradient,
            np.add.reduceat(gradient * gradient, starts) + 1e-12,
        )
        change = blocks @ direction + (_BIAS_SCALE * direction[starts]).repeat(row_sizes)
        curvature = np.add.reduceat(
            change * change * np.maximum(is_active, np.float32(0.1)), row_starts
        )
        curvature += _L2_PENALTY * np.add.reduceat(direction * direction, starts) + 1e-12
        step = -np.add.reduceat(gradient * direction, starts) / curvature
        weights += step.repeat(sizes) * direction
        margins += step.repeat(row_sizes) * change
    biases, term_weights = _BIAS_SCALE * weights[starts] - 1, np.delete(weights, starts)
    is_kept, subject_indices = (
        np.abs(term_weights) > _MIN_WEIGHT,
        np.arange(subject_count).repeat(sizes - 1),
    )
    coordinates = subject_indices[is_kept], np.concatenate(terms)[is_kept]
    return sparse.csr_matrix(
        (term_weights[is_kept], coordinates), (subject_count, term_count)
    ), biases
