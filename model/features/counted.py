"""Leave-one-out counts, which keep the phrase table from leaking a training paper's labels."""

from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array, Hashes, Ints
from keyphrase.model.features.spans import salt_by_row

_HASH_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


class CountedPapers(NamedTuple):
    """The labels of training papers that the phrase table counted, and noise for the counts.

    In a small corpus, subtracting each paper's contribution is not enough. A phrase's count is then
    one lower exactly where it is a label. A network that has memorised the count learns this, and
    takes the full count, which is all that it sees at inference, to mean "not a label". Noise hides
    the difference.
    """

    labels: Hashes  # [papers, labels]
    noise: float = 0  # the width of the noise, as a share of a phrase's label count
    seeds: Hashes | None = None  # [papers]; None disables the noise

    def compute_contributions(
        self, hashes: Hashes, rows: Ints, in_text: Array | bool, label_counts: Ints
    ) -> Ints:
        """Return the amounts [3, ...] to subtract from the table's counts of the phrases `hashes`.

        `rows` are their paper indices, `in_text` says whether each occurs in its paper, and
        `label_counts`, from the table, scale the noise.
        """
        labels = salt_by_row(self.labels, np.arange(len(self.labels))[:, None])
        is_label = np.isin(salt_by_row(hashes, rows), labels)
        contributions = np.array(
            [is_label, is_label & in_text, np.broadcast_to(in_text, is_label.shape)], dtype=int
        )
        if self.seeds is not None:
            uniform = ((hashes ^ self.seeds[rows]) * _HASH_MULTIPLIER) / 2**64
            contributions += np.rint(
                (uniform - 0.5) * (2 + self.noise * label_counts) * (label_counts > 0)
            ).astype(int)
        return contributions
