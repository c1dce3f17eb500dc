"""The parser of delimited text (CSV and TSV), for records and for vocabularies.

Every row keeps its raw text, so that a writer can reproduce the input.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from keyphrase.model.encoding import MAX_RECORD_CHARACTERS, MAX_RECORD_LINES
from keyphrase.model.errors import KeyphraseError

DELIMITERS = "\t,;|"  # in order of preference
HEADER_SEARCH_ROWS = 30  # the header must be among this many leading non-blank rows
_QUOTED = r' *+"((?:[^"]++|"")*+)"'
_QUOTED_CELL, _QUOTED_PREFIX = re.compile(f"{_QUOTED} *"), re.compile(_QUOTED)

type Quoting = Literal["lenient", "strict", "none"]


class Row(NamedTuple):
    """A row of a table or a sheet. `number` is its first line, counted from 1."""

    number: int
    cells: Sequence[Any]
    text: str = ""
    # Whether its quotes were parsed as quoting, kept as text, or could not be parsed.
    quotes: Literal["quoting", "literal", "unclosed"] = "quoting"

    @property
    def is_blank(self) -> bool:
        return not any(map(is_filled, self.cells))


def is_filled(cell: object) -> bool:
    """Return True if `cell` contains anything but whitespace."""
    return bool(str(cell).strip())


def parse_rows(
    lines: Iterable[str], delimiter: str, quoting: Quoting, file_name: str
) -> Iterator[Row]:
    """Yield the rows of `lines`, split at `delimiter`. Errors refer to `file_name`.

    With "lenient" `quoting`, a stray quote affects only its line, and the lines that it enclosed
    are parsed again. With "strict" it raises `KeyphraseError`. With "none", quotes are text.
    """
    if quoting == "none":
        yield from (_parse_literally(n, line, delimiter) for n, line in enumerate(lines, start=1))
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines, retry_lines, row_lines = iter(lines), deque[str](), list[str]()
    line_number, max_width, row_size = 1, 0, 0
    retry_budget = 4 * MAX_RECORD_CHARACTERS  # without it, parsing again would take quadratic time

    def read_line() -> str:
        nonlocal row_size
        row_lines.append(retry_lines.popleft() if retry_lines else next(lines, ""))
        row_size += len(row_lines[-1])
        if row_size > MAX_RECORD_CHARACTERS or len(row_lines) > MAX_RECORD_LINES:
            raise csv.Error("the row is too long")
        return row_lines[-1]

    def create_reader() -> Iterator[list[str]]:
        source = iter(read_line, "")
        return csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=True)

    reader = create_reader()
    while True:
        try:
            cells = next(reader)
            if (
                len(row_lines) > 1
                and quoting == "lenient"
                and _are_separate_rows(row_lines, delimiter, max_width)
            ):
                raise csv.Error
        except StopIteration:
            return
        except csv.Error as error:
            location = f"{file_name}, line {line_number}"
            if quoting == "strict":
                raise KeyphraseError(f"{location}: check its quotes ({error})") from error
            line, *enclosed_lines = row_lines
            retry_lines.extendleft(filter(None, reversed(enclosed_lines)))
            retry_budget += 5 * len(line) - row_size - 20 * len(enclosed_lines)
            if retry_budget < 0:
                raise KeyphraseError(
                    f"{location}: too many quotes are opened and never closed"
                ) from None
            yield _parse_leniently(line_number, line, delimiter)
            line_number, reader = line_number + 1, create_reader()
        else:
            yield Row(line_number, cells, "".join(row_lines))
            line_number, max_width = line_number + len(row_lines), max(max_width, len(cells))
            retry_budget += row_size
        row_lines.clear()
        row_size = 0


def split_raw_cells(text: str, delimiter: str, quotes: str) -> tuple[list[str], str]:
    """Return the cells of a row's `text`, with their quotes and spaces, and its line ending.

    `quotes` is the row's `Row.quotes`.
    """
    body = text.rstrip("\r\n")
    if quotes != "quoting" or '"' not in body:
        return body.split(delimiter), text[len(body) :]
    return _compile_cell_pattern(delimiter).findall(body + delimiter), text[len(body) :]


def unquote_cell(raw_cell: str) -> str:
    """Return the value of `raw_cell`, which is unchanged unless quotes enclose all of it."""
    match = _QUOTED_CELL.fullmatch(raw_cell)
    return match[1].replace('""', '"') if match else raw_cell


def is_quoted(raw_cell: str) -> bool:
    """Return True if quotes enclose all of `raw_cell`."""
    return bool(_QUOTED_CELL.fullmatch(raw_cell))


@lru_cache
def _compile_cell_pattern(delimiter: str) -> re.Pattern[str]:
    """Return a pattern that captures one raw cell and consumes the `delimiter` after it."""
    escaped = re.escape(delimiter)
    return re.compile(f'((?: *+"(?:[^"]++|"")*+")?+[^{escaped}]*+){escaped}')


def _are_separate_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Return True if `lines`, parsed as one row, are each a complete row of `width` cells.

    Two stray quotes make a valid cell of the text between them, which only this shape reveals.
    """
    if delimiter != "\t":  # unlike a tab, this delimiter is common inside a multi-line cell
        is_prose = width < 3 and any(f"{delimiter} " in line for line in lines)
        if is_prose or len(lines) < 3:
            return False
    rows = (line.split(delimiter) for line in lines)
    return not any('""' in line for line in lines) and all(
        len(row) == width and sum(bool(cell.strip('" \r\n')) for cell in row) > 1 for row in rows
    )


def _parse_literally(line_number: int, line: str, delimiter: str) -> Row:
    """Return the row of `line`, split at every `delimiter`, with quotes as text."""
    return Row(line_number, line.rstrip("\r\n").split(delimiter), line, "literal")


def _parse_leniently(line_number: int, line: str, delimiter: str) -> Row:
    """Return the row of `line`, in which quotes that do not enclose a whole cell are text."""
    raw_cells, _ = split_raw_cells(line, delimiter, "quoting")
    quoted_cells = [cell for cell in raw_cells if cell.lstrip(" ").startswith('"')]
    spans_cells = delimiter == "\t" and any("\t" in cell for cell in quoted_cells)
    if all(map(_QUOTED_PREFIX.match, quoted_cells)) and not spans_cells:
        return Row(line_number, [unquote_cell(cell).lstrip(" ") for cell in raw_cells], line)
    row = _parse_literally(line_number, line, delimiter)
    return row if delimiter == "\t" else row._replace(quotes="unclosed")
