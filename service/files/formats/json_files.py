"""JSON Lines, or one JSON value that contains the records, as OpenAlex and Crossref return."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from keyphrase.model.errors import InputError, KeyphraseError
from keyphrase.service.files.entries import Entry, make_input_error
from keyphrase.service.files.readers.columns import Columns
from keyphrase.service.files.readers.source import BOM, Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions
from keyphrase.service.payloads import build_error_payload, parse_json, serialize_json

_SIGNATURE = re.compile(r'\s*+(?:(?:\[\s*+)?\{\s*["}]|\[\s*\]\s*\Z)')
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_RECORD_LIST_KEYS = ("results", "items", "documents", "records", "papers", "data")


def matches_format(source: Source) -> bool:
    """Return True if `source` has a JSON suffix, or starts with an object or array of objects."""
    return source.suffix in (*_JSON_LINES_SUFFIXES, ".json") or bool(
        _SIGNATURE.match(source.head_text)
    )


def read(source: Source) -> Iterator[Entry]:
    """Yield an entry per JSON object in `source`. An invalid line yields an error entry."""
    columns = source.options.columns
    if _is_json_lines(source):
        for number, line in enumerate(source.iter_lines(), start=1):
            if line := line.lstrip(BOM).strip():
                try:
                    value = parse_json(line, nan_is_null=True)
                except InputError as error:
                    yield Entry(source, {}, number, error=error, text=line)
                    continue
                for record in _extract_api_records(value) or (value,):
                    yield _make_entry(source, record, number, "line", line)
        return
    try:
        value = parse_json(source.read_text().strip(), nan_is_null=True)
    except InputError as error:
        raise KeyphraseError(f"{source.name}: {error}") from error
    records = _extract_records(value, columns)
    source.is_blank = not records
    for number, record in enumerate(records, start=1):
        yield _make_entry(source, record, number, "record", "")


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write `results` to `output_file` as JSON Lines or a JSON array, per `options.format`."""
    if options.format == "jsonl":
        output_file.writelines(
            _serialise_result(record_result) + b"\n" for record_result in results
        )
    else:
        output_file.write(b"[")
        output_file.writelines(
            b",\n"[not index :] + _serialise_result(record_result)
            for index, record_result in enumerate(results)
        )
        output_file.write(b"\n]\n")


def _serialise_result(record_result: RecordResult) -> bytes:
    """Return the JSON object for `record_result`: its id, its title, and its result or error."""
    record, result = record_result
    paper = {"id": record.id, "title": record.paper.title}
    if isinstance(result, InputError):
        return serialize_json(paper | build_error_payload(result.code, str(result)))
    return serialize_json(paper | vars(result))


def _is_json_lines(source: Source) -> bool:
    """Return True if `source` is JSON Lines, judging by its suffix and its first line."""
    is_declared = source.suffix in _JSON_LINES_SUFFIXES or source.options.format == "jsonl"
    first_line, _, rest = source.head_text.lstrip().partition(
        "\r" if source.newline == "\r" else "\n"
    )
    first_line, next_character = first_line.strip(), rest.lstrip()[:1]
    if first_line.startswith("[") or first_line == "{":
        return is_declared and first_line.endswith("]") and bool(next_character)
    return (
        is_declared
        or next_character == "{"
        or (first_line.endswith("}") and next_character not in ",}]")
    )


def _extract_records(value: Any, columns: Columns) -> list[Any]:
    """Return the records in the JSON `value`: an array, an API page, a wrapper or one record."""
    if isinstance(value, list):
        return [record for item in value for record in _extract_api_records(item) or (item,)]
    if page := _extract_api_records(value):
        return page
    if isinstance(value, dict) and not columns.score_header(value)[0]:
        wrapper = value["message"] if isinstance(value.get("message"), dict) else value
        named_lists = [
            wrapper[name] for name in _RECORD_LIST_KEYS if isinstance(wrapper.get(name), list)
        ]
        object_lists = [
            item
            for item in wrapper.values()
            if isinstance(item, list) and item and isinstance(item[0], dict)
        ]
        # A wrapper such as {"documents": [...]} may itself have a "description" field.
        if (
            len(
                candidates := named_lists
                or ([] if columns.count_text_roles(value) else object_lists)
            )
            == 1
        ):
            return list(candidates[0])
    return [value]


def _extract_api_records(value: Any) -> list[Any] | None:
    """Return the records in `value` if it is an OpenAlex or Crossref API response, else None."""
    if not isinstance(value, dict):
        return None
    if "message-type" in value and isinstance(message := value.get("message"), dict):
        records = message.get("items", [message])
    else:
        records = value.get("results") if "meta" in value and "title" not in value else None
    return records if isinstance(records, list) else None


def _make_entry(source: Source, value: Any, number: int, unit: str, text: str) -> Entry:
    """Return the entry for the JSON `value`, with an error unless `value` is an object."""
    if isinstance(value, dict):
        return Entry(source, value, number, unit, text=text)
    error = make_input_error("expected a JSON object with a title or an abstract")
    return Entry(source, {}, number, unit, error, text=text)
