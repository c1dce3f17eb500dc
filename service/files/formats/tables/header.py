"""Convert a table's rows to entries. The header is the row that names the title or abstract."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from keyphrase.model.delimited import HEADER_SEARCH_ROWS, Row, is_filled
from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.service.files import limits
from keyphrase.service.files.entries import Entry, make_input_error
from keyphrase.service.files.readers.columns import DUPLICATE_MARKER, Columns
from keyphrase.service.files.readers.source import Source


@dataclass(frozen=True)
class Header:
    """A table's header row, whose one-based row number is `number`."""

    number: int
    cells: list[str]
    names: list[str]  # the cells, with duplicates made unique
    preamble_rows: list[Sequence[Any]]  # notes, such as the search that was exported
    delimiter: str = ""
    sheet: str = ""

    def is_repeated_in(self, row: Row) -> bool:
        """Return True if `row` repeats this header, as in concatenated files."""
        return len(row.cells) == len(self.cells) and all(
            _clean_header_cell(cell).strip('"') == header_cell.strip('"')
            for cell, header_cell in zip(row.cells, self.cells, strict=True)
        )


class Layout(NamedTuple):
    """The header and the quoting mode that are needed to write a row back."""

    header: Header
    quotes: str


class MissingHeaderError(KeyphraseError):
    """A table has no row that names a title or abstract column."""


def find_header_row(rows: Sequence[Row], columns: Columns) -> Row | None:
    """Return the one of `rows` that best matches the field names in `columns`, or None.

    A row below one with as many filled cells is data, unless it names both title and abstract.
    """
    best_row, best_rank, max_filled_count = None, (0, 0, 0), 0
    for row in rows:
        cells = row.cells[: limits.MAX_COLUMNS]
        filled_count, (text_role_count, known_name_count) = (
            sum(map(is_filled, cells)),
            columns.score_header(cells),
        )
        may_be_header = text_role_count == 2 or max_filled_count < max(filled_count, 2)
        rank = text_role_count, known_name_count, min(filled_count, 3)
        if may_be_header and rank > best_rank and columns.count_text_roles(cells):
            best_row, best_rank = row, rank
        max_filled_count = max(max_filled_count, filled_count)
    return best_row


def parse_entries(
    source: Source, rows: Iterable[Row], delimiter: str = "", sheet: str = ""
) -> Iterator[Entry]:
    """Yield an entry per data row in `rows`, from `source`, with fields named by the header.

    `delimiter` is set for a text file, and `sheet` for a workbook.
    """
    gap, blank_rows = limits.GapBuffer(source.name), limits.GapBuffer(source.name)
    unit = f"sheet {sheet}, row" if sheet else "line"

    def iter_non_blank_rows() -> Iterator[tuple[str, Row]]:
        for row in rows:
            if row.is_blank:
                blank_rows.append_text(row.text)
            else:
                yield blank_rows.drain_text(), row

    remaining_rows = iter_non_blank_rows()
    if not (first_rows := list(islice(remaining_rows, HEADER_SEARCH_ROWS))):
        return
    header = _parse_header(source, [row for _, row in first_rows], delimiter, sheet)
    width = len(header.names)
    for before, row in chain(first_rows, remaining_rows):
        gap.append_text(before)
        if row.number <= header.number or header.is_repeated_in(row):
            gap.append_text(row.text)
            continue
        if len(row.cells) > limits.MAX_COLUMNS:
            location = f"{source.name}, {unit} {row.number}"
            raise limits.make_limit_error(location, "a row", limits.MAX_COLUMNS, "cells")
        fields = dict(zip(header.names, chain(row.cells, [""] * width), strict=False))
        entry = Entry(source, fields, row.number, unit, before=gap.drain_text(), text=row.text)
        entry.layout = Layout(header, row.quotes)
        if any(map(is_filled, extra_cells := row.cells[width:])):
            fields |= {f"extra {number}": cell for number, cell in enumerate(extra_cells, start=1)}
            entry.error = make_input_error(
                f"it has more cells than the header ({len(row.cells)}, expected {width}); "
                f"quote any cell that contains {delimiter!r}"
            )
        if row.quotes == "unclosed":
            entry.error = make_input_error("a quote is opened and never closed")
        yield entry
    source.tail = gap.drain_text() + blank_rows.drain_text()


def _parse_header(source: Source, rows: list[Row], delimiter: str, sheet: str) -> Header:
    """Return the header among `rows`. Raise if there is none, or if the table is transposed."""
    location, columns = source.name + (f", sheet {sheet}" if sheet else ""), source.options.columns
    if not (header_row := find_header_row(rows, columns)):
        raise MissingHeaderError(
            t"{location} has no title or abstract column; name them with "
            t"{Option('title_column')} and {Option('abstract_column')}. "
            t"Its first row is {', '.join(map(_clean_header_cell, rows[0].cells))[:300]!r}"
        )
    if len(header_row.cells) > limits.MAX_COLUMNS:
        raise limits.make_limit_error(location, "the header", limits.MAX_COLUMNS, "cells")
    first_column = [row.cells[0] for row in rows]
    if columns.score_header(header_row.cells)[0] < columns.score_header(first_column)[0] > 1:
        raise MissingHeaderError(
            f"{location} has a row for each field; export it with a column per field"
        )
    cells, duplicate_counts, names = (
        [*map(_clean_header_cell, header_row.cells)],
        dict[str, int](),
        [],
    )
    for cell in cells:
        duplicate_counts[cell] = duplicate_counts.get(cell, -1) + 1
        names.append(
            cell + (f"{DUPLICATE_MARKER}{duplicate_counts[cell]}" if duplicate_counts[cell] else "")
        )
    preamble_rows = [row.cells for row in rows if row.number < header_row.number]
    return Header(header_row.number, cells, names, preamble_rows, delimiter, sheet)


def _clean_header_cell(cell: object) -> str:
    """Return `cell` as a string, without a byte-order mark or surrounding whitespace."""
    return str(cell).lstrip("\ufeff").strip()
