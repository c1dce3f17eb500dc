"""Build a new table from records of any format: all their fields, and the result columns."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from keyphrase.model.delimited import split_raw_cells
from keyphrase.service.files import limits
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.formats.tables import added_columns
from keyphrase.service.files.formats.tables.header import Layout
from keyphrase.service.files.readers.columns import strip_duplicate_marker
from keyphrase.service.files.spool import spool_items
from keyphrase.service.files.writers.results import RecordResult, WriteOptions
from keyphrase.service.payloads import serialize_json

NamedCells = dict[str, Any]


@contextmanager
def build_table(
    results: Iterable[RecordResult],
    options: WriteOptions,
    transform_row: Callable[[NamedCells, Entry], NamedCells] = lambda row, _: row,
) -> Iterator[tuple[Iterator[Sequence[Any]], set[str]]]:
    """Yield the rows of a table of `results` under `options`, and the set of input delimiters.

    `transform_row` is applied to every data row. Rows are spooled to disk, because the last may add
    a column.
    """
    names: dict[str, None] = {}
    notes: dict[tuple[str, str], list[Sequence[Any]]] = {}
    delimiters = set()

    def scan_rows() -> Iterator[NamedCells]:
        for record_result, changes in added_columns.compute_changed_cells(
            results, options, lambda phrases, _: phrases
        ):
            entry = record_result.record.entry
            header = entry.layout.header if isinstance(entry.layout, Layout) else None
            notes[entry.source.name, header.sheet if header else ""] = (
                header.preamble_rows if header else []
            )
            delimiters.add(header.delimiter if header else "")
            row = _get_input_cells(entry)
            row |= dict.fromkeys(added_columns.list_missing_columns(row, options), "") | changes
            names.update(dict.fromkeys(row := transform_row(row, entry)))
            if len(names) > limits.MAX_COLUMNS:
                raise limits.make_limit_error(
                    entry.location, "the table", limits.MAX_COLUMNS, "columns"
                )
            yield row

    with spool_items(scan_rows()) as replayed_rows:
        # Excel's "sep=" line declares the delimiter, and is not copied as a note.
        preamble_rows = [
            row for rows in notes.values() for row in rows if not str(row[0]).startswith("sep=")
        ]
        leading_rows = [[*map(_convert_to_cell, row)] for row in preamble_rows] + [
            [*map(strip_duplicate_marker, names)]
        ] * bool(names)
        yield (
            chain(leading_rows, ([row.get(name, "") for name in names] for row in replayed_rows)),
            delimiters,
        )


def _get_input_cells(entry: Entry) -> NamedCells:
    """Return the fields of `entry` as cells, plus its raw text if it could not be parsed."""
    cells = {name: _convert_to_cell(value) for name, value in entry.fields.items()}
    if isinstance(entry.layout, Layout) and entry.text:  # reading drops a cell's leading spaces
        raw_cells, _ = split_raw_cells(
            entry.text, entry.layout.header.delimiter, entry.layout.quotes
        )
        cells |= {
            name: raw_cell
            for name, raw_cell in zip(cells, raw_cells, strict=False)
            if raw_cell.lstrip(" ") == cells[name]
        }
    elif entry.error and entry.text:
        cells["unread record"] = entry.text
    return cells


def format_duration(cell: Any) -> Any:
    """Return a timedelta `cell` as h:mm:ss, and any other value unchanged.

    Python formats 36 hours as "1 day, 12:00:00", which spreadsheets cannot parse.
    """
    if not isinstance(cell, datetime.timedelta):
        return cell
    minutes, seconds = divmod(abs(cell.total_seconds()), 60)
    return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:02g}"


def _convert_to_cell(value: Any) -> Any:
    """Return `value` as a type that a spreadsheet cell can store; nested values become JSON."""
    if isinstance(value, str | float | datetime.date | datetime.time | datetime.timedelta):
        return value
    if isinstance(value, int):
        return value if abs(value) < 10**15 else str(value)  # Excel keeps 15 digits
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(value)
    return "" if value is None else serialize_json(value).decode()
