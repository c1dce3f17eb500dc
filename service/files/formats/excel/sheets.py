"""Read a workbook's cell values with calamine."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from keyphrase.model.delimited import Row
from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files import limits


class ErrorValue(str):
    """The value of an error cell, such as #N/A."""


def read_sheets(data: bytes, name: str) -> Iterator[tuple[str, Iterator[Row]]]:
    """Yield the name and rows of every non-empty sheet in the workbook `data`.

    Raise `KeyphraseError`, citing the file's `name`, if it is invalid or too large.
    """
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for title in workbook.sheet_names:
            if (sheet := workbook.get_sheet_by_name(title, load_merged_cells=False)).end:
                if (sheet.end[0] + 1) * (sheet.end[1] + 1) > limits.MAX_SHEET_CELLS:
                    raise limits.make_limit_error(
                        name, f"sheet {title}", limits.MAX_SHEET_CELLS, "cells"
                    )
                yield sheet.name, _iter_rows(sheet)
    except CalamineError as error:
        raise KeyphraseError(
            f"{name} is not text, nor a workbook that can be read ({error}); "
            "save it as .xlsx, or one paper as PDF or plain text"
        ) from error


def _iter_rows(sheet: CalamineSheet) -> Iterator[Row]:
    """Yield the rows of `sheet`, padded so that they start at column A."""
    padding = [""] * (sheet.start or (0, 0))[1]
    rows: Iterator[Sequence[Any]] = sheet.iter_rows(preserve_errors=True)
    for row_number, cells in enumerate(rows, start=1):
        yield Row(row_number, [*padding, *map(_convert_cell, cells)])


def _convert_cell(cell: Any) -> Any:
    """Return `cell`, with an error as an `ErrorValue` and an integral float as an int."""
    if isinstance(cell, CellError):
        return ErrorValue(cell.value)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
