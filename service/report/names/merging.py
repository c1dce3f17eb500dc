"""Group a collection's spellings into topics, and give each topic a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from keyphrase.service.report.names.abbreviations import (
    Abbreviations,
    remove_definitions,
    singularise_acronym,
)
from keyphrase.service.report.names.letter_case import LetterCase
from keyphrase.service.report.names.variants import compute_signature, remove_spaces

_TOKEN = re.compile(r"[^\W_][\w&]*")
# An abbreviation that far more papers use than define may have another meaning in those papers.
_MAX_USES_PER_DEFINITION = 5
_MIN_CASING_FRACTION = 0.15  # titles and keyword lists capitalise any word; prose, only names


class Spellings:
    """Every spelling in a collection, and the statistics that decide which are merged."""

    def __init__(self) -> None:
        self.paper_counts = Counter[str]()
        self._signatures: dict[str, str] = {}  # computed in `add`, in parallel with inference
        self.abbreviations, self.letter_case = Abbreviations(), LetterCase()
        self._non_english: set[str] = set()  # spellings that no English paper uses

    def add(self, spelling: str, non_english_key: str | None) -> None:
        """Count one more paper that uses `spelling`.

        `non_english_key` is None for an English paper. Otherwise it is the phrase's matching key,
        by which spellings are then merged.
        """
        paper_count = self.paper_counts[spelling] = self.paper_counts.get(spelling, 0) + 1
        if non_english_key is not None and paper_count == 1:
            self._non_english.add(spelling)
            self._signatures[spelling] = remove_spaces(non_english_key) or spelling
        elif non_english_key is None and (paper_count == 1 or spelling in self._non_english):
            self._non_english.discard(spelling)
            plain = remove_definitions(spelling) if "(" in spelling else spelling
            self._signatures[spelling] = compute_signature(plain) or spelling

    def resolve_names(self) -> dict[str, str]:
        """Return the topic name of each spelling."""
        homographs = filter(self.letter_case.is_homograph, self.paper_counts)
        signatures = self._signatures | {word: singularise_acronym(word) for word in homographs}
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for spelling, short in signatures.items():
            groups[short].append(spelling)
        for short, long in self._find_expansions(signatures, groups).items():
            if long in groups and long != short:
                groups[long] += groups.pop(short)
        names = {}
        for group in groups.values():
            name = self.letter_case.restore_sentence_case(
                self.select_canonical(group) if group[1:] else group[0]
            )
            names.update(dict.fromkeys(group, name))
        return names

    def select_canonical(self, spellings: Iterable[str]) -> str:
        """Return the most frequent of `spellings`, preferring one without brackets.

        Among its casings that are not rare, the one with the fewest capitalised words is selected.
        """
        paper_counts, folded_counts = self.paper_counts, defaultdict[str, int](int)
        for spelling in (ordered := sorted(spellings)):
            folded_counts[spelling.lower()] += paper_counts[spelling]
        top_folded = max(folded_counts, key=lambda text: (" (" not in text, folded_counts[text]))
        min_count = _MIN_CASING_FRACTION * folded_counts[top_folded]
        return min(
            (text for text in ordered if text.lower() == top_folded),
            key=lambda text: (
                paper_counts[text] < min_count,
                _count_capitalised_words(text),
                -paper_counts[text],
            ),
        )

    def _find_expansions(
        self, signatures: dict[str, str], groups: dict[str, list[str]]
    ) -> dict[str, str]:
        """Return a map from abbreviated signatures to expanded ones.

        For example, the signature of "PIT tag" maps to that of "passive integrated transponder
        tag". `signatures` is by spelling, and `groups` has the spellings of each signature.
        """
        meanings = self.abbreviations.find_unambiguous()
        non_english = {
            compute_signature(text): signatures[text] for text in sorted(self._non_english)
        }

        def count_papers(group: str) -> int:
            return sum(self.paper_counts[member] for member in groups[group])

        def expand_word(word: re.Match[str]) -> str:
            return meanings.get(singularise_acronym(word[0]), (word[0], 0))[0]

        expansions = {}
        for spelling, short in signatures.items():
            if spelling[1:].islower() or spelling.istitle() or "(" in spelling:
                continue
            words = _TOKEN.findall(spelling)
            if definitions := [
                meanings[word] for word in map(singularise_acronym, words) if word in meanings
            ]:
                long = compute_signature(_TOKEN.sub(expand_word, spelling))
                long = long if long in groups else non_english.get(long, long)
                support_count = long in groups and count_papers(long) + min(
                    count for _, count in definitions
                )
                if count_papers(short) <= _MAX_USES_PER_DEFINITION * support_count:
                    expansions[short] = long
        return {short: expansions.get(long, long) for short, long in expansions.items()}


def _count_capitalised_words(spelling: str) -> int:
    """Return the number of capitalised words in `spelling`, not counting acronyms."""
    if spelling.islower():
        return 0
    return sum(word.istitle() or (word.isupper() and len(word) > 6) for word in spelling.split())
