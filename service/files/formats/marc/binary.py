"""MARC 21 in its binary form, ISO 2709. `Entry.text` is the record's bytes as Latin-1."""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

from keyphrase.service.files import limits
from keyphrase.service.files.entries import Entry, make_input_error
from keyphrase.service.files.formats.marc.fields import (
    Field,
    build_keyword_fields,
    map_marc_fields,
    select_marc_keywords,
)
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions
from keyphrase.service.files.writers.text_output import check_input_format, filter_encodable

if TYPE_CHECKING:
    import pymarc

_LEADER = re.compile(rb"\s*\d{5}[a-z ][ -~]{6}\d{5}[ -~]{7}(?:\w{3}\d{9})+\x1e")
_RECORD_TERMINATOR = b"\x1d"
_MAX_RECORD_BYTES, _MAX_FIELD_BYTES = 99_999, 9_999
logging.getLogger("pymarc").setLevel(logging.ERROR)  # its warnings quote the record


def matches_format(source: Source) -> bool:
    """Return True if `source` starts with a MARC leader and directory."""
    return bool(_LEADER.match(source.head))


def read(source: Source) -> Iterator[Entry]:
    """Yield the records of `source`, split at terminators so a wrong length affects only one."""
    if not matches_format(source):
        return
    source.encoding, pending, number = "latin-1", b"", 0
    for chunk in source.iter_byte_chunks():
        *records, pending = (pending + chunk).split(_RECORD_TERMINATOR)
        for data in records:
            yield _parse_entry(source, data + _RECORD_TERMINATOR, number := number + 1)
        if len(pending) > limits.MAX_RECORD_CHARACTERS:
            raise limits.make_record_length_error(f"{source.name}, record {number + 1}")
    if pending.strip(b" \r\n\x1a\0"):
        yield _parse_entry(source, pending, number + 1)
    else:
        source.tail = pending.decode("latin-1")


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write the records of `results` to `output_file`, adding fields according to `options`."""
    for record_result in results:
        check_input_format(entry := record_result.record.entry, "marc")
        data = entry.text.encode("latin-1")
        # pymarc cannot write MARC-8, so only its ASCII subset is used.
        encoding = "utf-8" if _is_unicode(data) else "ascii"
        if added_keywords := filter_encodable(
            select_marc_keywords(record_result, options), encoding, entry
        ):
            data = _insert_fields(
                entry, build_keyword_fields(record_result, added_keywords, options)
            )
        output_file.write(entry.before.encode("latin-1") + data + entry.after.encode("latin-1"))


def _parse_entry(source: Source, data: bytes, number: int) -> Entry:
    """Return the entry for `data`, record `number` of `source`, with an error if it is invalid."""
    text = (record_bytes := data.lstrip()).decode("latin-1")
    entry = Entry(source, {}, number, "record", text=text)
    entry.before = data[: len(data) - len(record_bytes)].decode("latin-1")
    # Decoding MARC-8 is slow, and unnecessary for plain ASCII.
    is_utf8 = _is_unicode(record_bytes) or (record_bytes.isascii() and b"\x1b" not in record_bytes)
    try:
        if int(record_bytes[:5]) != len(record_bytes) or not record_bytes.endswith(
            _RECORD_TERMINATOR
        ):
            raise ValueError("the length in its leader does not match its terminator")
        if re.search(rb"\x1f[\x80-\xff]", record_bytes):
            raise ValueError("a subfield's code is not ASCII")
        fields = _parse_record(
            record_bytes, force_utf8=is_utf8, utf8_handling="surrogateescape"
        ).fields
    except Exception as error:  # pymarc raises many exception types on corrupt input
        entry.error = make_input_error(f"this record is not valid MARC 21: {error}")
        return entry
    entry.fields = map_marc_fields(
        Field(field.tag, [("", field.data or "")] if field.control_field else [*field.subfields])
        for field in fields
    )
    return entry


def _insert_fields(entry: Entry, fields: list[Field]) -> bytes:
    """Return the bytes of `entry` with `fields` inserted in tag order.

    If the record is malformed or would be too large, warn and return it unchanged.
    """
    from pymarc import Indicators, RawField, Subfield

    data = entry.text.encode("latin-1")
    record = _parse_record(data, to_unicode=False)
    is_lossless = len(record.as_marc()) == len(data)  # pymarc drops malformed fields
    for tag, subfields, indicators in fields:
        values = [Subfield(code, value.encode()) for code, value in subfields]  # type: ignore[arg-type]
        record.add_ordered_field(RawField(tag, Indicators(*indicators), values))
    max_value_bytes = max(len(value.encode()) for field in fields for _, value in field.subfields)
    serialised: bytes = record.as_marc()
    if (
        is_lossless
        and len(serialised) <= _MAX_RECORD_BYTES
        and max_value_bytes < _MAX_FIELD_BYTES - 5
    ):
        return serialised
    reason = "they would exceed MARC's size limits" if is_lossless else "a field is malformed"
    entry.source.options.notify(f"{entry.location}: no keywords are added because {reason}")
    return data


def _parse_record(data: bytes, **options: Any) -> pymarc.Record:
    """Return `data` parsed by `pymarc.Record`, which receives `options`."""
    import pymarc

    return pymarc.Record(data, hide_utf8_warnings=True, **options)


def _is_unicode(data: bytes) -> bool:
    """Return True if the record `data` declares UTF-8, or is valid non-ASCII UTF-8.

    Many catalogues write UTF-8 but declare MARC-8.
    """
    return data[9:10] == b"a" or (
        not data.isascii() and "\ufffd" not in data.decode(errors="replace")
    )
