"""Write an .xlsx file back with only the added cells changed.

The libraries that open and save a workbook lose its charts and its formulas' results.
"""

import io
import posixpath
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from html import escape
from typing import IO
from xml.etree.ElementTree import Element

from xlsxwriter.utility import xl_col_to_name

from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files.formats.excel.new_workbook import MAX_CELL_LENGTH
from keyphrase.service.files.formats.excel.size import parse_column_letters
from keyphrase.service.files.formats.markup.elements import get_local_name, split_xml
from keyphrase.service.files.formats.tables import added_columns
from keyphrase.service.files.limits import MAX_COLUMNS
from keyphrase.service.files.writers.results import RecordResult, WriteOptions

Edits = dict[int, dict[int, str]]  # new cell values by row number, then column index
_WORKBOOK_PATH = "xl/workbook.xml"
_DIMENSION = re.compile(r"""(<(?:\w+:)?dimension\s+ref=["'][A-Z]+\d+:?)([A-Z]*)""")
_SPANS = re.compile(r"""\sspans=(?:"[^"]*"|'[^']*')""")  # an optional attribute
# Needs Excel's _xHHHH_ escape: characters invalid in XML, and text that resembles the escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[\da-fA-F]{4}_)")


def is_xlsx(data: bytes) -> bool:
    """Return True if `data` is an .xlsx file with no macros, which Excel forbids in .xlsx."""
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        has_parts = {_WORKBOOK_PATH, "[Content_Types].xml"} <= set(archive.namelist())
        return has_parts and b".sheet.main+xml" in archive.read("[Content_Types].xml")


def patch_workbook(
    data: bytes, results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions
) -> None:
    """Write the .xlsx `data` to `output_file`, with the cells for `results` set per `options`."""
    edits = _collect_edits(results, options)
    buffer = io.BytesIO()  # a ZipFile cannot be closed after a write fails on a full disk
    with (
        zipfile.ZipFile(io.BytesIO(data)) as input_archive,
        zipfile.ZipFile(buffer, "w") as output_archive,
    ):
        sheets = {path: name for name, path in _iter_sheet_paths(input_archive) if name in edits}
        if missing_sheets := edits.keys() - {
            sheets.get(path.lower()) for path in input_archive.namelist()
        }:
            raise KeyphraseError(f"sheet {min(missing_sheets)} is not in the archive; write CSV")
        for part in input_archive.infolist():
            member = zipfile.ZipInfo(part.filename, part.date_time)
            member.compress_type = zipfile.ZIP_DEFLATED
            with input_archive.open(part) as reader, output_archive.open(member, "w") as writer:
                if name := sheets.get(part.filename.lower()):
                    writer.writelines(map(str.encode, _patch_sheet(reader, edits[name], name)))
                else:
                    shutil.copyfileobj(reader, writer)
    output_file.write(buffer.getbuffer())


def _collect_edits(results: Iterable[RecordResult], options: WriteOptions) -> dict[str, Edits]:
    """Return the cell edits for `results`, including new header cells, by sheet name."""
    sheets: dict[str, Edits] = {}
    for record_result, changes in added_columns.compute_changed_cells(
        results, options, lambda phrases, _: phrases
    ):
        entry = record_result.record.entry
        header = entry.layout.header
        names = header.names + added_columns.list_missing_columns(header.names, options)
        new_names = dict(list(enumerate(names))[len(header.names) :])
        if len(names) > MAX_COLUMNS or any(
            len(cell) > MAX_CELL_LENGTH for cell in changes.values()
        ):
            raise KeyphraseError(
                f"{entry.location}: the phrases exceed Excel's size limits; write CSV"
            )
        sheets.setdefault(header.sheet, {header.number: new_names})[entry.number] = {
            names.index(name): cell
            for name, cell in changes.items()
            if cell != str(entry.fields.get(name, ""))
        }
    return sheets


def _iter_sheet_paths(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Yield the name and the lower-case member path of every sheet in `archive`."""

    def iter_elements(path: str, name: str) -> Iterator[Element]:
        fragments = split_xml([archive.read(path).decode("utf-8-sig", "replace")], (name,), path)
        return (fragment.element for fragment in fragments if fragment.element is not None)

    relationships = iter_elements("xl/_rels/workbook.xml.rels", "Relationship")
    targets = {
        relationship.get("Id"): relationship.get("Target", "") for relationship in relationships
    }
    for sheet in iter_elements(_WORKBOOK_PATH, "sheet"):
        relationship = next(
            (value for key, value in sheet.items() if get_local_name(key) == "id"), None
        )
        path = posixpath.normpath(posixpath.join("/xl", targets.get(relationship, "")))
        yield sheet.get("name", ""), path.lstrip("/").lower()


def _patch_sheet(xml: IO[bytes], edits: Edits, sheet: str) -> Iterator[str]:
    """Yield the text of the worksheet `xml`, called `sheet`, with `edits` applied."""
    text, row_number = io.TextIOWrapper(xml, "utf-8-sig", "surrogateescape", newline=""), 0
    last_column = max((column for row in edits.values() for column in row), default=0)

    def extend_dimension(match: re.Match[str]) -> str:
        end_column = parse_column_letters(match[2]) if match[2] else None
        return (
            match[0]
            if end_column is None
            else match[1] + xl_col_to_name(max(end_column, last_column))
        )

    for fragment in split_xml(iter(lambda: text.read(2**16), ""), ("row",), f"sheet {sheet}"):
        yield (
            fragment.before if row_number else _DIMENSION.sub(extend_dimension, fragment.before, 1)
        )
        if fragment.element is not None:
            row_number = int(fragment.element.get("r", row_number + 1))
            changes = edits.get(row_number)
            yield (
                _patch_row(fragment.text, fragment.element, row_number, changes, sheet)
                if changes
                else fragment.text
            )


def _patch_row(
    text: str, row: Element, row_number: int, changes: dict[int, str], sheet: str
) -> str:
    """Return the XML `text` of `row` with `changes`, by column index, as inline strings.

    Replacing a formula raises `KeyphraseError`, citing `sheet` and `row_number`.
    """
    prefix, column = row.tag.removesuffix("row"), -1
    *fragments, end_tag = split_xml([text], ("c",), f"sheet {sheet}")
    cells: dict[int, str] = {}
    styles: dict[int, str | None] = {}
    for fragment in fragments:
        assert fragment.element is not None
        letters = fragment.element.get("r", "").rstrip("0123456789")
        column = parse_column_letters(letters) if letters else column + 1
        cells[column], styles[column] = fragment.text, fragment.element.get("s")
        if column in changes and any(get_local_name(part.tag) == "f" for part in fragment.element):
            raise KeyphraseError(
                f"sheet {sheet}, cell {xl_col_to_name(column)}{row_number} contains a formula, "
                "which the phrases would replace; paste that column as values, or write CSV"
            )
    for column, value in changes.items():
        style = f' s="{escape(style_id)}"' if (style_id := styles.get(column)) else ""
        escaped_value = escape(
            _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value), quote=False
        )
        start = f'<{prefix}c r="{xl_col_to_name(column)}{row_number}"{style}'
        string = (
            f'<{prefix}is><{prefix}t xml:space="preserve">{escaped_value}</{prefix}t></{prefix}is>'
        )
        cells[column] = f'{start} t="inlineStr">{string}</{prefix}c>' if value else f"{start}/>"
    start_tag = _SPANS.sub("", fragments[0].before)
    return start_tag + "".join(cells[column] for column in sorted(cells)) + end_tag.before
