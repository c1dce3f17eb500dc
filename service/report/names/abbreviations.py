"""Find the abbreviations that a collection defines, following Schwartz and Hearst (2003)."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from keyphrase.model.languages.english import ENGLISH
from keyphrase.service.report.names.variants import WORD, compute_signature, stem_word

_SHORT = r"[^\W_][\w&-]{1,9}"
_BRACKETED_SHORT = re.compile(rf"\(({_SHORT})(?:\)|[;,] )")
_BRACKETED_LONG = re.compile(r"\(([^\W\d][\w'’ -]{8,80})\)")
_TRAILING_SHORT_FORM = re.compile(rf"(?<![\w-])({_SHORT}) ?$")
_BREAK = re.compile(r"[.;:()\[\]]\s|[()]")
_MAX_LONG_FORM_LENGTH = 120
_MIN_PREFIX_FRACTION = 0.7  # of the shorter word's letters, as in "microscope" and "microscopy"
_MAX_TYPO_FRACTION = 0.05  # of the definitions
# The similarity of "hypothyroid" and "hyperthyroid" is 0.87.
_MIN_SIMILARITY, _MIN_TYPO_SIMILARITY = 0.92, 0.75


class Abbreviations:
    """Counts the papers that define each abbreviation, by expansion."""

    def __init__(self) -> None:
        # By short form, then by long form.
        self._paper_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def learn(self, texts: Iterable[str]) -> None:
        """Count the definitions in `texts`, which belong to one paper."""
        for short, long in dict.fromkeys(
            (short, long) for text in texts for short, long, _ in _find_definitions(text)
        ):
            self._paper_counts[short][long] += 1

    def find_unambiguous(self) -> dict[str, tuple[str, int]]:
        """Return the most frequent long form and the definition count of each abbreviation.

        Abbreviations with more than one meaning are omitted.
        """
        expansions = {}
        for short, forms in self._paper_counts.items():
            (top_form, _), *others = forms.most_common()
            rare_count = _MAX_TYPO_FRACTION * forms.total()
            if all(_is_rewording(top_form, other, count <= rare_count) for other, count in others):
                expansions[short] = top_form, forms.total()
        return expansions


def remove_definitions(phrase: str) -> str:
    """Return `phrase` without the abbreviations that it defines.

    For example, "passive integrated transponder (PIT) tag" loses "(PIT)".
    """
    for start, end in sorted((span for _, _, span in _find_definitions(phrase)), reverse=True):
        phrase = phrase[:start] + phrase[end:]
    return phrase


def singularise_acronym(word: str) -> str:
    """Return `word` without a plural "s" that follows an upper-case letter."""
    return word.removesuffix("s") if word[-2:-1].isupper() else word


def _find_definitions(text: str) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """Yield (singular short form, long form, span of the short form) per definition in `text`."""
    if "(" not in text:
        return
    for match in _BRACKETED_SHORT.finditer(text):
        if _is_short_form(short := singularise_acronym(match[1])):
            before = text[max(0, match.start() - _MAX_LONG_FORM_LENGTH) : match.start()]
            if long := _match_long_form(short, _BREAK.split(before)[-1]):
                yield short, long, match.span()
    for match in _BRACKETED_LONG.finditer(text):
        word = _TRAILING_SHORT_FORM.search(text, max(0, match.start() - 11), match.start())
        if word and _is_short_form(short := singularise_acronym(word[1])):
            long = _match_long_form(short, match[1])
            if long and len(WORD.findall(long)) == len(WORD.findall(match[1])):
                yield short, long, word.span()


def _is_short_form(word: str) -> bool:
    """Return True if `word` has enough upper-case letters to be an abbreviation."""
    return not word[1:].islower() and sum(map(str.isupper, word)) > 1


def _match_long_form(short: str, preceding_text: str) -> str | None:
    """Return the last words of `preceding_text` that `short` abbreviates, or None.

    A match by initials is preferred to one by inner letters.
    """
    letters = "".join(filter(str.isalnum, short)).lower()
    words = WORD.findall(" ".join(preceding_text.lower().split()[-len(letters) - 3 :]))[
        -len(letters) - 3 :
    ]
    if _join_initials(last_words := words[-len(letters) :]) == letters:  # the common case
        return " ".join(last_words)
    suffixes = [words[-size:] for size in range(1, len(words) + 1)]
    suffixes = [
        suffix
        for suffix in suffixes
        if suffix[0][0] == letters[0] and suffix[0] not in ENGLISH.stop_words
    ]
    by_initials = (suffix for suffix in suffixes if _join_initials(suffix) == letters)
    by_letters = (suffix for suffix in suffixes if _matches_letters(letters, suffix))
    match = next(by_initials, None) or next(by_letters, None)
    return " ".join(match) if match and letters not in match else None


def _join_initials(words: list[str]) -> str:
    """Return the initials of `words`, without those of stop words."""
    return "".join(word[0] for word in words if word not in ENGLISH.stop_words)


def _matches_letters(letters: str, words: list[str]) -> bool:
    """Return True if `letters` occur in order in `words`.

    They must include the last word's initial, and may omit at most one other initial.
    """
    initials, remaining = _join_initials(words), iter("".join(words)[1:])
    unused_count = sum(initial not in letters for initial in initials)
    return (
        unused_count <= 1
        and words[-1][0] in letters
        and all(letter in remaining for letter in letters[1:])
    )


def _is_rewording(top_form: str, other: str, is_rare: bool) -> bool:
    """Return True if the long form `other` has the same meaning as `top_form`.

    It may add or drop words, or change their endings. If `is_rare`, it may also have a typo.
    """
    shorter, longer = sorted(map(_stem_content_words, (top_form, other)), key=len)
    shared_count = sum(
        any(_has_common_prefix(word, candidate) for candidate in longer) for word in shorter
    )
    if 2 * shared_count >= len(longer) and (shared_count == len(shorter) or is_rare):
        return True
    similarity = SequenceMatcher(
        None, compute_signature(top_form), compute_signature(other)
    ).ratio()
    return similarity >= (_MIN_TYPO_SIMILARITY if is_rare else _MIN_SIMILARITY)


def _stem_content_words(form: str) -> list[str]:
    """Return the stems of the words of `form`, without stop words."""
    return [stem_word(word) for word in form.split() if word not in ENGLISH.stop_words]


def _has_common_prefix(word: str, other: str) -> bool:
    """Return True if `word` and `other` share a prefix that is most of the shorter one."""
    prefix_length = math.ceil(_MIN_PREFIX_FRACTION * min(len(word), len(other)))
    return word[:prefix_length] == other[:prefix_length]
