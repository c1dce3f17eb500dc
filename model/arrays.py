"""NumPy array type aliases, and fast equivalents of slow NumPy functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float32]
Hashes = NDArray[np.uint64]
NamedArrays = dict[str, Array]


def pad_rows(rows: Sequence[Array], value: int = 0) -> Array:
    """Return `rows` stacked into one array, with each row's first axis padded with `value`."""
    width = max(1, *map(len, rows))
    padded = np.full((len(rows), width, *rows[0].shape[1:]), value, dtype=rows[0].dtype)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def pad_columns(matrix: Array, column_count: int, value: int) -> Array:
    """Return `matrix` with `column_count` columns of `value` appended; faster than `np.pad`."""
    padded = np.empty((len(matrix), matrix.shape[1] + column_count), matrix.dtype)
    padded[:, :-column_count], padded[:, -column_count:] = matrix, value
    return padded


def divide_with_remainder(values: Ints, divisor: int) -> tuple[Ints, Ints]:
    """Return the quotients and remainders of `values` by `divisor`.

    Equivalent to `np.divmod`, which is not vectorised.
    """
    quotients = values // divisor
    return quotients, values - quotients * divisor


def compute_prefix_sums(values: Array) -> Ints:
    """Return the prefix sums [items + 1] of `values`, from zero to the total."""
    sums = np.zeros(len(values) + 1, dtype=np.int64)
    sums[1:] = values
    return np.add.accumulate(sums, out=sums)
