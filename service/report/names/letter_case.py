"""Letter-case statistics of a collection's abstracts, which identify names and acronyms."""

import re
from collections import Counter

from keyphrase.service.report.names.abbreviations import singularise_acronym
from keyphrase.service.report.names.variants import MAX_ACRONYM_LENGTH

_UPPER_CASE_WORD = re.compile(r"\b[A-Z]{4,}\b")
_MIN_HOMOGRAPH_RATIO = 0.1  # a rarer form is treated as a typo
_SAMPLING_THRESHOLD, _SAMPLING_INTERVAL = (
    5000,
    8,
)  # in abstracts; a sample of a large collection suffices


class LetterCase:
    """Case-sensitive counts of the words in a collection's abstracts."""

    def __init__(self) -> None:
        self._word_counts, self._abstract_count = Counter[str](), 0

    def learn(self, abstract: str) -> None:
        """Count the words of `abstract`, unless it is all in one case or is not sampled."""
        self._abstract_count += 1
        if self._abstract_count > _SAMPLING_THRESHOLD and self._abstract_count % _SAMPLING_INTERVAL:
            return
        if not abstract.islower() and not abstract.isupper():
            self._word_counts.update(abstract.replace("(", " ").replace(")", " ").split())

    def is_homograph(self, spelling: str) -> bool:
        """Return True if only case distinguishes `spelling` from another word.

        Examples are CAT and cat, or GaN and GAN.
        """
        if (
            len(spelling) > MAX_ACRONYM_LENGTH + 1
            or spelling[1:].islower()
            or not spelling.isalpha()
        ):
            return False
        word = singularise_acronym(spelling)
        count, other_case_count = (
            self._count_occurrences(word),
            self._count_occurrences(word.lower()),
        )
        if count and not word.isupper():
            other_case_count += self._count_occurrences(word.upper())
        # A longer word with two casings is usually one word, as LIDAR and lidar are.
        min_ratio = _MIN_HOMOGRAPH_RATIO if len(word) < MAX_ACRONYM_LENGTH else 2
        return 1 < len(word) <= MAX_ACRONYM_LENGTH and other_case_count > min_ratio * count

    def restore_sentence_case(self, phrase: str) -> str:
        """Return `phrase` in the case that abstracts use, which keyword lists often change."""
        if self.is_homograph(phrase):
            return phrase
        if not phrase[1:].islower():
            return _UPPER_CASE_WORD.sub(self._select_word_case, phrase)
        first_word = phrase.partition(" ")[0]
        if (
            self._word_counts[first_word.title()] > 1
            and phrase.isalpha()
            and not self._count_occurrences(first_word.lower())
        ):
            return phrase.title()  # a name, which some lists write in lower case
        return (
            phrase.lower()
            if self._word_counts[first_word.lower()] > self._word_counts[first_word]
            else phrase
        )

    def _select_word_case(self, word: re.Match[str]) -> str:
        """Return the upper-case match `word` if abstracts use it, or its most frequent casing."""
        if self._count_occurrences(word[0]):
            return word[0]
        return max((word[0], word[0].lower(), word[0].title()), key=self._count_occurrences)

    def _count_occurrences(self, word: str) -> int:
        """Return the count of `word`, including its plural and trailing punctuation."""
        return sum(self._word_counts[word + ending] for ending in ("", "s", ",", ".", "s,", "s."))
