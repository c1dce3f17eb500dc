"""Measure and correct the calibration of scores. `hits` is a boolean mask of correct phrases."""

import numpy as np

from keyphrase.model.arrays import Array

_BIN_COUNT = 10
_NEWTON_STEPS = 25
_L2_PENALTY = 1.0  # towards slope 1 and bias 0, which regularises a fit to few papers
_MIN_SCORE = 5e-5
_FALLBACK_SLOPE = 0.05


def compute_calibration_error(scores: Array, hits: Array) -> float:
    """Return the expected calibration error of `scores` against `hits`, in ten equal-size bins."""
    bins = np.array_split(np.argsort(scores, kind="stable"), _BIN_COUNT)
    return float(sum(abs((scores[rows] - hits[rows]).sum()) for rows in bins) / max(len(hits), 1))


def compute_auc(scores: Array, hits: Array) -> float:
    """Return the ROC AUC of `scores` against `hits`, counting a tie as half; 0.5 if undefined."""
    positives, negatives = scores[hits], np.sort(scores[~hits])
    if not len(positives) or not len(negatives):
        return 0.5
    doubled_wins = np.searchsorted(negatives, positives, "left") + np.searchsorted(
        negatives, positives, "right"
    )
    return float(doubled_wins.mean() / 2 / len(negatives))


def fit_platt_scaling(scores: Array, hits: Array) -> tuple[float, float]:
    """Return the slope and bias of Platt scaling: a logistic fit of `hits` to `scores`' logits."""
    clipped = scores.clip(_MIN_SCORE, 1 - _MIN_SCORE)
    inputs = np.stack([np.log(clipped / (1 - clipped)), np.ones_like(clipped)], axis=1)
    parameters = identity = np.array([1.0, 0.0])
    for _ in range(_NEWTON_STEPS):
        probabilities = (1 + np.tanh(inputs @ parameters / 2)) / 2
        gradient = inputs.T @ (probabilities - hits) + _L2_PENALTY * (parameters - identity)
        hessian = inputs.T * probabilities * (1 - probabilities) @ inputs + _L2_PENALTY * np.eye(2)
        change = np.linalg.solve(hessian, gradient)
        parameters = parameters - change / max(1, 2 * np.abs(change).max())
    if parameters[0] > 0:
        return float(parameters[0]), float(parameters[1])
    # A negative slope would reverse the ranking, so map such scores close to the base rate.
    odds = (hits.sum() + 1) / ((~hits).sum() + 1)
    return _FALLBACK_SLOPE, float(np.log(odds) - _FALLBACK_SLOPE * inputs[:, 0].mean())
