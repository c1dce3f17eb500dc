"""Interpret and build MARC fields, for both the binary and the XML form."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.service.files.writers.results import (
    RecordResult,
    WriteOptions,
    format_provenance,
    get_subject_ids,
)

_UNCONTROLLED_TERM, _PROVENANCE = "653", "883"
_TOPICAL_TERM = "650"


class Field(NamedTuple):
    """A MARC control field or data field."""

    tag: str
    subfields: list[tuple[str, str]]  # a control field's value has an empty code
    indicators: str = "  "


def map_marc_fields(fields: Iterable[Field]) -> dict[str, Any]:
    """Return the values of `fields` by standard name, and of subject fields (6xx) by tag."""
    by_tag: dict[str, list[Field]] = {}
    for field in fields:
        by_tag.setdefault(field.tag, []).append(field)

    def get_values(tag: str, *codes: str) -> list[str]:
        subfields = (pair for field in by_tag.get(tag, ()) for pair in field.subfields)
        return [value.strip() for code, value in subfields if code in codes and value.strip()]

    def get_terms(tag: str) -> list[str]:
        return [re.sub(r"(?<=[^\WA-Z]{2})\.$|,$", "", value) for value in get_values(tag, "a")]

    year_match = re.search(r"\d{4}", " ".join(get_values("264", "c") + get_values("260", "c")))
    standard_fields = {
        "Id": " ".join(get_values("001", "")),
        "Title": " ".join(get_values("245", *"abnp")).rstrip(" /:;=,"),
        "Abstract": "\n\n".join(get_values("520", *"ab")),
        "Keywords": get_terms(_UNCONTROLLED_TERM) or get_terms(_TOPICAL_TERM),
        "Authors": get_terms("100") + get_terms("700"),
        "Year": year_match and year_match[0],
        "Journal": " ".join(get_values("773", "t")),
    }
    subjects = {tag: get_terms(tag) for tag in by_tag if tag.startswith("6")}
    return {name: value for name, value in (standard_fields | subjects).items() if value}


def select_marc_keywords(record_result: RecordResult, options: WriteOptions) -> list[str]:
    """Return the keywords of `record_result` that the fields selected by `options` lack."""
    tags = (
        [_get_target_tag(options)]
        if options.into or options.subjects
        else [_UNCONTROLLED_TERM, _TOPICAL_TERM]
    )
    existing = [term for tag in tags for term in record_result.record.entry.fields.get(tag, ())]
    return options.select_new_keywords(record_result.result, existing)


def build_keyword_fields(
    record_result: RecordResult, keywords: list[str], options: WriteOptions
) -> list[Field]:
    """Return a field for every one of `keywords`, then a provenance field (883).

    `options` selects the tag, and `record_result` supplies the model name and the subject ids.
    """
    tag = _get_target_tag(options)
    note = Field(_PROVENANCE, [("a", format_provenance(record_result.result, keywords))], "0 ")
    # A subject heading's second indicator is 7 if $2 names its thesaurus, and 4 otherwise.
    is_heading = tag <= "651" or tag == "655"
    if not options.subjects:
        return [
            *(Field(tag, [("a", keyword)], " 4" if is_heading else "  ") for keyword in keywords),
            note,
        ]
    ids, fields = get_subject_ids(record_result.result), []
    for label in keywords:
        id_subfields = [("0", ids[label])] if label in ids else []
        source_subfields = [("2", options.subjects)] if tag != _UNCONTROLLED_TERM else []
        fields.append(
            Field(
                tag, [("a", label), *source_subfields, *id_subfields], " 7" if is_heading else "  "
            )
        )
    return [*fields, note]


def _get_target_tag(options: WriteOptions) -> str:
    """Return the tag that receives keywords under `options`. Raise unless it is 6xx."""
    default_tag = _TOPICAL_TERM if options.subjects else _UNCONTROLLED_TERM
    if not re.fullmatch("6[0-9][0-9]", tag := options.into or default_tag):
        raise KeyphraseError(
            t"{Option('into', tag)} cannot name a subject field; expected a tag such as 653"
        )
    return tag
