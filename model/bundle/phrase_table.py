"""Corpus statistics per phrase: how often it is a label, how often it occurs, and its topic id."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from keyphrase.model.arrays import Array, Floats, Hashes, Ints

PRIOR_COLUMNS = ("is_known", "label_count", "present_label_count", "uses", "label_rate")
MIN_LABEL_COUNT = 2
NO_TOPIC = 0
_SLOT_BITS = 19
_SLOT_SHIFT = np.uint64(64 - _SLOT_BITS)


@dataclass(frozen=True)
class PhraseTable:
    hashes: Hashes  # [phrases] sorted; never empty, because row 0 has the hash zero
    # [phrases, 3] numbers of papers in which the phrase is a label, a present label, and present.
    counts: Ints
    topics: Ints  # [phrases] topic id, or NO_TOPIC

    def find_rows(self, hashes: Hashes) -> Ints:
        """Return the table row of each of `hashes`; an unknown phrase gets the empty row 0."""
        flat_hashes, (rows_by_slot, offsets) = hashes.ravel(), self._slot_index
        rows = rows_by_slot.take((flat_hashes >> _SLOT_SHIFT).view(np.int64)).astype(np.int64)
        collisions = (rows < 0).nonzero()[0]
        first_rows = -1 - rows.take(collisions)
        is_before = self.hashes.take(first_rows + offsets, mode="clip") < flat_hashes.take(
            collisions
        )
        rows[collisions] = np.minimum(first_rows + is_before.sum(axis=0), len(self.hashes) - 1)
        rows *= self.hashes.take(rows) == flat_hashes
        return np.asarray(rows.reshape(hashes.shape))

    def get_priors(self, rows: Ints, contributions: Array | None = None) -> Floats:
        """Return the prior features [PRIOR_COLUMNS, phrases] of the table's `rows`.

        The label rate is among papers whose text contains the phrase. For a training paper, its
        `contributions` [3, phrases] are subtracted from the counts, which would otherwise leak its
        labels.
        """
        if contributions is None:
            return self._all_priors.take(rows, axis=0).T
        return _compute_priors(np.maximum(self.counts[rows].T - contributions.astype(int), 0))

    @cached_property
    def _all_priors(self) -> Floats:
        """The priors [phrases, PRIOR_COLUMNS] of every row, contiguous per phrase for locality."""
        return np.ascontiguousarray(_compute_priors(self.counts.T).T)

    @cached_property
    def _slot_index(self) -> tuple[Ints, Ints]:
        """A hash index: the row for each value of a hash's top `_SLOT_BITS` bits, or 0 for none.

        A slot that several rows share stores `-1 - first_row`. The second array has the offsets to
        probe from that row.
        """
        slots = (self.hashes >> _SLOT_SHIFT).view(np.int64)
        first_rows = np.flatnonzero(np.diff(slots, prepend=-1))
        sizes, rows = np.diff(first_rows, append=len(slots)), np.zeros(2**_SLOT_BITS, np.int32)
        rows[slots[first_rows]] = np.where(sizes > 1, -1 - first_rows, first_rows)
        return rows, np.arange(sizes.max() - 1)[:, None]


def _compute_priors(integer_counts: Ints) -> Floats:
    """Return the features [PRIOR_COLUMNS, phrases] for `integer_counts` [3, phrases]."""
    counts = integer_counts.astype(np.float32, order="C")
    rate = (counts[1] + 0.2) / (counts[2] + 2)
    columns = np.ones_like(rate), *np.log1p(counts) / 4, (np.log(rate) + 8) / 4
    return np.asarray(np.array(columns) * (counts[0] >= MIN_LABEL_COUNT))


def decode_label_counts(feature: Floats) -> Ints:
    """Return the integer counts that `feature`, the log-scaled column `label_count`, encodes."""
    return np.asarray(np.expm1(4 * feature) + 0.5, dtype=np.int64)


EMPTY_TABLE = PhraseTable(
    np.zeros(1, np.uint64), np.zeros((1, 3), np.uint16), np.zeros(1, np.int32)
)
