"""Merge the candidates of a paper's windows into one list."""

from collections.abc import Mapping, Sequence
from itertools import islice

from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.features.windows import WindowedPaper
from keyphrase.model.inference.encoded_batch import ScoredCandidate


def merge_windows(
    paper: WindowedPaper,
    by_window: Mapping[int, Sequence[ScoredCandidate]],
    is_ranked: bool,
    thresholds: Thresholds,
) -> list[ScoredCandidate]:
    """Return the candidates in `by_window` that come from their primary window in `paper`.

    `thresholds` cap the number from windows after the first, more tightly unless `is_ranked`.
    """
    if len(by_window) == 1:
        return list(by_window[0])
    later = sorted(
        (
            (window, candidate)
            for window, candidates in by_window.items()
            if window
            for candidate in candidates
        ),
        key=lambda pair: (-pair[1].score, pair[1].stems, pair[0]),
    )
    top_phrases = islice(
        dict.fromkeys(candidate.stems for _, candidate in later), thresholds.later_candidates
    )
    primary_windows = {stems: paper.find_primary_window(stems) for stems in top_phrases}
    kept = [
        candidate for window, candidate in later if primary_windows.get(candidate.stems) == window
    ]
    if not is_ranked:
        kept = [candidate for candidate in kept if candidate.score >= thresholds.min_later_score][
            : thresholds.later_default_phrases
        ]
    return [
        candidate for candidate in by_window[0] if paper.find_primary_window(candidate.stems) == 0
    ] + kept
