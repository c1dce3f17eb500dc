"""Rejoin words hyphenated at a line break, which may since have become a space."""

import re
from functools import cache
from itertools import takewhile
from pathlib import Path

from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.text import words

HYPHEN_AND_BREAK = re.compile(r"[-‐‑](?<=\w.)(?:[ \t]{0,9}(?:\r\n?|\n)[ \t]{0,99}| )(?=\w)")
_MAX_PART_LENGTH = 40
_CONJUNCTIONS = frozenset("and or nor to vs versus but as than und oder bzw sowie".split())


def dehyphenate(match: re.Match[str]) -> str:
    """Return the replacement for the hyphen and break in `match`.

    It is "" for a typesetter's hyphen, "-" for the author's, and the matched text for a dash.
    """
    text, (start, end) = match.string, match.span()
    head = _take_leading_letters(text[max(0, start - _MAX_PART_LENGTH) : start][::-1])[::-1]
    tail, was_space = _take_leading_letters(text[end : end + _MAX_PART_LENGTH]), match[0][1:] == " "
    if not head or not tail or (tail[0].isupper() != head[-1].isupper()):
        is_code = head.isupper() and text[end].isdigit()  # as in COVID-19
        return "-" if is_code or not was_space else match[0]
    if tail.lower() in _CONJUNCTIONS and not _is_english_word(head + tail):
        return "- "  # as in "short- and long-term"
    if _is_english_word(head + tail):
        return ""
    if not (_is_english_word(head) and _is_english_word(tail)):
        return match[0] if was_space and _is_english_word(tail) and len(tail) > 3 else ""
    is_dash = (
        words.describe_token(ENGLISH, head)[1] & words.PLURAL or tail.lower() in ENGLISH.stop_words
    )
    return match[0] if was_space and is_dash else "-"


def _is_english_word(spelling: str) -> bool:
    """Return True if the stem of `spelling` is in the English word list."""
    return words.describe_token(ENGLISH, spelling)[0] in _load_english_words()


@cache
def _load_english_words() -> frozenset[str]:
    """Return the stems that are frequent in papers.

    The list is fixed, because using a model's vocabulary would make training and serving differ.
    """
    return frozenset(Path(__file__).with_name("english_words.txt").read_text("ascii").split())


def _take_leading_letters(text: str) -> str:
    """Return the alphabetic prefix of `text`."""
    return "".join(takewhile(str.isalpha, text))
