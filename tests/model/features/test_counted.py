import numpy as np

from keyphrase.model.features.counted import CountedPapers

PAPER_COUNT = 4000
PHRASE, ROWS = np.full(PAPER_COUNT, 77, np.uint64), np.arange(PAPER_COUNT)
LABELS = np.where(ROWS % 2, 77, 5).astype(np.uint64)[:, None]  # every second paper has the label


def compute_visible_counts(counted, label_count):
    """Return the label count that each paper sees, if the table's is `label_count`."""
    return (
        label_count
        - counted.compute_contributions(PHRASE, ROWS, True, np.full(PAPER_COUNT, label_count))[0]
    )


def test_a_papers_label_is_subtracted_from_the_count():
    assert compute_visible_counts(CountedPapers(LABELS), 9)[:4].tolist() == [9, 8, 9, 8]


def test_with_noise_the_count_barely_predicts_the_label():
    seeds = np.random.default_rng(0).integers(2**63, size=PAPER_COUNT, dtype=np.uint64)
    counted = CountedPapers(LABELS, 0.5, seeds)
    counts = compute_visible_counts(counted, 20)
    assert abs(counts.mean() - 19.5) < 0.3
    assert np.mean((counts < 20) == ROWS % 2) < 0.6
    assert (compute_visible_counts(counted, 0) <= 0).all()  # an unknown phrase stays unknown
