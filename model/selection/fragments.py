"""Detect occurrences of a phrase that are only a fragment of a longer term."""

import re
from collections.abc import Sequence
from pathlib import Path

from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.bundle.vocabulary import Stems, TokenVocabulary
from keyphrase.model.inference.encoded_batch import ScoredCandidate
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.selection.generic import GENERIC_NOUNS
from keyphrase.model.text import words
from keyphrase.model.text.tokens import Tokens

# Suffixes of adjectives and participles. A noun with such a suffix is recognised by being a label
# in the training corpus.
ADJECTIVE_ENDINGS = "al|ic|ive|ous|ary|[lr]ar|[ai]ble|ile|less|[^e]ed|ant|[^m]ent|[ie]an|ese|ior"
_ADJECTIVE_SUFFIX = re.compile(rf"..(?:{ADJECTIVE_ENDINGS}|'s)$")
# Words that the training corpus hardly ever uses as nouns; see `training/data/adjectives.py`.
_ADJECTIVES = frozenset(Path(__file__).with_name("adjectives.txt").read_text("ascii").split())
_PARTICIPLE = re.compile(r"..[^e]ed$")
_ENDS_PHRASE = words.PUNCTUATION | words.NEVER_FIRST
_CAPITALS = words.CAPITALISED | words.UPPER_CASE
# A phrase such as "deep learning" is complete before one of these.
_GENERIC_HEADS = GENERIC_NOUNS | {"algorithm", "dataset", "strategy", "technology", "theory"}
_MIN_TERM_LABEL_COUNT = 10  # from this count, a multi-word phrase is a term in any context


class FragmentDetector:
    """Fragment tests on one paper's `tokens`, stricter if `is_default` (no `top_k`).

    `candidates` are the present candidates, sorted by descending score.
    """

    def __init__(
        self,
        tokens: Tokens,
        vocabulary: TokenVocabulary,
        thresholds: Thresholds,
        is_default: bool,
        candidates: Sequence[ScoredCandidate],
    ) -> None:
        self._tokens, self._vocabulary, self._flags = tokens, vocabulary, tokens.flags.data
        self._is_english = tokens.language.code == ENGLISH.code
        self._min_noun_score = thresholds.min_noun_score if is_default else 0
        # The top-scoring phrase may be attached to another word, however low its score.
        top_score = candidates[0].score if candidates and is_default and self._is_english else 0
        self._min_attached_score = min(thresholds.min_attached_score, top_score)
        self._min_modifier_score = min(thresholds.min_noun_score, top_score)

    def is_fragment(self, candidate: ScoredCandidate, start_index: int) -> bool:
        """Return True if `candidate`, at token `start_index`, is part of a longer term."""
        is_noun = candidate.label_count > 0 and candidate.score >= self._min_noun_score
        return (
            (not is_noun and self._is_incomplete(candidate.stems, start_index))
            or (
                candidate.score < self._min_attached_score
                and self._is_attached(candidate, start_index)
            )
            or (
                candidate.score < self._min_modifier_score
                and self._is_modifier(candidate, start_index)
            )
            or self._tokens.splits_word(start_index, len(candidate.stems))
        )

    def _is_incomplete(self, stems: Stems, start_index: int) -> bool:
        """Return True if the phrase `stems` at `start_index` lacks its start or its head noun.

        Examples are "layer rock" in "thin-layer rock", and "thin-film" before "cells".
        """
        end, last_stem = start_index + len(stems), stems[-1]
        flags = self._flags[start_index:end]
        if flags[0] & words.JOINS_PREVIOUS and not all(
            bits & words.JOINS_PREVIOUS for bits in flags
        ):
            return True
        if last_stem.isdigit() and not flags[-1] & words.JOINS_PREVIOUS:
            # The 2 of "coronavirus 2" belongs to the whole name.
            return self._is_content_word(start_index - 1)
        if not self._is_english or flags[-1] & words.PLURAL or not self._is_content_word(end):
            return False
        is_compound = flags[-1] & words.TYPOGRAPHY == words.JOINS_PREVIOUS and len(stems) == 2
        return (is_compound and len(last_stem) > 3) or bool(_ADJECTIVE_SUFFIX.search(last_stem))

    def _is_modifier(self, candidate: ScoredCandidate, start_index: int) -> bool:
        """Return True if `candidate` at `start_index` is a modifier or part of a compound.

        Examples are an adjective, "off-grid" before its noun, and "MS" in "LC-MS".
        """
        end = start_index + len(candidate.stems)
        first_flags, last_flags = self._flags[start_index], self._flags[end - 1]
        if first_flags & words.JOINS_PREVIOUS or (
            last_flags & words.JOINS_NEXT and not candidate.label_count
        ):
            return True
        if candidate.stems[-1] in _ADJECTIVES and not last_flags & words.PLURAL:
            return True
        if last_flags & (words.PLURAL | words.UPPER_CASE) or not self._is_content_word(end):
            return False
        return candidate.stems[-1].isalpha() and bool(
            last_flags & words.JOINS_PREVIOUS or "-" in self._tokens.get_spelling(end - 1, 1)
        )

    def _is_attached(self, candidate: ScoredCandidate, start_index: int) -> bool:
        """Return True if `candidate` at `start_index` forms a term with an adjacent word.

        Examples are "stream" in "dorsal stream", and "polymer electrolyte" before "fuel cell".
        """
        end, is_single = start_index + len(candidate.stems), len(candidate.stems) == 1
        first_flags, last_flags = self._flags[start_index], self._flags[end - 1]
        is_head = (
            is_single and not first_flags & _CAPITALS and self._is_content_word(start_index - 1)
        )
        if is_head and not _PARTICIPLE.search(self._get_output_stem(start_index - 1)):
            return True
        if last_flags & words.PLURAL or not self._is_content_word(end):
            return False
        is_name = (
            start_index > 0 and first_flags & _CAPITALS and not self._flags[end] & words.CAPITALISED
        )
        is_term = (
            first_flags & words.UPPER_CASE
            if is_single
            else candidate.label_count >= _MIN_TERM_LABEL_COUNT
        )
        if is_name or is_term:
            return False
        next_stem = self._get_output_stem(end)
        return (
            bool(next_stem)
            and next_stem not in _GENERIC_HEADS
            and not _PARTICIPLE.search(next_stem)
        )

    def _is_content_word(self, token_index: int) -> bool:
        """Return True if `token_index` is in range, and is neither punctuation nor a stop word."""
        return 0 <= token_index < len(self._flags) and not self._flags[token_index] & _ENDS_PHRASE

    def _get_output_stem(self, token_index: int) -> str:
        """Return the stem at `token_index` if the decoder can generate it, or else "".

        The output vocabulary has the words that are frequent in labels, which verbs seldom are.
        """
        word_id = self._tokens.rows.item(token_index, 0)
        return self._vocabulary.stems[word_id] if word_id < self._vocabulary.output_size else ""
