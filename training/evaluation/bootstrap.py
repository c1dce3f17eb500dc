"""Bootstrap confidence intervals over papers.

A resampled metric is an array [1 + resamples]: the observed value, then one per resample.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from keyphrase.model.arrays import Array
from keyphrase.training.evaluation import protocol

_RESAMPLE_COUNT = 1000


def resample_mean(values: Sequence[float] | Array) -> Array:
    """Return the resampled mean of the per-paper `values`.

    The resamples depend only on the number of papers, so differences between systems are paired.
    """
    return np.asarray(
        _draw_resample_counts(len(values)) @ np.asarray(values, dtype=float) / len(values)
    )


def resample_f1(cutoff: int | None, phrase_lists: Sequence[protocol.PhraseLists]) -> Array:
    """Return the resampled F1 of `phrase_lists` at `cutoff`; F1@M if that is None."""
    pairs = np.array([lists.compute_precision_and_recall(cutoff) for lists in phrase_lists])
    return np.array([protocol.compute_f1(*pair) for pair in resample_mean(pairs)])


def compute_interval(metric: Array) -> tuple[float, float]:
    """Return the bounds of the 95% percentile interval of the resampled `metric`."""
    low, high = np.percentile(metric[1:], [2.5, 97.5])
    return float(low), float(high)


def format_with_margin(metric: Array, decimals: int = 1) -> str:
    """Return the resampled `metric` as "value ±margin", rounded to `decimals`."""
    low, high = compute_interval(metric)
    return f"{metric[0]:.{decimals}f} ±{(high - low) / 2:.{decimals}f}"


@lru_cache(maxsize=8)
def _draw_resample_counts(paper_count: int) -> Array:
    """Return how often every resample draws every paper, as [1 + resamples, paper_count]."""
    probabilities = np.full(paper_count, 1 / paper_count)
    draws = np.random.default_rng(paper_count).multinomial(
        paper_count, probabilities, _RESAMPLE_COUNT
    )
    return np.vstack([np.ones(paper_count), draws])
