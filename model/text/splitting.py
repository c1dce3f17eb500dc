"""Split a cleaned text into tokens, and flag how each is joined to its neighbours.

A chunk is the text between two spaces. Chunks are tokenised separately and cached, except where a
token depends on the adjacent chunk.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, compress, count
from operator import iadd
from struct import Struct
from typing import Any

import numpy as np

from keyphrase.model.arrays import Ints
from keyphrase.model.cache import BoundedCache
from keyphrase.model.languages.rules import Language
from keyphrase.model.text import words
from keyphrase.model.text.token_pattern import (
    HYPHENS,
    OPEN_END,
    OPEN_START,
    OPEN_WORDS,
    POLYMER,
    compile_token_pattern,
)

_JOINERS = frozenset(HYPHENS + "/+")
# A number before one of these ends its term: "HIV-1-infected", but "2-methyl-1-propanol".
_MODIFIER = re.compile(r".*(?:ed|ing|ive|ent|ic|like|free|rich|null|driven|type|bound)")
_LOCANTS = re.compile(r"[\d.]+|\w'+|\w{1,3}'*(?:,\w{1,3}'*)+")  # as stems
# A token's row is four int32 of packed id and hash, then these columns. The cumulative sum of
# ADVANCE is an offset in the text, and START and END are relative to it, so a chunk's rows do not
# depend on its position.
FLAGS, START, END, ADVANCE, COLUMNS = range(4, 9)
_ROW = Struct("16s4i")

# A tokenised chunk: its stems, each followed by a space; their rows; and its link bits.
_Chunk = tuple[str, bytes, int]
# Link bits: the reasons why a chunk may have to be tokenised together with a neighbour.
_LINKS_FORWARD, _LINKS_BACKWARD, _SECOND_WORD, _EMPTY = 1, 2, 4, 8
_MAX_LOOK_BACK, _MAX_ABBREVIATION_LENGTH = 70, len("subsp.")  # characters
_PUNCTUATED_WORDS = re.compile(r"""([("“]?)([A-Za-z\d]++(?:-[A-Za-z\d]++)*+)([)"”]?[,.;:?]?)""")
_OPEN_ENDINGS, _MAX_OPEN_WORD_LENGTH = (*".,'’", *OPEN_WORDS), max(map(len, OPEN_WORDS))


class Splitter:
    """A tokeniser for `language` that caches chunks, since a look-up is far faster than a regex.

    `pack_stem` returns 16 bytes of model data for a stem, which are cached in the token's row.
    """

    def __init__(
        self, language: Language, pack_stem: Callable[[str], bytes] = lambda _: b""
    ) -> None:
        self.language, self._pack_stem = language, pack_stem
        self._pattern = compile_token_pattern(language.elisions)
        self._fixed_terms = {tuple(term.split()) for term in language.fixed_terms}
        self._second_words = {second for _, second in self._fixed_terms}
        self._get_word = BoundedCache(self._analyse_word).__getitem__
        self._get_chunk = BoundedCache(self._tokenise_chunk).__getitem__
        self._leading_punctuation = BoundedCache(partial(self._tokenise_punctuation, end=0))
        # A word's ADVANCE counts a trailing space, which already covers the first such character.
        self._trailing_punctuation = BoundedCache(partial(self._tokenise_punctuation, end=-1))

    def split(self, text: str) -> tuple[str, Ints]:
        """Return the stems of `text`, each followed by a space, and their rows [tokens, COLUMNS].

        START and END are offsets in `text`.
        """
        stems, rows = self._tokenise_chunks(text)
        return stems, _resolve_offsets(rows)

    def split_uncached(self, text: str) -> tuple[str, Ints]:
        """Return the same as `split(text)`, by applying the token pattern to the whole text."""
        stems, rows = self._tokenise_with_pattern(text)
        return stems, _resolve_offsets(rows)

    def stem_word(self, spelling: str) -> str:
        """Return the stem of the single token `spelling`."""
        return self._get_word(spelling)[0]

    def split_fields(self, title: str, abstract: str) -> tuple[str, Ints, int]:
        """Return the stems and rows of `title` and `abstract`, and the title's token count.

        A punctuation token separates the fields. The rows have relative offsets, and the abstract's
        continue from the title's after one space.
        """
        stems, rows = self._tokenise_chunks(title)
        if not rows or not _ROW.unpack_from(rows, -_ROW.size)[1] & words.PUNCTUATION:
            advance = 0 if rows else len(title) + 1
            stems += ". "
            rows += _ROW.pack(self._get_word(".")[2], words.PUNCTUATION, -1, -1, advance)
        abstract_stems, abstract_rows = self._tokenise_chunks(abstract)
        return stems + abstract_stems, _unpack_rows(rows + abstract_rows), len(rows) // _ROW.size

    def _tokenise_chunks(self, text: str) -> tuple[str, bytes]:
        """Return the stems and packed rows of `text`, from the cache of chunks."""
        spellings = text.split(" ")
        # Faster than transposing with `zip`.
        flat: list[Any] = reduce(iadd, map(self._get_chunk, spellings), [])
        stems, rows, links = flat[::3], flat[1::3], flat[2::3]
        if any(links) and (joined := self._find_joined_chunks(spellings, stems, links)):
            for first in [index - 1 for index in joined if index - 1 not in joined]:
                end = next(index for index in count(first + 1) if index not in joined)
                stems[first:end], rows[first:end] = [""] * (end - first), [b""] * (end - first)
                stems[first], rows[first], _ = self._get_chunk(" ".join(spellings[first:end]))
        return "".join(stems), b"".join(rows)

    def _find_joined_chunks(
        self, spellings: list[str], stems: Sequence[str], links: Sequence[int]
    ) -> set[int]:
        """Return the indices of the chunks that must be tokenised with the previous chunk."""
        joined: set[int] = set()
        is_empty_so_far = True
        for link_count, index in enumerate(compress(count(), links)):
            link = links[index]
            if index and (
                link & _EMPTY
                or (link & _LINKS_BACKWARD and spellings[index - 1][-1:] != ".")
                or (link & _SECOND_WORD and self._is_fixed_term(stems[index - 1], stems[index]))
            ):
                joined.add(index)
            is_empty_so_far = is_empty_so_far and link_count == index and bool(link & _EMPTY)
            end, is_open = index + 1, bool(link & _LINKS_FORWARD) or is_empty_so_far
            while is_open and end < len(links) and end not in joined:
                joined.add(end)
                end += 1
                is_open = _has_open_end(" ".join(spellings[max(index, end - _MAX_LOOK_BACK) : end]))
        return joined

    def _is_fixed_term(self, before: str, after: str) -> bool:
        """Return True if the last stem of `before` and the first of `after` are a fixed term."""
        return (*before.split()[-1:], *after.split()[:1]) in self._fixed_terms

    def _analyse_word(self, spelling: str) -> tuple[str, int, bytes]:
        """Return the stem, flags and packed model data of the token `spelling`."""
        if spelling.isalnum():
            stem, row, _ = self._get_chunk(spelling)
            packed, flags, _, _, _ = _ROW.unpack(row)
            return stem[:-1], flags, packed
        stem, flags = words.describe_token(self.language, spelling)
        return stem, flags, self._pack_stem(stem)

    def _tokenise_chunk(self, chunk: str) -> _Chunk:
        """Return the stems, packed rows and link bits of `chunk`."""
        if chunk.isalnum():
            stem, flags = words.describe_token(self.language, chunk)
            advance, links = len(chunk) + 1, chunk.lower() in OPEN_WORDS and _LINKS_FORWARD
            row = _ROW.pack(self._pack_stem(stem), flags, -advance, -1, advance)
            return f"{stem} ", row, links + _SECOND_WORD * (stem in self._second_words)
        if len(chunk) > _MAX_ABBREVIATION_LENGTH and chunk[-1] in ",." and chunk[:-1].isalpha():
            return self._tokenise_punctuated(
                "", chunk[:-1], chunk[-1]
            )  # the next most frequent case
        links = _LINKS_FORWARD * _has_open_end(chunk) + _LINKS_BACKWARD * bool(
            OPEN_START.match(chunk)
        )
        if not links and (parts := _PUNCTUATED_WORDS.fullmatch(chunk)) and parts[2] != chunk:
            return self._tokenise_punctuated(*parts.groups())
        stems, rows = self._tokenise_with_pattern(chunk)
        is_second = stems.partition(" ")[0] in self._second_words
        return stems, rows, links + _EMPTY * (not rows) + _SECOND_WORD * is_second

    def _tokenise_punctuated(self, leading: str, chunk: str, trailing: str) -> _Chunk:
        """Tokenise `chunk`, which is probably cached, with `leading` and `trailing` punctuation."""
        before, after = self._leading_punctuation[leading], self._trailing_punctuation[trailing]
        stems, rows, links = self._get_chunk(chunk)
        links = 0 if leading else links & _SECOND_WORD
        return f"{before[0]}{stems}{after[0]}", before[1] + rows + after[1], links

    def _tokenise_punctuation(self, punctuation: str, end: int) -> tuple[str, bytes]:
        """Return a stem and a packed row, with END `end`, for each character of `punctuation`."""
        analyses = list(map(self._get_word, punctuation))
        rows = (_ROW.pack(packed, flags, end - 1, end, 1) for _, flags, packed in analyses)
        return "".join(f"{stem} " for stem, _, _ in analyses), b"".join(rows)

    def _tokenise_with_pattern(self, text: str) -> tuple[str, bytes]:
        """Return the stems and packed rows of `text`, by applying the token pattern."""
        pieces = self._pattern.split(text)  # gap, token, gap, ..., token, gap
        if len(pieces) == 1:
            return "", b""
        stems, word_flags, packed = zip(*map(self._get_word, pieces[1::2]), strict=True)
        flags = list(word_flags)
        for index, gap in enumerate(pieces[2:-1:2], start=1):
            if not gap and flags[index] & words.PUNCTUATION:
                continue
            if gap in _JOINERS:
                if not flags[index - 1] & words.PUNCTUATION:
                    self._join_to_previous(index, stems, flags, gap)
            elif (
                pieces[2 * index - 1][-1] == "."
                and flags[index - 1] & words.NEVER_LAST
                and stems[index - 1].isalpha()
            ):
                flags[index] |= words.BOUND_TO_PREVIOUS  # a species, after its genus's initial
            if gap in (" ", "-") and (stems[index - 1], stems[index]) in self._fixed_terms:
                flags[index - 1] &= ~words.NEVER_FIRST
                flags[index] = flags[index] & ~words.NEVER_LAST | words.BOUND_TO_PREVIOUS
        bounds = accumulate(map(len, pieces[1:]), initial=len(pieces[0]) - len(text) - 1)
        advances = [len(text) + 1] + [0] * (len(stems) - 1)
        rows = b"".join(map(_ROW.pack, packed, flags, bounds, bounds, advances, strict=False))
        return " ".join(stems) + " ", rows

    def _join_to_previous(
        self, index: int, stems: Sequence[str], flags: list[int], joiner: str
    ) -> None:
        """Update `flags` for the tokens at `index - 1` and `index`, which `joiner` connects."""
        left, right, language = stems[index - 1], stems[index], self.language
        flags[index - 1] |= words.JOINS_NEXT
        flags[index] |= words.JOINS_PREVIOUS
        if joiner == "/":
            is_bound = len(left) == len(right) == 1  # I/O, A/B
        else:
            # "5-HT" opens with a number, but "COVID-19-related" has closed a term by then.
            is_locant = not left.isalpha() and bool(_LOCANTS.fullmatch(left))
            has_closed = flags[index - 1] & words.BOUND_TO_PREVIOUS and (
                not is_locant or len(left) == 2 or left.isalpha() or _MODIFIER.fullmatch(right)
            )
            opens_term = (len(left) == 1 or is_locant) and not has_closed
            closes_term = len(right) == 1 or right[0].isdigit() or right in language.binds_previous
            is_bound = opens_term or closes_term or left in language.binds_next or joiner == "+"
        if is_bound:
            flags[index] |= words.BOUND_TO_PREVIOUS
        if is_bound or joiner != "/":
            # A stop word can open or close a compound: in-memory, add-on.
            if not flags[index - 1] & words.JOINS_PREVIOUS:
                flags[index - 1] &= ~words.NEVER_FIRST
            flags[index] &= ~words.NEVER_LAST
        if (
            flags[index - 1] & words.JOINS_PREVIOUS
            and left in language.stop_words
            and len(left) > 1
        ):
            flags[index - 1] |= words.NEVER_LAST  # the middle of state-of-the-art


def _unpack_rows(rows: bytes) -> Ints:
    """Return the packed `rows` as a read-only array [tokens, COLUMNS]."""
    return np.frombuffer(rows, np.intc).reshape(-1, COLUMNS)


def _resolve_offsets(rows: bytes) -> Ints:
    """Return the packed `rows` as an array in which START and END are offsets in the text."""
    table = _unpack_rows(rows).copy()
    table[:, START : END + 1] += table[:, ADVANCE:].cumsum(axis=0, dtype=np.intc)
    return table


def _has_open_end(text: str) -> bool:
    """Return True if the last token of `text` may depend on the next chunk.

    `OPEN_END` is slow, so most texts are first ruled out by their last characters.
    """
    if ("(" in text or "[" in text) and POLYMER.search(text, len(text) - _MAX_LOOK_BACK):
        return bool(OPEN_END.search(text, len(text) - _MAX_LOOK_BACK))
    has_open_suffix = text.lower().endswith(_OPEN_ENDINGS)
    return has_open_suffix and bool(OPEN_END.search(text, len(text) - _MAX_OPEN_WORD_LENGTH))
