"""Read and write CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

from keyphrase.model.delimited import (
    DELIMITERS,
    HEADER_SEARCH_ROWS,
    Quoting,
    Row,
    is_quoted,
    parse_rows,
    split_raw_cells,
    unquote_cell,
)
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.formats.tables import added_columns
from keyphrase.service.files.formats.tables.header import (
    Header,
    find_header_row,
    parse_entries,
)
from keyphrase.service.files.formats.tables.new_table import build_table, format_duration
from keyphrase.service.files.readers.source import BOM, Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions, peek_first
from keyphrase.service.files.writers.text_output import TextOutput, encode_text

_Changes = dict[int, tuple[str, str]]  # the old and new value, by column index
_SAMPLE_LENGTH = 200_000
_FORMULA = re.compile(r"\s*+[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[\d.,]*+(?:(?<=\d)[eE][+-]?\d+)?%?")


def matches_format(source: Source) -> bool:
    """Return True if `source` has a header row that names a title or abstract column.

    Prose may also list the word "title", but its other lines have different cell counts.
    """
    delimiter, header, rows = _detect_delimiter(source)
    if header is None or source.suffix in (".csv", ".tsv"):
        return header is not None
    widths = [len(row.cells) for row in rows if row.number > header.number]
    text_role_count, _ = source.options.columns.score_header(header.cells)
    is_prose = delimiter != "\t" and f"{delimiter} " in header.text
    matching_row_count = widths.count(len(header.cells))
    if is_prose:
        return text_role_count == 2 and 2 * matching_row_count > len(widths)
    return len(header.cells) > 1 and (
        text_role_count == 2 or header is rows[0] or 2 * matching_row_count > len(widths)
    )


def read(source: Source) -> Iterator[Entry]:
    """Return an iterator over the rows of `source` as entries, and set its format to csv or tsv."""
    delimiter = _detect_delimiter(source)[0]
    source.format = "tsv" if delimiter == "\t" else "csv"
    rows = parse_rows(source.iter_lines(), delimiter, _detect_quoting(source), source.name)
    return parse_entries(source, rows, delimiter)


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write `results` to `output_file` as CSV or TSV, according to `options`.

    A single input in that format keeps its original text. Any other input produces a new table.
    """
    first, results = peek_first(results)
    if first and _can_write_back(source := first.record.entry.source, options):
        _write_patched_rows(results, TextOutput(output_file, source.format), options)
        return
    with build_table(results, options) as (rows, delimiters):
        # Excel needs a byte-order mark to read UTF-8, and semicolons in many locales.
        delimiter = "\t" if options.format == "tsv" else ";" if delimiters == {";"} else ","
        output_file.write(BOM.encode())
        for row in rows:
            csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(
                map(escape_formula, map(format_duration, row))
            )
            output_file.write(encode_text(line.getvalue()))


def _can_write_back(source: Source, options: WriteOptions) -> bool:
    """Return True if `source` is the only input and has the output's format or suffix.

    A tab-delimited .csv file therefore keeps its tabs.
    """
    is_delimited = source.format in ("csv", "tsv")
    return (
        is_delimited
        and source.is_only_input
        and options.format in (source.format, source.suffix[1:])
    )


def _detect_delimiter(source: Source) -> tuple[str, Row | None, list[Row]]:
    """Return the delimiter that gives `source` the best header, that header, and the first rows."""
    columns, sample = source.options.columns, source.head_text[:_SAMPLE_LENGTH]

    def try_delimiter(delimiter: str) -> tuple[str, Row | None, list[Row]]:
        rows = parse_rows(io.StringIO(sample, ""), delimiter, _detect_quoting(source), source.name)
        first_rows = list(islice((row for row in rows if not row.is_blank), HEADER_SEARCH_ROWS))
        return delimiter, find_header_row(first_rows, columns), first_rows

    def score_trial(trial: tuple[str, Row | None, list[Row]]) -> tuple[int, int, int]:
        _, header, rows = trial
        if header is None:
            return 0, 0, len(rows[0].cells) if rows else 0
        known_name_count = columns.score_header(header.cells)[1]
        return columns.count_text_roles(header.cells), known_name_count, len(header.cells)

    return max(map(try_delimiter, DELIMITERS), key=score_trial)


def _detect_quoting(source: Source) -> Quoting:
    """Return the quoting of `source`. Web of Science never quotes, but its titles have quotes."""
    return "none" if source.head_text.startswith("PT\t") else "lenient"


def _write_patched_rows(
    results: Iterable[RecordResult], output: TextOutput, options: WriteOptions
) -> None:
    """Write the original text of the rows in `results` to `output`, with the new cells."""
    for (record, _), changes in added_columns.compute_changed_cells(
        results, options, output.filter_encodable
    ):
        output.begin_entry(entry := record.entry)
        header, quotes = entry.layout
        names = header.names + added_columns.list_missing_columns(header.names, options)
        cells = {
            names.index(name): (entry.fields.get(name, ""), value)
            for name, value in changes.items()
        }
        line = _patch_row(entry.text, quotes, header, cells, len(names))
        output.write(
            _patch_non_records(entry, entry.before, names)
            + line
            + _patch_non_records(entry, entry.after, names)
        )


def _patch_non_records(entry: Entry, text: str, names: list[str]) -> str:
    """Return `text`, the notes, blank rows and headers next to `entry`, with headers extended.

    Every header gains the column `names` that it lacks.
    """
    header = entry.layout.header
    new_names = {
        index: ("", name) for index, name in enumerate(names) if index >= len(header.names)
    }
    rows = parse_rows(io.StringIO(text, ""), header.delimiter, "lenient", entry.source.name)
    return "".join(
        _patch_row(row.text, row.quotes, header, new_names, len(names))
        if header.is_repeated_in(row)
        else _patch_row(row.text, row.quotes, header, {}, 0)
        for row in rows
    )


def _patch_row(text: str, quotes: str, header: Header, changes: _Changes, width: int) -> str:
    """Return the row `text` padded to `width` cells, with `changes` made and formulas escaped.

    `quotes` is the row's quoting mode. New cells align with their names in `header`, so surplus
    cells move after them. A `width` of 0 adds no cells.
    """
    cells, ending = split_raw_cells(text, header.delimiter, quotes)
    if width:
        insert_index = min(len(cells), len(header.names))
        cells[insert_index:insert_index] = [""] * (width - insert_index)
    for index, raw_cell in enumerate(cells):
        current_value = unquote_cell(raw_cell) if quotes == "quoting" else raw_cell
        old_value, new_value = changes.get(index, ("", ""))
        value = escape_formula(
            current_value + new_value[len(old_value) :]
            if new_value.startswith(old_value)
            else new_value
        )
        if quotes == "literal":
            value = re.sub(r"[\t\r\n]", " ", value)
            cells[index] = (
                f"'{value}" if escape_formula(stripped := value.lstrip('"')) != stripped else value
            )
        elif value != current_value or (quotes == "unclosed" and '"' in raw_cell):
            needs_quotes = is_quoted(raw_cell) or any(
                character in value for character in f'"\r\n{header.delimiter}'
            )
            cells[index] = '"' + value.replace('"', '""') + '"' if needs_quotes else value
        elif (
            not is_quoted(raw_cell)
            and escape_formula(stripped := raw_cell.lstrip(' "')) != stripped
        ):
            cells[index] = "\"'" + raw_cell.replace('"', '""') + '"'
    return header.delimiter.join(cells) + ending


def escape_formula(cell: Any) -> Any:
    """Return `cell`, prefixed with an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
