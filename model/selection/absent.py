"""Select absent phrases: those that are relevant to the paper and duplicate no other phrase."""

from collections.abc import Iterator, Sequence

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.inference.encoded_batch import ScoredCandidate
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.selection.deduplication import (
    PhraseSignature,
    compute_signature,
    is_inflected_in,
)
from keyphrase.model.selection.entity_conflicts import has_entity_conflict, is_taxonomy_word
from keyphrase.model.selection.generic import is_generic
from keyphrase.model.selection.off_topic_probability import estimate_off_topic_probability
from keyphrase.model.text.matching import can_be_absent
from keyphrase.model.text.tokens import Tokens, stem_phrase

_MAX_DEFAULT_PHRASES = 6  # authors seldom list more
_NAME_PREFIX_LENGTH = 5  # so that "Bayes" in the text supports "Bayesian"


def select_absent(
    candidates: Sequence[ScoredCandidate],
    tokens: Tokens,
    present_signatures: Sequence[PhraseSignature],
    is_default: bool,
) -> Iterator[ScoredCandidate]:
    """Yield the `candidates`, sorted by descending score, that are valid absent phrases.

    A candidate is skipped if it is generic, duplicates an earlier one or one of
    `present_signatures`, occurs inflected in `tokens`, or conflicts with an entity there.
    `is_default` (no `top_k`) also skips variants and caps the count.
    """
    selected: list[PhraseSignature] = []
    for candidate in candidates:
        stems, signature = (
            candidate.stems,
            compute_signature(candidate.stems, tokens.language),
        )
        if (
            not signature.is_duplicate_in(selected)
            and not (is_default and signature.is_variant_in(selected))
            and not signature.is_paraphrase_in(present_signatures)
            and not is_generic(stems)
            and not is_inflected_in(tokens, stems)
            and can_be_absent(tokens, stems)
            and not (
                tokens.language.code == ENGLISH.code
                and has_entity_conflict(stems, tokens.joined_stems)
            )
        ):
            selected.append(signature)
            yield candidate
            if is_default and len(selected) == _MAX_DEFAULT_PHRASES:
                return


def is_relevant(
    candidate: ScoredCandidate,
    is_ranked: bool,
    tokens: Tokens,
    lexicon: Lexicon,
    thresholds: Thresholds,
) -> bool:
    """Return True if the absent `candidate` passes the `thresholds` for the paper's `tokens`.

    With `is_ranked` (`top_k` is set) the list is of suggestions, so the thresholds are lower than
    for a default list. `lexicon` supplies the topic's statistics.
    """
    if not lexicon.is_topic_in(candidate.topic, tokens.language):
        return False
    if not candidate.is_guided:
        return True  # without candidate heads, even relevant phrases score low
    if is_ranked:
        return (
            candidate.score >= thresholds.min_suggested_score
            and candidate.fit_probability >= thresholds.min_suggested_fit
        )
    if tokens.language.code in thresholds.languages_without_absent.split():
        return False
    if candidate.score < compute_min_absent_score(
        thresholds, lexicon.topic_shares.item(candidate.topic)
    ):
        return False
    # A higher score permits a higher off-topic probability.
    if estimate_off_topic_probability(candidate, lexicon) > thresholds.max_misfit + candidate.score:
        return False
    is_confident = candidate.score >= thresholds.min_new_name_score
    return is_confident or not _has_new_name(lexicon.topics[candidate.topic], tokens)


def compute_min_absent_score(thresholds: Thresholds, label_share: float = 0) -> float:
    """Return the minimum score of an absent phrase in a default list, given `thresholds`.

    It rises with `label_share`, the topic's share of all absent labels, because a frequent topic
    has a small score for any paper.
    """
    min_score = thresholds.min_absent_score + thresholds.popularity_penalty * label_share
    return min(min_score, thresholds.min_popular_topic_score)


def _has_new_name(spelling: str, tokens: Tokens) -> bool:
    """Return True if `spelling` has a proper name or number ("Twitter", "1") not in `tokens`."""
    names = (
        word for word in spelling.replace("-", " ").split() if word.istitle() or word[0].isdigit()
    )
    stems = (stem for name in names for stem in stem_phrase(name, tokens.language))
    prefixes = (
        f" {stem} "[: 1 + _NAME_PREFIX_LENGTH] for stem in stems if not is_taxonomy_word(stem)
    )
    return any(prefix not in tokens.joined_stems for prefix in prefixes)
