"""Select present phrases, without duplicates or fragments of longer terms."""

from collections.abc import Collection, Iterator, Sequence

from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.inference.encoded_batch import ScoredCandidate
from keyphrase.model.selection.deduplication import PhraseSignature, compute_signature
from keyphrase.model.selection.fragments import FragmentDetector
from keyphrase.model.selection.generic import is_generic
from keyphrase.model.text.matching import Occurrences


def select_present(
    candidates: Sequence[ScoredCandidate],
    occurrences: Occurrences,
    fragments: FragmentDetector,
    thresholds: Thresholds,
) -> Iterator[tuple[ScoredCandidate, PhraseSignature]]:
    """Yield each valid phrase of `candidates`, sorted by descending score, with its signature.

    A phrase needs one of its `occurrences` to be neither a fragment, according to `fragments`, nor
    nested in a longer candidate whose score is comparable by `thresholds`.
    """
    selected, language = list[PhraseSignature](), occurrences.tokens.language
    by_key = {
        f" {' '.join(candidate.stems)} ": candidate
        for candidate in candidates
        if not is_generic(candidate.stems)
    }
    all_keys = "|".join(by_key)
    for key, candidate in by_key.items():
        nested_starts: Collection[int] = ()
        if all_keys.count(key) > 1:
            min_score = thresholds.longer_phrase_share * candidate.score
            longer_phrases = (
                other.stems
                for other_key, other in by_key.items()
                if key in other_key != key and other.score > min_score
            )
            nested_starts = {
                start + offset
                for stems in longer_phrases
                for start in occurrences[stems]
                for offset in range(len(stems) - len(candidate.stems) + 1)
            }
        for start in occurrences[candidate.stems]:
            if start not in nested_starts and not fragments.is_fragment(candidate, start):
                if not (signature := compute_signature(candidate.stems, language)).is_duplicate_in(
                    selected
                ):
                    selected.append(signature)
                    yield candidate, signature
                break
