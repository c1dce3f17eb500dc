"""Reject a workbook that exceeds the limits, before calamine allocates all its cells."""

import io
import re
import zipfile
import zlib

from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files import limits

_ROW_OR_CELL = re.compile(rb"<(?:\w+:)?(row|c)(\s[^<>]*+|)>(?:\s*+<(?:\w+:)?v>\s*+(\d{1,9})\s*+<)?")
_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,7})(\d{1,10})""")
_SHARED = re.compile(rb"""\st\s*=\s*["']s["']""")
_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_OPEN_DOCUMENT = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(\s[^<>]*+|)>")
_REPEATED = re.compile(rb"""-repeated\s*=\s*["'](\d{1,12})""")


def check_workbook_size(data: bytes, name: str) -> None:
    """Raise `KeyphraseError`, citing `name`, if the workbook `data` is corrupt or too large."""
    if not data.startswith(b"PK"):
        return  # .xls is not compressed, and has at most 65,536 rows of 256 cells
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_byte_count(sum(part.file_size for part in archive.infolist()), name)
            string_lengths = [
                length
                for part in archive.infolist()
                if part.filename.lower().endswith("sharedstrings.xml")
                for length in _measure_shared_strings(archive.read(part))
            ]
            for part in archive.infolist():
                if b"sheetData" in (xml := archive.read(part)):
                    _check_sheet(xml, string_lengths, name)
                elif part.filename == "content.xml":
                    _check_open_document(xml, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise KeyphraseError(f"{name} is a damaged workbook or archive ({error})") from error


def parse_column_letters(letters: str) -> int:
    """Return the zero-based index of the column `letters`: 0 for A, 26 for AA."""
    index = 0
    for letter in letters.upper():
        index = 26 * index + ord(letter) - ord("A") + 1
    return index - 1


def _measure_shared_strings(xml: bytes) -> list[int]:
    """Return the size in bytes of every item in the shared-strings `xml`."""
    starts = [match.start() for match in _STRING.finditer(xml)]
    return [end - start for start, end in zip(starts, [*starts[1:], len(xml)], strict=False)]


def _check_sheet(xml: bytes, string_lengths: list[int], name: str) -> None:
    """Raise if the worksheet `xml` exceeds the cell or byte limit.

    A shared string is stored once in the file but once per cell in memory, so every use adds its
    size from `string_lengths`.
    """
    row = column = height = width = expanded_bytes = 0
    for match in _ROW_OR_CELL.finditer(xml):
        kind, attributes, value = match.groups()
        reference = _REFERENCE.search(attributes)
        if kind == b"row":
            row, column = int(reference[2]) if reference else row + 1, 0
            continue
        column = parse_column_letters(reference[1].decode()) + 1 if reference else column + 1
        if attributes.endswith(b"/"):  # a self-closing cell has a style but no value
            continue
        height, width = max(height, int(reference[2]) if reference else row), max(width, column)
        _check_cell_count(height, width, name)
        if value and int(value) < len(string_lengths) and _SHARED.search(attributes):
            _check_byte_count(expanded_bytes := expanded_bytes + string_lengths[int(value)], name)


def _check_open_document(xml: bytes, name: str) -> None:
    """Raise if a sheet in the OpenDocument `xml` exceeds the cell limit, counting repeats."""
    row = column = width = 0
    for match in _OPEN_DOCUMENT.finditer(xml):
        kind, attributes = match.groups()
        repeat_count = int(repeated[1]) if (repeated := _REPEATED.search(attributes)) else 1
        if kind == b"table":
            row = width = 0
        elif kind == b"table-row":
            row, column = row + repeat_count, 0
        else:
            column += repeat_count
            if b"value-type" in attributes:
                _check_cell_count(row, width := max(width, column), name)


def _check_cell_count(height: int, width: int, name: str) -> None:
    """Raise, citing `name`, if `height` rows of `width` cells exceed `MAX_SHEET_CELLS`."""
    if height * width > limits.MAX_SHEET_CELLS:
        subject = f"a sheet that reaches row {height:,} and column {width:,}, counting whitespace,"
        raise limits.make_limit_error(name, subject, limits.MAX_SHEET_CELLS, "cells")


def _check_byte_count(byte_count: int, name: str) -> None:
    """Raise, citing `name`, if the decompressed `byte_count` exceeds `MAX_FILE_BYTES`."""
    if byte_count > limits.MAX_FILE_BYTES:
        raise limits.make_limit_error(name, "the unpacked workbook", limits.MAX_FILE_BYTES, "bytes")
