"""Read and write workbooks."""

from collections.abc import Iterable, Iterator
from typing import IO

from keyphrase.service.files.entries import Entry
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions, peek_first

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP, and the OLE container of .xls


def matches_format(source: Source) -> bool:
    """Return True if `source` starts with a ZIP or OLE signature."""
    return source.head.startswith(_SIGNATURES)


def read(source: Source) -> Iterator[Entry]:
    """Yield the rows of every sheet of `source` that has a header. Raise if none has one."""
    from keyphrase.service.files.formats.excel.sheets import read_sheets
    from keyphrase.service.files.formats.excel.size import check_workbook_size
    from keyphrase.service.files.formats.tables.header import MissingHeaderError, parse_entries

    check_workbook_size(data := source.read_bytes(), source.name)
    source.content = data if source.is_only_input else b""
    header_errors, sheet_count = [], 0
    for name, rows in read_sheets(data, source.name):
        sheet_count += 1
        try:
            yield from parse_entries(source, rows, sheet=name)
        except MissingHeaderError as error:
            header_errors.append((name, error))
    if header_errors and len(header_errors) == sheet_count:
        raise header_errors[0][1]
    for name, _ in header_errors:
        source.notify(f"sheet {name} has no title or abstract column, so it is skipped")


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write `results` to `output_file` as .xlsx, according to `options`.

    A single input workbook is patched. Any other input produces a new workbook.
    """
    from keyphrase.service.files.formats.excel import new_workbook, patching

    first, results = peek_first(results)
    if first and (source := first.record.entry.source).format == "xlsx" and source.is_only_input:
        data = source.content
        if not patching.is_xlsx(data):
            data = new_workbook.convert_to_xlsx(data, source.name)
        patching.patch_workbook(data, results, output_file, options)
    else:
        output_file.write(new_workbook.build_from_results(results, options))
