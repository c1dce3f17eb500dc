"""Remove PDF and database artefacts from a text, tracking each character's original offsets."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Ints
from keyphrase.model.text import boilerplate, dehyphenation, latex

_START_AND_END = np.array([[0], [1]])
_ENTITY = re.compile(r"&(?:amp;){0,2}(?:[A-Za-z][A-Za-z0-9]{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_TAG = re.compile(
    r"""</?(?:[A-Za-z]++:)?([A-Za-z][\w-]*+)(?:\s++[\w:-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++))*+\s*+/?>"""
)
_INLINE_TAGS = frozenset(
    "a b bold em emphasis font i inf it italic mark math mi mn mo monospace mrow msub msup sc scp "
    "small span strong sub sup tt u underline".split()
)
_INVISIBLE = re.compile(r"\u00ad[ \t\r]{0,9}\n\s{0,99}|[\u00ad\u200b-\u200f\u2060\ufeff]")
_LIGATURE = re.compile(r"[\ufb00-\ufb06]")
_PDF_CHARACTER = re.compile(r"[\ufb00-\ufb06´ˆ˜¨˚˝ˇ¸˘]")
_IRREGULAR_WHITESPACE = re.compile(r"\s{2,}|[^\S ]")


class CleanText(NamedTuple):
    """A text in which a space separates words and a line feed separates paragraphs."""

    text: str
    # [2, characters] start and end offsets in the original text; None if they are unchanged.
    offsets: Ints | None = None

    def replace(
        self, matches: Iterable[re.Match[str]], replacement: Callable[[re.Match[str]], str]
    ) -> CleanText:
        """Return this text with each of `matches` replaced by `replacement(match)`.

        Every inserted character gets the offsets of the whole match.
        """
        changes = [
            (*match.span(), new_text)
            for match in matches
            if (new_text := replacement(match)) != match[0]
        ]
        if not changes:
            return self
        old_offsets = (
            np.arange(len(self.text)) + _START_AND_END if self.offsets is None else self.offsets
        )
        texts, offsets, position = [], [], 0
        for start, end, new_text in changes:
            texts += [self.text[position:start], new_text]
            match_offsets = np.array([[old_offsets.item(0, start)], [old_offsets.item(1, end - 1)]])
            offsets += [old_offsets[:, position:start], match_offsets.repeat(len(new_text), axis=1)]
            position = end
        return CleanText(
            "".join(texts) + self.text[position:],
            np.concatenate([*offsets, old_offsets[:, position:]], axis=1),
        )

    def sub(
        self, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]
    ) -> CleanText:
        """Return this text with each match of `pattern` replaced by `replacement(match)`."""
        return self.replace(pattern.finditer(self.text), replacement)


def clean_text(text: str) -> CleanText:
    """Return `text` without markup, LaTeX, ligatures and line breaks."""
    return _apply_cleaning_steps(text, lambda _: ())


def clean_title(text: str) -> CleanText:
    """Return the title `text` cleaned, and without placeholders and links."""
    return _apply_cleaning_steps(text, boilerplate.get_title_finders)


def clean_abstract(text: str) -> CleanText:
    """Return the abstract `text` cleaned, and without boilerplate."""
    return _apply_cleaning_steps(text, boilerplate.get_abstract_finders)


def _apply_cleaning_steps(
    text: str, get_finders: Callable[[str], Iterable[boilerplate.Finder]]
) -> CleanText:
    """Return `text` cleaned, and without the matches of the finders from `get_finders`.

    Each step first tests for a character that it needs, which is far faster than its regex.
    """
    cleaned = CleanText(text)
    if "&" in text or "<" in text:
        cleaned = cleaned.sub(_ENTITY, _unescape_entity).sub(_TAG, _replace_tag)
    if "\\" in cleaned.text or "$" in cleaned.text:
        cleaned = cleaned.sub(latex.SETUP, lambda _: latex.PARAGRAPH)
        cleaned = cleaned.sub(latex.ACCENT, latex.convert_accent_command)
        cleaned = cleaned.sub(latex.MATH, latex.convert_math)
        cleaned = cleaned.sub(latex.MARKUP, latex.convert_markup)
    if "--" in cleaned.text:
        cleaned = cleaned.sub(latex.DOUBLE_HYPHEN, lambda _: "–")
    if "`" in cleaned.text or (not cleaned.text.isascii() and _PDF_CHARACTER.search(cleaned.text)):
        cleaned = cleaned.sub(_LIGATURE, lambda match: unicodedata.normalize("NFKC", match[0]))
        cleaned = cleaned.sub(latex.DETACHED_ACCENT, latex.compose_detached_accent)
    if has_irregular_whitespace := not cleaned.text.isprintable() or "  " in cleaned.text:
        cleaned = cleaned.sub(_INVISIBLE, lambda _: "")
    if has_irregular_whitespace or "- " in cleaned.text or "‐ " in cleaned.text:
        cleaned = cleaned.sub(dehyphenation.HYPHEN_AND_BREAK, dehyphenation.dehyphenate)
    if has_irregular_whitespace:
        cleaned = cleaned.sub(_IRREGULAR_WHITESPACE, _collapse_whitespace)
    for find_matches in get_finders(cleaned.text):
        if matches := find_matches(cleaned.text):
            cleaned = cleaned.replace(matches, lambda _: "\n")
    return cleaned


def _unescape_entity(match: re.Match[str]) -> str:
    """Return the character for the HTML entity in `match`."""
    # Databases often escape a text that was escaped already.
    return html.unescape(html.unescape(html.unescape(match[0])))


def _replace_tag(match: re.Match[str]) -> str:
    """Return "" if the tag in `match` is inline, or else a paragraph break."""
    return "" if match[1].lower() in _INLINE_TAGS else latex.PARAGRAPH


def _collapse_whitespace(match: re.Match[str]) -> str:
    """Return a line feed if the whitespace in `match` has a blank line, or else a space."""
    has_blank_line = len(f"{match[0]}.".splitlines()) > 2
    return "\n" if has_blank_line else " "
