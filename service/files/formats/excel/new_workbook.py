"""Create a new .xlsx file, in which strings are never interpreted as formulas or numbers."""

import datetime
import io
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxWriterException

from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.formats.excel.sheets import ErrorValue, read_sheets
from keyphrase.service.files.formats.tables.new_table import NamedCells, build_table
from keyphrase.service.files.readers.fields import UNDECODED_BYTE
from keyphrase.service.files.writers.results import RecordResult, WriteOptions

MAX_CELL_LENGTH, _MAX_ROWS = 32_767, 1_048_576
_NUMBER_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def build_from_results(results: Iterable[RecordResult], options: WriteOptions) -> bytes:
    """Return an .xlsx file with a row for every one of `results`, written with `options`."""
    with build_table(results, options, _split_long_cells) as (rows, _):
        return _build_workbook([(None, rows)])


def convert_to_xlsx(data: bytes, name: str) -> bytes:
    """Return the workbook `data`, called `name`, as .xlsx. Values keep their sheets and cells."""
    sheets = read_sheets(data, name)
    return _build_workbook((title, (row.cells for row in rows)) for title, rows in sheets)


def _build_workbook(sheets: Iterable[tuple[str | None, Iterable[Sequence[Any]]]]) -> bytes:
    """Return an .xlsx file of `sheets`, which are (title, rows) pairs.

    It is built in memory, because XlsxWriter leaves its archive open if the disk fills.
    """
    options = {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True}
    try:
        with tempfile.TemporaryDirectory() as directory:
            workbook = Workbook(buffer := io.BytesIO(), options | {"tmpdir": directory})
            styles = {
                cell_type: workbook.add_format({"num_format": pattern})
                for cell_type, pattern in _NUMBER_FORMATS.items()
            }
            for title, rows in sheets:
                _write_sheet(workbook.add_worksheet(title), rows, styles)
            workbook.close()
    except XlsxWriterException as error:
        raise KeyphraseError(f"cannot write the workbook: {error}") from error
    return buffer.getvalue()


def _write_sheet(sheet: Any, rows: Iterable[Sequence[Any]], styles: dict[Any, Any]) -> None:
    """Write `rows` to `sheet`, formatting dates and times with `styles`, which is keyed by type."""
    sheet.freeze_panes(1, 0)
    for row_index, row in enumerate(rows):
        if row_index == _MAX_ROWS:
            raise KeyphraseError(
                f"the table exceeds Excel's limit of {_MAX_ROWS:,} rows; write CSV"
            )
        for column_index, cell in enumerate(row):
            if isinstance(cell, ErrorValue):
                sheet.write_formula(row_index, column_index, f"={cell}", None, str(cell))
            elif not isinstance(cell, str):
                sheet.write(row_index, column_index, cell, styles.get(type(cell)))
            elif cell:
                sheet.write_string(
                    row_index, column_index, cell.encode(errors="backslashreplace").decode()
                )


def _split_long_cells(row: NamedCells, entry: Entry) -> NamedCells:
    """Return `row` with text over Excel's cell limit continued in additional columns.

    An undecodable byte raises `KeyphraseError`, citing `entry`.
    """
    for name, cell in list(row.items()):
        if not isinstance(cell, str):
            continue
        if (
            not cell.isascii()
            and UNDECODED_BYTE.search(cell)
            and not entry.source.format.startswith("json")
        ):
            raise KeyphraseError(
                t"{entry.location}: a byte cannot be decoded; set {Option('encoding')}"
            )
        if len(cell) > MAX_CELL_LENGTH // 2:
            # Excel counts a character outside the Basic Multilingual Plane twice.
            max_length = MAX_CELL_LENGTH if max(cell) <= "\uffff" else MAX_CELL_LENGTH // 2
            for part_number, start in enumerate(range(0, len(cell), max_length), start=1):
                row[f"{name} (part {part_number})" if start else name] = cell[
                    start : start + max_length
                ]
    return row
