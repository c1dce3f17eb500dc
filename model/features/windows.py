"""Split a tokenised paper into single-language windows of about an abstract's length.

Each phrase has one primary window, which alone may generate and score it. A score therefore depends
only on the paper and the phrase.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.bundle.vocabulary import IndexedText, unpack_ids_and_hashes
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.schema import ResultWarning
from keyphrase.model.text import words
from keyphrase.model.text.cleaning import CleanText
from keyphrase.model.text.language import Sentence
from keyphrase.model.text.matching import find_occurrences
from keyphrase.model.text.prefilter import LiteralPrefilter
from keyphrase.model.text.tokens import Tokens

_NOT_PROSE = words.PUNCTUATION | words.CAPITALISED | words.UPPER_CASE | words.NEVER_ALONE
_NOT_CONTENT = np.uint16(words.PUNCTUATION | words.NEVER_ALONE)
_REFERENCES_HEADING = re.compile(
    r"(?:(?<=\n)|(?<=[.?!\n] ))"
    r"(?:References|REFERENCES|Bibliography|BIBLIOGRAPHY|(?:Works|Literature) Cited)"
    r"(?=:?\s(?:[\[(]?1[\]).]|[A-Z][^\s,]*,? [A-Z]|[A-Z]\. ))"
)
_REFERENCES_PREFILTER = LiteralPrefilter(
    ["References", "REFERENCES", "Bibliography", "BIBLIOGRAPHY", " Cited"]
)
# Maximum shares of unknown tokens: plain words only, and with acronyms and numbers.
_MAX_UNKNOWN_WORD_SHARE, _MAX_UNKNOWN_TOKEN_SHARE = 0.075, 0.2
_UNKNOWN_LANGUAGE = ResultWarning(
    "not_english", "no model knows the text's language, so its phrases will be poor"
)
_PARTLY_FOREIGN = ResultWarning("not_english", "part of the text is not English, and was left out")
_MIXED = ResultWarning(
    "mixed_languages", "part of the text is in another language, and was left out"
)


class Window(NamedTuple):
    tokens: Tokens  # the whole paper's
    token_indices: Sequence[int]  # this window's indices into `tokens`
    text: IndexedText
    weight: float  # multiplies the scores of its phrases

    def get_stem(self, position: int) -> str:
        """Return the stem of the word at `position` in this window."""
        return self.tokens.get_stem(self.token_indices[position])


class TokenisedPaper:
    """A paper's tokens in the language `code`, with their ids in `lexicon`."""

    def __init__(self, title: CleanText, abstract: CleanText, lexicon: Lexicon, code: str) -> None:
        self.tokens = tokens = Tokens(title, abstract, lexicon.splitters[code])
        self.text = IndexedText(*unpack_ids_and_hashes(tokens.rows), tokens.flags)
        self.is_unknown = self.text.word_ids >= len(lexicon.vocabulary.stems)  # [tokens]
        self.unknown_flags: list[int] = tokens.flags[self.is_unknown].tolist()

    @property
    def has_known_vocabulary(self) -> bool:
        """Whether so few words are unknown that no part of the text can be in another language."""
        flags, token_count = self.unknown_flags, len(self.is_unknown)
        if (
            len(flags) <= 1 and self.tokens.joined_stems.isascii()
        ):  # "De Bruijn graphs" is not Dutch
            return True
        plain_word_count = _count_unflagged(flags, words.UPPER_CASE | words.NEVER_ALONE)
        return (
            plain_word_count <= _MAX_UNKNOWN_WORD_SHARE * token_count
            and len(flags) <= _MAX_UNKNOWN_TOKEN_SHARE * token_count
        )


