"""Scatter a flat array of items, ordered by paper, into one padded row per paper."""

import numpy as np

from keyphrase.model.arrays import Array, Ints


class Layout:
    """The padded layout of rows with `counts` items. A single row needs no padding or copy."""

    def __init__(self, counts: Ints, min_width: int = 1) -> None:
        self.counts, sizes = counts, counts.tolist()
        self.shape, total = (len(sizes), max(min_width, *sizes, 0)), sum(sizes)
        self._is_unpadded = len(sizes) == 1 and total >= min_width
        self.cells = np.arange(total)  # [items] positions in the flattened rows
        self.items = self.columns = self.cells  # [items] indices, and positions within a row
        if not self._is_unpadded:
            self.columns = self.items - (counts.cumsum() - counts).repeat(counts)
            self.cells = self.columns + (self.shape[1] * np.arange(len(sizes))).repeat(counts)

    @classmethod
    def from_rows(cls, rows: Ints, paper_count: int) -> Layout:
        """Return the layout of items whose paper indices are `rows`, with `paper_count` rows."""
        return cls(np.bincount(rows, minlength=paper_count))

    def __call__(self, values: Array, padding: int = 0) -> Array:
        """Return `values` [items, ...] as [papers, width, ...], filled out with `padding`."""
        if self._is_unpadded:
            return values[None]
        padded = np.full((self.shape[0] * self.shape[1], *values.shape[1:]), padding, values.dtype)
        padded[self.cells] = values
        return padded.reshape(self.shape + values.shape[1:])
