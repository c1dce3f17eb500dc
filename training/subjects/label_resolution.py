"""Resolve the labels or ids in a record to the concepts of a vocabulary."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from keyphrase.model.subjects.concepts import Concept

_AMBIGUOUS = -1
_ID_SUFFIX = re.compile(r"[^/#:)]+$")
# DSpace's label::authority::confidence, MEDLINE's *Heading/qualifier, and Heading -- Subdivision.
_QUALIFIER_SEPARATOR = re.compile(r"::|/|--")


class LabelResolver:
    """Maps labels to indices of `concepts`, and counts those that are unknown or ambiguous."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self.unresolved_counts = Counter[str]()
        self._index_by_id = {concept.id: subject for subject, concept in enumerate(concepts)}
        self._concepts, self._fallback_indexes = concepts, list[dict[str, int]]()

    def resolve_labels(self, labels: Iterable[str]) -> list[int]:
        """Return the distinct concept indices that `labels` name, and count unresolved labels."""
        subjects = []
        for label in labels:
            if (subject := self._index_by_id.get(label)) is None:
                subject = next(self._find_fallback_matches(label), _AMBIGUOUS)
            if subject == _AMBIGUOUS:
                self.unresolved_counts[label] += 1
            else:
                subjects.append(subject)
        return list(dict.fromkeys(subjects))

    def _find_fallback_matches(self, label: str) -> Iterator[int]:
        """Return an iterator over the subjects that inexact forms of `label` name, best first."""
        self._fallback_indexes = self._fallback_indexes or self._build_fallback_indexes()
        preferred, synonyms, id_suffixes = self._fallback_indexes
        bare, parts = label.strip("<>"), _QUALIFIER_SEPARATOR.split(label)
        authority = label.split("::")[1:2]
        lookups = [
            *((self._index_by_id, id) for id in (bare, *authority)),
            (preferred, _normalise_label(label)),
            (synonyms, _normalise_label(label)),
            (id_suffixes, _extract_id_suffix(bare) if " " not in bare else ""),
            (preferred, _normalise_label(parts[0])),
            (synonyms, _normalise_label(parts[0])),
        ]
        return (index[key] for index, key in lookups if key and key in index)

    def _build_fallback_indexes(self) -> list[dict[str, int]]:
        """Return maps to subjects from preferred labels, from synonyms and from id suffixes."""
        indexes: list[dict[str, int]] = [{}, {}, {}]
        for subject, concept in enumerate(self._concepts):
            keys = (
                map(_normalise_label, concept.preferred.values()),
                map(_normalise_label, chain.from_iterable(concept.synonyms.values())),
                [_extract_id_suffix(concept.id)],
            )
            for index, index_keys in zip(indexes, keys, strict=True):
                for key in index_keys:
                    index[key] = subject if index.get(key, subject) == subject else _AMBIGUOUS
        return indexes


def _normalise_label(label: str) -> str:
    """Return `label` case-folded, with normalised spaces and no outer asterisks or full stops."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split()).strip("*.")


def _extract_id_suffix(id: str) -> str:
    """Return the last segment of `id` if it has a digit, or else an empty string.

    A URI, a prefixed id and MARC's "(DE-588)4134704-3" share this segment.
    """
    return (
        match[0] if (match := _ID_SUFFIX.search(id[-100:])) and re.search(r"\d", match[0]) else ""
    )
