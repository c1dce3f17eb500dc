"""Detect absent phrases that conflict with an entity in the text: "Italy" for one on Australia."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from keyphrase.model.selection import taxonomies

_TAXONOMY_NAMES = "LOCATIONS SPECIES SEXES AGES ORGANS".split()
Lineage = frozenset[str]  # an entity and its ancestors in a taxonomy


def has_entity_conflict(phrase: Sequence[str], text: str) -> bool:
    """Return True if `phrase` names an entity that `text` does not support.

    That is so when `text` (space-separated stems) names entities of the same taxonomy, and the
    phrase's is none of them or their ancestors. A location also conflicts when `text` names none,
    because nothing else is evidence for it.
    """
    if _load_taxonomy_words().isdisjoint(phrase):
        return False
    for taxonomy_name, lineages in _load_lineages().items():
        if phrase_entities := [*_find_entities(phrase, lineages)]:
            text_entities = [*_find_entities(text.split(), lineages)]
            is_supported = (
                any(entity <= text_entity for text_entity in text_entities)
                for entity in phrase_entities
            )
            if (text_entities or taxonomy_name == "LOCATIONS") and not all(is_supported):
                return True
    return False


def is_taxonomy_word(stem: str) -> bool:
    """Return True if `stem` is a word of any name in the taxonomies."""
    return stem in _load_taxonomy_words()


def _find_entities(stems: Sequence[str], lineages: dict[str, Lineage]) -> Iterator[Lineage]:
    """Yield the lineage of each name in `stems` that is a key of `lineages`.

    A two-word name such as "South Sudan" takes precedence over its single words.
    """
    is_consumed = False
    for stem, next_stem in pairwise([*stems, ""]):
        bigram_lineage = (
            lineages.get(f"{stem}_{next_stem}") if stem in _load_taxonomy_words() else None
        )
        if lineage := bigram_lineage or (None if is_consumed else lineages.get(stem)):
            yield lineage
        is_consumed = bool(bigram_lineage)


@cache
def _load_lineages() -> dict[str, dict[str, Lineage]]:
    """Return the lineage of each entity name, by taxonomy name."""
    return {name: _parse_taxonomy(getattr(taxonomies, name)) for name in _TAXONOMY_NAMES}


@cache
def _load_taxonomy_words() -> frozenset[str]:
    """Return every word of every name in the taxonomies."""
    return frozenset(
        word for names in _load_lineages().values() for name in names for word in name.split("_")
    )


def _parse_taxonomy(taxonomy: str) -> dict[str, Lineage]:
    """Return the lineage of each name in `taxonomy`, whose format `taxonomies.py` describes."""
    lineages: dict[str, Lineage] = {}
    for line in taxonomy.strip().splitlines():
        group, *members = (part.split() for part in line.replace(":", ",").split(","))
        ancestors = lineages.get(group[0], frozenset(group[:1]))
        lineages |= dict.fromkeys(group, ancestors)
        for names in members:
            lineages |= dict.fromkeys(names, ancestors | {names[0]})
    return lineages
