"""Detect a paper's language, and the sentences that are in another."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from keyphrase.model.languages.identification import identify_language

_SENTENCE = re.compile(r"[^\W\d_](?:[^.?!;\[。\n]|\.(?=\w))*+")
_MIN_WORDS = 3  # for a sentence in the Latin script to be classified
_LAST_LATIN = "\u036f"
# The second applies to a whole text in which no sentence reaches the first.
_MIN_SENTENCE_PROBABILITY, _MIN_TEXT_PROBABILITY = 0.6, 0.45
_MIN_LANGUAGE_SHARE = 0.15  # of a text; less is a quotation or a misclassification


class Sentence(NamedTuple):
    in_title: bool
    start: int  # in its cleaned field
    end: int
    code: str


class Detection(NamedTuple):
    code: str  # empty if the language is undetermined
    excluded_sentences: list[Sentence]  # in another language, such as a translation


def detect_language(
    title: str, abstract: str, is_supported: Callable[[str], bool], requested: str | None = None
) -> Detection:
    """Return the language of `title` and `abstract`, and their sentences in other languages.

    The language is `requested` if that is set, or else the first detected one that `is_supported`,
    or else the one with the most text.
    """
    sentences, byte_counts = list[Sentence](), Counter[str]()
    for in_title, match in _split_sentences(title, abstract):
        code, probability = identify_language(match[0])
        if probability >= _MIN_SENTENCE_PROBABILITY:
            sentences.append(Sentence(in_title, *match.span(), code))
            # Bytes are counted, because an ideograph carries more than a letter.
            byte_counts[code] += len(match[0].encode(errors="replace"))
    if not sentences:
        code, probability = identify_language(f"{title} {abstract}")
        is_confident = probability >= _MIN_TEXT_PROBABILITY and _is_classifiable(
            f"{title} {abstract}"
        )
        return Detection(requested or (code if is_confident else ""), [])
    main_codes = [
        code
        for code, byte_count in byte_counts.items()
        if byte_count >= _MIN_LANGUAGE_SHARE * byte_counts.total()
    ]
    title_codes = [sentence.code for sentence in sentences if sentence.in_title]
    code = requested or next(
        filter(is_supported, main_codes + title_codes), byte_counts.most_common(1)[0][0]
    )
    other_codes = set(main_codes) - {code} if code in byte_counts else set()
    return Detection(code, [sentence for sentence in sentences if sentence.code in other_codes])


def _split_sentences(title: str, abstract: str) -> Iterator[tuple[bool, re.Match[str]]]:
    """Yield `(in_title, match)` for each classifiable sentence of `title` and `abstract`."""
    for in_title, text in ((True, title), (False, abstract)):
        yield from (
            (in_title, match) for match in _SENTENCE.finditer(text) if _is_classifiable(match[0])
        )


def _is_classifiable(text: str) -> bool:
    """Return True if `text` has `_MIN_WORDS` words, or is mostly in a non-Latin script."""
    return len(text.split(None, _MIN_WORDS)) >= _MIN_WORDS or (
        2 * sum(character > _LAST_LATIN for character in text) > len(text)
    )
