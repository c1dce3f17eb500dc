"""The concepts of a vocabulary, independent of its file format."""

import re
from dataclasses import dataclass, field

from keyphrase.model.errors import VocabularyError

UNTAGGED = ""  # the language code of a label with no language tag
MAX_CONCEPTS, MAX_LABEL_CHARACTERS = 2_000_000, 2_000
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def normalise_whitespace(text: str) -> str:
    """Return `text` with every run of whitespace or control characters replaced by one space.

    Labels and ids are written to formats in which a control character ends a field.
    """
    return " ".join((text if text.isprintable() else _CONTROL_CHARACTERS.sub(" ", text)).split())


@dataclass(slots=True)
class Concept:
    """One entry of a vocabulary: its id, its labels by language, and its parent concepts."""

    id: str
    preferred: dict[str, str] = field(default_factory=dict)  # by language
    synonyms: dict[str, list[str]] = field(default_factory=dict)
    broader: list[str] = field(default_factory=list)  # ids

    def add_label(self, label: str, language: str, is_preferred: bool) -> None:
        """Add `label` in `language`. A second preferred label in a language becomes a synonym."""
        if not (label := normalise_whitespace(label)):
            return
        if len(label) > MAX_LABEL_CHARACTERS:
            raise ValueError(
                f"a label is over the limit of {MAX_LABEL_CHARACTERS:,} characters: "
                f"it has {len(label):,}"
            )
        language = language.lower().replace("_", "-").partition("-")[0]
        if not is_preferred or self.preferred.setdefault(language, label) != label:
            self.synonyms.setdefault(language, []).append(label)

    def get_label(self, language: str) -> str:
        """Return the preferred label in `language`, or else the untagged, English or any one."""
        labels = (self.preferred.get(code) for code in (language, UNTAGGED, "en"))
        return next(filter(None, labels), None) or self.preferred[min(self.preferred)]

    def list_labels(self, language: str) -> list[str]:
        """Return the labels to match in a text in `language`, with the preferred label first."""
        languages = language, UNTAGGED
        preferred = [self.preferred[code] for code in languages if code in self.preferred]
        synonyms = [label for code in languages for label in self.synonyms.get(code, ())]
        return list(dict.fromkeys(preferred + synonyms))


class Concepts(dict[str, Concept]):
    """Concepts by id. `concepts[id]` creates a missing one; errors name the file `location`."""

    def __init__(self, location: str) -> None:
        self._location = location

    def __missing__(self, id: str) -> Concept:
        if len(self) == MAX_CONCEPTS:
            raise VocabularyError(
                f"{self._location} is over the limit of {MAX_CONCEPTS:,} concepts"
            )
        return self.setdefault(id, Concept(id))
