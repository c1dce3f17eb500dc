"""The tokeniser that training and serving share."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from keyphrase.model.arrays import Ints
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.rules import Language
from keyphrase.model.schema import Span
from keyphrase.model.text import words
from keyphrase.model.text.cleaning import CleanText, clean_abstract, clean_text, clean_title
from keyphrase.model.text.splitting import ADVANCE, END, FLAGS, START, Splitter

_IN_TITLE = np.uint16(words.IN_TITLE)
_STARTS_INSIDE = re.compile(r"(?<=['’])s |(?<=[a-z]\))[a-z]")
_ENDS_INSIDE = re.compile(r"\((?!e?s\))[a-z]{2}|\([a-z]\)[a-z]")


class Tokens:
    """A paper's title and then its abstract, with a punctuation token between them."""

    def __init__(self, title: CleanText, abstract: CleanText, splitter: Splitter) -> None:
        self.title, self.abstract, self.language = title, abstract, splitter.language
        self._splitter = splitter
        stems, self.rows, self.title_token_count = splitter.split_fields(title.text, abstract.text)
        self.joined_stems = f" {stems}"  # with a space before and after each stem
        self.flags: Ints = self.rows[:, FLAGS].astype(np.uint16)  # [tokens]
        self.flags[: self.title_token_count] |= _IN_TITLE
        self.abstract_start = len(title.text) + 1
        # Memory views are faster than arrays for reading single elements.
        self._cells, self._origins = self.rows.data, np.add.accumulate(self.rows[:, ADVANCE]).data

    @cached_property
    def stems(self) -> list[str]:
        """The stem of each token; computed lazily, because most papers need only `joined_stems`."""
        return self.joined_stems[1:-1].split(" ")

    def get_stem(self, token_index: int) -> str:
        """Return the stem of the token at `token_index`, which must not be punctuation."""
        (text, _), start, end = self._locate_tokens(token_index, 1)
        return self._splitter.stem_word(text[start:end])

    @property
    def starts(self) -> Ints:
        """Each token's offset [tokens] in the cleaned text; the abstract is at `abstract_start`."""
        return np.asarray(self.rows[:, START] + np.asarray(self._origins))

    def find_stems(self, stems: Sequence[str]) -> list[int]:
        """Return the start index of each sequence of tokens whose stems are `stems`."""
        # The needle has no trailing space: `str.find` skips ahead by the last character, and spaces
        # are frequent.
        text, needle = self.joined_stems, f" {' '.join(stems)}"
        start_indices, token_index, previous_offset, offset, length = (
            [],
            0,
            0,
            text.find(needle),
            len(needle),
        )
        while offset >= 0:
            if text[offset + length : offset + length + 1] == " ":
                token_index, previous_offset = (
                    token_index + text.count(" ", previous_offset, offset),
                    offset,
                )
                start_indices.append(token_index)
            offset = text.find(needle, offset + 1)
        return start_indices

    def get_spelling(self, start_index: int, token_count: int) -> str:
        """Return the cleaned text of the `token_count` tokens from `start_index`."""
        field, start, end = self._locate_tokens(start_index, token_count)
        return unicodedata.normalize("NFC", field.text[start:end])

    def splits_word(self, start_index: int, token_count: int) -> bool:
        """Return True if the `token_count` tokens from `start_index` start or end inside a word.

        An example is "s rank" in "Spearman 's rank".
        """
        (text, _), start, end = self._locate_tokens(start_index, token_count)
        if text[start - 1] not in "'’)" and text[end : end + 1] != "(":
            return False
        return bool(_STARTS_INSIDE.match(text, start) or _ENDS_INSIDE.match(text, end))

    def get_span(self, start_index: int, token_count: int) -> Span:
        """Return the span, in the original text, of the `token_count` tokens from `start_index`."""
        (_, offsets), start, end = self._locate_tokens(start_index, token_count)
        if offsets is not None:
            start, end = offsets.item(0, start), offsets.item(1, end - 1)
        return Span("title" if start_index < self.title_token_count else "abstract", start, end)

    def _locate_tokens(self, start_index: int, token_count: int) -> tuple[CleanText, int, int]:
        """Return the cleaned field of a token range, and its start and end offsets there."""
        cells, origins, last_index = self._cells, self._origins, start_index + token_count - 1
        start, end = (
            origins[start_index] + cells[start_index, START],
            origins[last_index] + cells[last_index, END],
        )
        if start_index < self.title_token_count:
            return self.title, start, end
        return self.abstract, start - self.abstract_start, end - self.abstract_start


def tokenise(title: str, abstract: str, language: Language = ENGLISH) -> Tokens:
    """Return the tokens of the raw `title` and `abstract`, cleaned and split in `language`."""
    return Tokens(clean_title(title), clean_abstract(abstract), get_splitter(language))


def stem_phrase(phrase: str, language: Language = ENGLISH) -> tuple[str, ...]:
    """Return the stems of a standalone `phrase`, such as a label, in `language`."""
    stems, table = get_splitter(language).split(clean_text(phrase).text)
    flagged = zip(stems.split(" "), table[:, FLAGS].tolist(), strict=False)
    return tuple(stem for stem, flags in flagged if not flags & words.PUNCTUATION)


get_splitter = lru_cache(maxsize=8)(Splitter)
