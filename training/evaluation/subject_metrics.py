"""Metrics that compare suggested subjects with an indexer's, as means over records."""

from collections.abc import Collection, Hashable, Sequence
from math import log2
from statistics import fmean


def compute_subject_metrics(
    gold_lists: Sequence[Collection[Hashable]],
    ranked_lists: Sequence[Sequence[Hashable]],
    default_lists: Sequence[Sequence[Hashable]] | None = None,
) -> dict[str, float]:
    """Return F1@5, F1@10 and nDCG@5 of `ranked_lists` against `gold_lists`, times 100.

    With `default_lists`, also return their F1@M and mean length.
    """
    pairs = list(zip(gold_lists, ranked_lists, strict=True))
    metrics = {
        "F1@5": fmean(_compute_f1(gold, predicted[:5]) for gold, predicted in pairs),
        "F1@10": fmean(_compute_f1(gold, predicted[:10]) for gold, predicted in pairs),
        "nDCG@5": fmean(_compute_ndcg(gold, predicted, 5) for gold, predicted in pairs),
    }
    metrics = {name: 100 * value for name, value in metrics.items()}
    if default_lists is not None:
        metrics["F1@M"] = 100 * fmean(map(_compute_f1, gold_lists, default_lists, strict=False))
        metrics["count"] = fmean(map(len, default_lists))
    return {name: round(value, 3) for name, value in metrics.items()}


def _compute_f1(gold: Collection[Hashable], predicted: Sequence[Hashable]) -> float:
    """Return the F1 of one record's `predicted` subjects against `gold`, from 0 to 1."""
    return 2 * sum(subject in gold for subject in predicted) / (len(gold) + len(predicted))


def _compute_ndcg(gold: Collection[Hashable], predicted: Sequence[Hashable], cutoff: int) -> float:
    """Return the nDCG at `cutoff` of one record's `predicted` subjects against `gold`."""
    gains = [1 / log2(rank + 2) for rank in range(cutoff)]
    dcg = sum(gain for gain, subject in zip(gains, predicted, strict=False) if subject in gold)
    return dcg / sum(gains[: len(gold)])
