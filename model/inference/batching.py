"""Group windows into batches. Padding costs time, and so does each additional batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class BatchCosts(NamedTuple):
    max_tokens: int  # padding included; a longer window runs alone
    overhead_tokens: int  # a batch's fixed cost, as the number of tokens that take as long


# By device. The CPU's are measured. A GPU's are estimates, for about 800 MB of tensors.
COSTS = {"cpu": BatchCosts(8000, 2000), "cuda": BatchCosts(96_000, 30_000)}
# A transformer takes far more time and memory for each token.
TRANSFORMER_COSTS = {"cpu": BatchCosts(2000, 30), "cuda": BatchCosts(32_000, 8000)}


def plan_batches(lengths: Sequence[int], costs: BatchCosts) -> list[list[int]]:
    """Return the indices of `lengths`, grouped to minimise padded tokens plus `costs`' overhead."""
    if len(lengths) < 2:
        return [[0]] * len(lengths)
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    totals, counts = np.zeros(len(order) + 1), np.arange(len(order) + 1)
    starts = [0]  # of the last batch in the best plan for each number of windows
    for end, index in enumerate(order, start=1):
        width = max(lengths[index], 1)
        min_start = max(0, end - max(1, costs.max_tokens // width))
        start = min_start + int((totals[min_start:end] - width * counts[min_start:end]).argmin())
        totals[end] = totals[start] + width * (end - start) + costs.overhead_tokens
        starts.append(start)
    batches, end = [], len(order)
    while end:
        batches.append(order[starts[end] : end])
        end = starts[end]
    return batches
