"""The language-specific rules of tokenisation. A bundle stores them for each of its languages."""

import hashlib
import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

MIN_PLURAL_LENGTH = 4  # letters, unless `singulars` lists the word


@dataclass(frozen=True, eq=False)
class Language:
    """One language's word lists. Words are in lower case, except in `names` and `closing_names`."""

    code: str  # ISO 639-1
    stop_words: frozenset[str]
    singulars: dict[str, str]  # by whole word
    endings: dict[str, str]  # a word's longest matching suffix is replaced
    elisions: frozenset[str] = frozenset()  # words that an apostrophe joins to the next: l'eau
    fixed_terms: frozenset[str] = frozenset()  # bigrams that include a stop word: in vitro
    names: frozenset[str] = frozenset()  # spellings of stop words that are names: IT, WHO
    closing_names: frozenset[str] = frozenset()  # stop words that can only end a name: vitamin A
    # Affixes whose removal from a hyphenated word would change or reverse its meaning.
    binds_next: frozenset[str] = frozenset()
    binds_previous: frozenset[str] = frozenset()

    def singularise(self, word: str) -> str:
        """Return the singular of `word`. Unlike a stemmer's output, it is a real word."""
        if (singular := self.singulars.get(word)) is not None:
            return singular
        if len(word) >= MIN_PLURAL_LENGTH and word[-1] in self._last_letters:
            for start in range(max(0, len(word) - self._max_ending_length), len(word)):
                if (ending := self.endings.get(word[start:])) is not None:
                    return word[:start] + ending
        return word

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Language) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def to_json(self) -> dict[str, Any]:
        """Return the rules as a JSON-serialisable dict, with sets as sorted lists."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: sorted(value) if isinstance(value, frozenset) else value
            for name, value in values.items()
        }

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Language:
        """Return the language that `to_json` serialised as `values`."""
        arguments: dict[str, Any] = {
            name: frozenset(value) if isinstance(value, list) else value
            for name, value in values.items()
        }
        return cls(**arguments)

    @cached_property
    def _digest(self) -> bytes:
        """A hash of the rules. Caches are keyed by language, and comparing word lists is slow."""
        return hashlib.sha256(json.dumps(self.to_json(), sort_keys=True).encode()).digest()

    @cached_property
    def _last_letters(self) -> frozenset[str]:
        return frozenset(ending[-1] for ending in self.endings)

    @cached_property
    def _max_ending_length(self) -> int:
        return max(map(len, self.endings))
