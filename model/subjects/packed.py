"""Tables stored in flat arrays, so that all workers can memory-map one copy."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from keyphrase.model.arrays import Array, Floats, Hashes, Ints, NamedArrays


def add_prefix(prefix: str, arrays: Mapping[str, Array]) -> NamedArrays:
    """Return `arrays` with `prefix` and a dot prepended to every name."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def select_by_prefix(prefix: str, arrays: Mapping[str, Array]) -> NamedArrays:
    """Return the `arrays` whose names start with `prefix` and a dot, with that prefix removed."""
    start = prefix + "."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def find_keys(keys: Hashes, queries: Hashes) -> tuple[Ints, Ints]:
    """Return the indices of the `queries` that are in the sorted `keys`, and their key indices."""
    key_indices = keys.searchsorted(queries)
    query_indices = (
        (keys.take(key_indices, mode="clip") == queries).nonzero()[0]
        if len(keys)
        else key_indices[:0]
    )
    return query_indices, key_indices[query_indices]


def select_top_indices(scores: Array, count: int, min_score: float = -np.inf) -> Ints:
    """Return the indices of the `count` highest `scores` that reach `min_score`, best first."""
    if len(scores) > 32 * count:
        # The count-th highest group maximum is a lower bound, far cheaper than partitioning.
        group_count = 8 * count
        group_maxima = (
            scores[: len(scores) - len(scores) % group_count].reshape(-1, group_count).max(axis=0)
        )
        group_maxima.sort()
        min_score = max(min_score, group_maxima.item(-count))
    indices = (scores >= min_score).nonzero()[0]
    return indices[(-scores[indices]).argsort(kind="stable")[:count]]


def group_values(values: Array) -> tuple[Array, Ints]:
    """Return the sorted distinct `values` and the inverse indices, faster than `np.unique`."""
    order = values.argsort()
    ordered, is_new = values[order], np.ones(len(values), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    inverse = np.empty_like(order)
    inverse[order] = is_new.cumsum() - 1
    return ordered[is_new], inverse


def compute_offsets(sizes: Iterable[int]) -> Ints:
    """Return the offsets [len(sizes) + 1] of consecutive rows with these `sizes`, from 0."""
    return np.fromiter(chain([0], sizes), np.int64).cumsum()


class SparseRows:
    """Variable-length rows of integers, with optional weights: a matrix in CSR format."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.starts, self.values = arrays["starts"], arrays["values"]
        self.weights = arrays.get("weights", np.empty(0, np.float32))

    @staticmethod
    def pack_rows(rows: Sequence[Sequence[int]]) -> NamedArrays:
        """Return the arrays that store `rows`, for the constructor."""
        values = np.fromiter(chain.from_iterable(rows), np.int32)
        return {"starts": compute_offsets(map(len, rows)), "values": values}

    def locate_values(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return the concatenated indices into `values` of `rows`, and the size of every row."""
        start_indices = self.starts[rows]
        sizes = self.starts[rows + 1] - start_indices
        indices = (start_indices + sizes - sizes.cumsum()).repeat(sizes)
        indices += np.arange(len(indices))
        return indices, sizes

    def gather_values(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return the concatenated values of `rows`, and for every value its index into `rows`."""
        indices, sizes = self.locate_values(rows)
        return self.values[indices], np.arange(len(rows)).repeat(sizes)

    def sum_weighted_rows(self, rows: Ints, weights: Floats, column_count: int) -> Floats:
        """Return the dense sum [column_count] of `rows`, multiplied by their `weights`."""
        indices, sizes = self.locate_values(rows)
        sums, products = np.zeros(column_count, np.float32), weights.repeat(sizes)
        products *= self.weights.take(indices, mode="clip")  # "clip" skips the bounds check
        np.add.at(sums, self.values.take(indices, mode="clip"), products)
        return sums


class PackedStrings(Sequence[bytes]):
    """A sequence of byte strings, stored as one buffer and its offsets."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._starts, self._bytes = arrays["starts"], arrays["bytes"].data

    @staticmethod
    def pack_strings(texts: Sequence[bytes]) -> NamedArrays:
        """Return the arrays that store `texts`, for the constructor."""
        buffer = np.frombuffer(b"".join(texts), np.uint8)
        return {"starts": compute_offsets(map(len, texts)), "bytes": buffer}

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> bytes:  # type: ignore[override]
        return bytes(self._bytes[self._starts.item(index) : self._starts.item(index + 1)])
