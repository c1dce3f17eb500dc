"""Read files as records or labelled papers, with the checks that apply to every format."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from keyphrase.model.encoding import open_bytes
from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.model.schema import Paper
from keyphrase.service.files.entries import Entry, Record, make_input_error
from keyphrase.service.files.formats.registry import FORMATS, detect_format
from keyphrase.service.files.readers.columns import TEXT_ROLES, Role
from keyphrase.service.files.readers.fields import FieldMap, format_field_names
from keyphrase.service.files.readers.source import ReadOptions, Source

_DEFAULT_OPTIONS = ReadOptions()
_MOJIBAKE = re.compile("[Â-ô][^\0-\x7fÀ-ÿ]")
_MAX_REPORTED_NAMES = 100


def list_input_files(path: Path) -> list[Path]:
    """Return the non-hidden files under `path`, recursively and sorted, or `[path]` for a file."""
    if not path.is_dir():
        return [path]
    files = (child for child in path.rglob("*") if child.is_file())
    return sorted(
        file
        for file in files
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def read_records(
    paths: Iterable[Path], options: ReadOptions = _DEFAULT_OPTIONS
) -> Iterator[Record]:
    """Yield the records of the files and directories in `paths`, read with `options`.

    An unreadable file raises `KeyphraseError` if it is in `paths`, and yields one error record if
    it is inside a directory.
    """
    inputs = [(path, list_input_files(path)) for path in paths]
    is_only_input = sum(len(files) for _, files in inputs) == 1
    for path, files in inputs:
        if not files:
            raise KeyphraseError(f"{path} contains no files")
        for file in files:
            name = "standard input" if str(file) == "-" else str(file)
            try:
                with open_bytes(file) as stream:
                    yield from read_source(Source(name, stream, options, is_only_input))
            except KeyphraseError as error:
                if file == path:
                    raise
                entry = _make_detached_entry(name, {"id": file.as_posix()}, options)
                yield Record(entry, file.as_posix(), error=make_input_error(t"{error}"))


def read_source(source: Source) -> Iterator[Record]:
    """Detect the format of the open file `source`, and yield its records."""
    if source.is_blank:
        source.notify("the file is empty, so it contains no record")
        return
    format = detect_format(source)
    source.format = format.name
    names_seen: dict[str, None] = {}
    roles_seen: set[Role] = set()

    @lru_cache(maxsize=64)
    def get_field_map(names: tuple[str, ...]) -> FieldMap:
        field_map = FieldMap(names, source.options.columns, format.has_columns)
        if format.has_columns:
            field_map.check_column_names(source.name)
        if len(names_seen) < _MAX_REPORTED_NAMES:
            names_seen.update(dict.fromkeys(names))
        roles_seen.update(role for role in TEXT_ROLES if field_map.groups[role])
        return field_map

    # A record is yielded one step late, so the last gets the trailing text.
    has_only_errors, previous_record = True, None
    try:
        for entry in format.module.read(source):
            if source.encoding == "cp1252":
                entry.fields = {
                    name: _repair_mojibake(value) for name, value in entry.fields.items()
                }
            if previous_record:
                yield previous_record
            has_only_errors = has_only_errors and entry.error is not None
            previous_record = get_field_map(tuple(entry.fields)).build_record(entry)
    except KeyphraseError:
        yield from [previous_record] if previous_record else []
        raise
    finally:
        source.release_buffers()
    if previous_record:
        previous_record.entry.after = source.tail
        yield previous_record
    elif source.is_blank:
        source.notify("the file contains no record")
    else:
        raise KeyphraseError(f"{source.name} contains no record of {format.title}")
    if not has_only_errors and (
        missing_roles := [role for role in TEXT_ROLES if role not in roles_seen]
    ):
        source.notify(
            t"no record has a field for the {' or the '.join(missing_roles)}; "
            t"select one with {Option(f'{missing_roles[0]}_column')}. "
            t"The fields are {format_field_names(names_seen)}"
        )


def read_labelled_papers(
    paths: Iterable[Path], options: ReadOptions = _DEFAULT_OPTIONS
) -> Iterator[Paper]:
    """Yield the papers in `paths`, read with `options`, with any existing labels as keyphrases.

    The first invalid record raises `KeyphraseError`.
    """
    # `generate` never needs this module.
    from keyphrase.service.files.readers.labels import attach_labels

    for source, records in groupby(
        read_records(paths, options), lambda record: record.entry.source
    ):
        yield from attach_labels(records, source, FORMATS[source.format].separator)


def make_inline_record(title: str, abstract: str) -> Record:
    """Return a record for a `title` and an `abstract` that were passed on the command line."""
    fields = {"title": title, "abstract": abstract}
    entry = _make_detached_entry("the command line", fields, _DEFAULT_OPTIONS)
    return Record(entry, paper=Paper(title, abstract))


def _make_detached_entry(name: str, fields: dict[str, Any], options: ReadOptions) -> Entry:
    """Return an entry with `fields`, whose source is an empty placeholder called `name`."""
    return Entry(
        Source(name, io.BytesIO(), replace(options, encoding="utf-8"), is_only_input=False), fields
    )


def _repair_mojibake(value: Any) -> Any:
    """Return `value`, a string or list, with UTF-8 that was decoded as Windows-1252 repaired.

    One invalid byte is enough for a UTF-8 file to be detected as Windows-1252.
    """
    if isinstance(value, str) and _MOJIBAKE.search(value):
        from ftfy import fix_encoding  # slow to import

        return fix_encoding(value)
    if isinstance(value, list):
        return [_repair_mojibake(item) if isinstance(item, str) else item for item in value]
    return value
