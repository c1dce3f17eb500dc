"""Read and write RIS. RIS input is written back, and any other format is converted."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from keyphrase.model.errors import InputError
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.formats.tagged.dialect import Dialect
from keyphrase.service.files.formats.tagged.grouping import Tags
from keyphrase.service.files.keywords import pair_with_separator, split_keywords
from keyphrase.service.files.readers.fields import FieldMap, get_display_value
from keyphrase.service.files.readers.labels import get_default_label_separator, get_label_cells
from keyphrase.service.files.writers.results import (
    RecordResult,
    WriteOptions,
    format_provenance,
    group_by_source,
)
from keyphrase.service.files.writers.text_output import TextOutput

# Editors and web pages alter the spaces and the dash. With one space, "UK - " may be prose.
_TAG = r"(?=(?:T[YI1]|AB|N2|KW|ER) -|..[ \xa0]{2})([A-Z][A-Z0-9])[ \xa0]{1,2}[-–]"
_RIS = Dialect(
    signature=rf"(?:.*\n){{0,10}}?(?:{_TAG}.*\n(?:.*\n){{0,300}}?)?(?=TY){_TAG}",
    tags=Tags(re.compile(_TAG), "TY", "ER", title_tags=("TI", "T1")),
    template="{}  - {}",
    keyword_tag="KW",
    note_tag="N1",
    prose_tags=("TI", "T1", "BT", "AB", "N2"),
    list_tags=("KW",),
)
_JATS = re.compile(r"<jats:title>Abstract</jats:title>|</?jats:(?:p|sec|title)\b[^<>]*>")
_INLINE_JATS = re.compile(r"</?jats:[^<>]*>")
_AUTHOR_SEPARATOR = re.compile(r";|\|+")
matches_format, read = _RIS.matches_format, _RIS.read


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write `results` to `output_file` as RIS, adding keywords according to `options`."""
    output = TextOutput(output_file, "ris")
    for first_record, file_results in group_by_source(results):
        source = first_record.entry.source
        output.begin_entry(first_record.entry, allow_conversion=True)
        if source.format == "ris":
            for record_result in file_results:
                entry = record_result.record.entry
                output.write(
                    entry.before
                    + _RIS.insert_keywords(record_result, output, options)
                    + entry.after
                )
            continue
        for record_result, separator in pair_with_separator(
            file_results,
            lambda record_result: get_label_cells(record_result.record).values(),
            source,
            get_default_label_separator(first_record),
        ):
            values = (
                (tag, _collapse_whitespace(value))
                for tag, value in _convert_to_ris(record_result, separator, options)
            )
            lines = (_RIS.template.format(tag, value) for tag, value in values if value)
            output.write("\n".join([*lines, "ER  - \n\n"]))


def _convert_to_ris(
    record_result: RecordResult, separator: str, options: WriteOptions
) -> Iterator[tuple[str, Any]]:
    """Yield the RIS (tag, value) pairs for `record_result`, whose keywords use `separator`."""
    (record, result), entry = record_result, record_result.record.entry
    fields = FieldMap(entry.fields, entry.source.options.columns)
    journal, year = (
        fields.get_value(entry, "journal"),
        get_display_value(fields.get_value(entry, "year")),
    )
    yield "TY", "JOUR" if journal else "GEN"
    yield "ID", record.id
    yield "TI", record.paper.title
    yield from (
        ("AU", author) for author in _split_authors(entry, fields.get_value(entry, "authors"))
    )
    yield "PY", match[0] if (match := re.search(r"\d{4}", str(year))) else None
    yield "T2", journal[0] if journal and isinstance(journal, list) else journal
    yield "DO", fields.get_value(entry, "doi")
    yield "AB", _INLINE_JATS.sub("", _JATS.sub(" ", record.paper.abstract))
    existing_keywords = [
        keyword
        for cell in get_label_cells(record).values()
        for keyword in _parse_keywords(cell, separator)
    ]
    yield from (("KW", keyword) for keyword in existing_keywords)
    if added_keywords := options.select_new_keywords(result, existing_keywords):
        yield from ((_RIS.get_target_tag(options), keyword) for keyword in added_keywords)
        yield "N1", format_provenance(result, added_keywords)
    if isinstance(result, InputError):
        yield "N1", f"No keywords were added: {result}"
        if record.error:  # the fields may be misparsed, so all the input is preserved
            yield (
                "N1",
                entry.text or "; ".join(f"{name}: {value}" for name, value in entry.fields.items()),
            )


def _parse_keywords(cell: Any, separator: str) -> tuple[str, ...]:
    """Return `cell` split at `separator`, or as one keyword if it is not text."""
    try:
        return split_keywords(cell, separator)
    except InputError:  # `cell` is not text: a number, for example
        return (str(cell),)


def _split_authors(entry: Entry, value: Any) -> list[Any]:
    """Return the author names in `value`, split by the convention of the format of `entry`."""
    if isinstance(value, str):
        return re.split(r"\sand\s" if entry.source.format == "bib" else _AUTHOR_SEPARATOR, value)
    return [*map(get_display_value, value)] if isinstance(value, list) else [value]


def _collapse_whitespace(value: Any) -> str:
    """Return `value` on one line, since a line break could start a tag or end the record."""
    return "" if value is None else " ".join(str(value).split())