class WindowedPaper:
    """A paper's windows, without `excluded_sentences`.

    `language` is None if no model supports the text's language, so another's rules tokenised it.
    """

    def __init__(
        self,
        paper: TokenisedPaper,
        thresholds: Thresholds,
        language: str | None,
        excluded_sentences: Sequence[Sentence] = (),
    ) -> None:
        self.tokens, self.language = (tokens := paper.tokens), language
        full_text, references_start = paper.text, _find_references_start(tokens, thresholds)
        self.warnings = [] if language else [_UNKNOWN_LANGUAGE]
        flags, unknown_flags, token_count = tokens.flags, paper.unknown_flags, len(tokens.flags)
        if is_mixed := bool(excluded_sentences and language):
            is_kept = _mask_out_sentences(tokens, excluded_sentences)
            flags, unknown_flags = flags[is_kept], flags[is_kept & paper.is_unknown].tolist()
            self.warnings.append(_PARTLY_FOREIGN if language == ENGLISH.code else _MIXED)
        content_count = len(flags) - int(np.count_nonzero(flags & _NOT_CONTENT))
        known_count = content_count - _count_unflagged(unknown_flags, int(_NOT_CONTENT))
        self.allows_absent_phrases = (
            bool(language) and known_count > thresholds.min_known_share * content_count
        )
        if not is_mixed and references_start == token_count <= thresholds.max_whole_tokens:
            self.windows = [Window(tokens, range(token_count), full_text, 1)]
            return
        kept_indices = is_kept.nonzero()[0] if is_mixed else np.arange(token_count)
        body_indices, reference_indices = (
            kept_indices[kept_indices < references_start],
            kept_indices[kept_indices >= references_start],
        )
        self.windows = []
        for indices in (
            *_split_into_windows(tokens, body_indices, thresholds),
            *_split_into_windows(tokens, reference_indices, thresholds),
        ):
            flags = tokens.flags[indices]
            is_prose = _mask_prose(flags).mean() >= thresholds.max_references_prose_share
            is_body = is_prose and indices[0] < references_start
            weight = thresholds.later_window_weight if is_body else thresholds.references_weight
            text = IndexedText(full_text.word_ids[indices], full_text.hashes[indices], flags)
            self.windows.append(
                Window(tokens, indices.tolist(), text, weight if self.windows else 1)
            )

    def find_primary_window(self, stems: Sequence[str]) -> int:
        """Return the index of the window that generates and scores the phrase `stems`.

        That is window 0 if the phrase occurs there or nowhere. Otherwise it is the window with the
        highest weight and then the most occurrences.
        """
        if len(self.windows) == 1:
            return 0
        starts = [window.token_indices[0] for window in self.windows]
        counts = Counter(
            bisect_right(starts, token_index, lo=1) - 1
            for token_index in find_occurrences(self.tokens, stems)
        )
        if not counts or 0 in counts:
            return 0
        return max(counts, key=lambda index: (self.windows[index].weight, counts[index]))


def _count_unflagged(flags: list[int], mask: int) -> int:
    """Return the number of `flags` that have no bit of `mask` set."""
    return [token_flags & mask for token_flags in flags].count(0)


def _mask_out_sentences(tokens: Tokens, sentences: Sequence[Sentence]) -> Array:
    """Return a mask [tokens] that is False in `sentences` and at their closing punctuation."""
    starts = tokens.starts
    is_kept = np.ones(len(starts), dtype=bool)
    for in_title, start, end, _ in sentences:
        shift = 0 if in_title else tokens.abstract_start
        is_kept[starts.searchsorted(start + shift) : starts.searchsorted(end + shift, "right")] = (
            False
        )
    return is_kept


def _find_references_start(tokens: Tokens, thresholds: Thresholds) -> int:
    """Return the index of the reference list's first token, or the token count if there is none."""
    text, token_count = tokens.abstract.text, len(tokens.flags)
    if _REFERENCES_PREFILTER.find_starts(text) and (heading := _REFERENCES_HEADING.search(text, 1)):
        return int(tokens.starts.searchsorted(tokens.abstract_start + heading.start()))
    if token_count < 3 * (min_tokens := thresholds.min_references_tokens):
        return token_count
    # With no heading, it starts where names, numbers and punctuation permanently replace prose.
    is_prose = _mask_prose(tokens.flags)
    start = int((is_prose - thresholds.min_prose_share).cumsum().argmax()) + 1
    if token_count - start < min_tokens or start < min_tokens // 5:
        return token_count
    return start if is_prose[start:].mean() < thresholds.max_references_prose_share else token_count


def _mask_prose(flags: Array) -> Array:
    """Return a mask of the tokens whose `flags` show a stop word or a lower-case word."""
    return np.asarray((flags & _NOT_PROSE == 0) | (flags & words.NEVER_LAST != 0))


def _split_into_windows(tokens: Tokens, indices: Array, thresholds: Thresholds) -> list[Array]:
    """Return the token `indices` split into windows of about `thresholds.window_tokens`.

    A window ends after a full stop if possible, or else after punctuation or a stop word.
    """
    windows, size = [], thresholds.window_tokens
    while len(indices) > max(thresholds.max_whole_tokens, size):
        second_half = indices[size // 2 : size]
        is_full_stop = np.array(
            [tokens.stems[token_index] == "." for token_index in second_half.tolist()]
        )
        priorities = 2 * is_full_stop + (
            tokens.flags[second_half] & (words.PUNCTUATION | words.NEVER_FIRST) != 0
        )
        end = size - int(priorities[::-1].argmax())
        windows.append(indices[:end])
        indices = indices[end:]
    return [*windows, indices] if len(indices) else windows
