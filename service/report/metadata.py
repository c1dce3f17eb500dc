"""Extract a record's year, DOI and keywords from whichever fields contain them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from keyphrase.model.errors import InputError
from keyphrase.service.files.entries import Record
from keyphrase.service.files.keywords import split_keywords
from keyphrase.service.files.readers.columns import Columns, Role, get_base_name
from keyphrase.service.files.readers.fields import get_display_value
from keyphrase.service.files.readers.labels import get_label_cells

_YEAR = re.compile(r"(?<!\d)(1[5-9]\d\d|20\d\d)(?:(?:0\d|1[0-2])[0-3]\d)?(?!\d)")
_DOI = re.compile(r"\b10\.\d{4,9}/\S+")
# Fields that also contain other data, which the patterns skip.
_FALLBACK_FIELDS = {
    "year": "publicationdate dateofpublication pubdate published coverdate da ea dctermsissued "
    "dcdate dctermsdate source".split(),
    "doi": ["lid", "aid"],
}
_PROVENANCE = re.compile(r"Keywords added by \S+: (.*)", re.DOTALL)


class Metadata(NamedTuple):
    """The fields of a record, other than its text, that a report uses."""

    year: int | None
    doi: str
    keyword_cells: list[Any]
    generated_keywords: frozenset[str]  # the keywords that an earlier run added to the record


def extract_metadata(record: Record) -> Metadata:
    """Return the year, DOI and keyword cells of `record`."""
    fields = record.entry.fields
    names = tuple(fields)
    year = _find_first_match(_YEAR, (fields[name] for name in _find_fields("year", names)))
    doi = _find_first_match(_DOI, (fields[name] for name in _find_fields("doi", names)))
    note = _find_first_match(_PROVENANCE, (fields[name] for name in _find_note_fields(names)))
    return Metadata(
        int(year[1]) if year else None,
        doi[0].rstrip(".,;").lower() if doi else "",
        list(get_label_cells(record).values()),
        frozenset(note[1].split("; ") if note else ()),
    )


def parse_keyword_cells(cells: Iterable[Any], separator: str) -> list[str]:
    """Return the keywords in `cells`, split at `separator`. Invalid cells are skipped."""
    keywords: list[str] = []
    for cell in cells:
        with suppress(InputError):  # such as a number, which names no topic
            keywords += split_keywords(cell, separator)
    return keywords


@lru_cache(maxsize=256)
def _find_fields(role: Role, names: tuple[str, ...]) -> list[str]:
    """Return those of the field `names` that may contain `role`, in order of preference."""
    standard_fields = [name for group in Columns().find_fields(role, names) for name in group]
    return standard_fields + [
        name
        for fallback in _FALLBACK_FIELDS[role]
        for name in names
        if get_base_name(name) == fallback
    ]


@lru_cache(maxsize=256)
def _find_note_fields(names: tuple[str, ...]) -> list[str]:
    """Return those of the field `names` that contain notes."""
    return [name for name in names if get_base_name(name) in ("n1", "gn", "no", "z", "notes")]


def _find_first_match(pattern: re.Pattern[str], values: Iterable[Any]) -> re.Match[str] | None:
    """Return the first match of `pattern` in `values`, or None."""
    return next(
        filter(None, (pattern.search(str(get_display_value(value))) for value in values)), None
    )
