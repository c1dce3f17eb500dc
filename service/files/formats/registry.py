"""The registry of file formats. To add a format, write a module and add a `Format` here.

A readable format's module has `matches_format` and `read`, and a writable format's has `write`.
A format that only configures a shared reader is an object with those methods instead.
Modules are imported lazily, and import slow libraries only when they read or write.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Literal, Protocol, cast

from keyphrase.model.encoding import get_format_suffix
from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions


class FormatModule(Protocol):
    """The functions that a format's module implements."""

    def matches_format(self, source: Source) -> bool: ...
    def read(self, source: Source) -> Iterator[Entry]: ...
    def write(
        self, results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions
    ) -> None: ...


@dataclass(frozen=True)
class Format:
    """A file format: its names, suffixes and capabilities."""

    name: str
    title: str
    module_name: str  # or "module:OBJECT", for an object that has the functions as methods
    suffixes: str = ""
    # The output: only "results", the input with new "columns", or the input with added "keywords".
    output_mode: Literal["results", "columns", "keywords"] | None = None
    separator: str | None = None  # the default keyword separator
    is_binary: bool = False
    is_readable: bool = True

    @cached_property
    def module(self) -> FormatModule:
        """The module or object that implements the format, imported on first use."""
        return cast(FormatModule, resolve_name(f"{__package__}.{self.module_name}"))

    @property
    def has_columns(self) -> bool:
        """True if the format is tabular."""
        return self.output_mode == "columns"

    def has_suffix(self, suffix: str) -> bool:
        """Return True if `suffix`, including its dot, is one of the format's suffixes."""
        return suffix in self.suffixes.split()

    def merges_keywords(self, into: str | None, only_empty: bool) -> bool:
        """Return True if phrases will be merged into existing keywords.

        Raise `KeyphraseError` if `into` or `only_empty` does not apply to this format.
        """
        if (into or only_empty) and self.output_mode == "results":
            raise KeyphraseError(
                t"{Option('into')} and {Option('only_empty')} need output "
                t"such as CSV, Excel, RIS or BibTeX"
            )
        if only_empty and not into and self.output_mode == "columns":
            raise KeyphraseError(
                t"{Option('only_empty')} needs {Option('into')}, to name the column"
            )
        return bool(into) or self.output_mode == "keywords"


# In detection order.
_REGISTRY = (
    Format("jsonl", "JSON Lines", "json_files", ".jsonl .ndjson", "results"),
    Format("json", "JSON", "json_files", ".json", "results"),
    Format("parquet", "Parquet", "parquet.format", ".parquet", "columns", is_binary=True),
    Format("pdf", "PDF", "pdf", ".pdf", is_binary=True),
    Format("xlsx", "a workbook", "excel.workbook", ".xlsx", "columns", is_binary=True),
    Format("marc", "MARC 21", "marc.binary", ".mrc .marc", "keywords", is_binary=True),
    Format("marcxml", "MARCXML", "marc.marcxml", ".xml .marcxml", "keywords"),
    Format("pubmed-xml", "PubMed XML", "markup.pubmed:PUBMED_XML", ".xml"),
    Format("endnote-xml", "EndNote XML", "markup.endnote:ENDNOTE_XML", ".xml"),
    Format(
        "pubmed", "PubMed's tagged text", "tagged.definitions:PUBMED", ".nbib", "keywords", "; "
    ),
    Format("wos", "Web of Science text", "tagged.wos", ".ciw .isi", "keywords", "; "),
    Format("ris", "RIS", "tagged.ris", ".ris", "keywords", "; "),
    Format(
        "endnote", "EndNote's tagged text", "tagged.definitions:ENDNOTE", ".enw", "keywords", "; "
    ),
    Format(
        "refworks", "RefWorks' tagged text", "tagged.definitions:REFWORKS", "", "keywords", "; "
    ),
    Format("bib", "BibTeX", "bibtex.entries", ".bib .bibtex", "keywords", ", "),
    Format("csv", "CSV", "tables.delimited", ".csv", "columns"),
    Format("tsv", "TSV", "tables.delimited", ".tsv", "columns"),
    Format("text", "plain text", "plain_text"),
    Format("table", "a table for a terminal", "terminal", output_mode="results", is_readable=False),
)
FORMATS = {format.name: format for format in _REGISTRY}
READABLE_FORMATS = [format.name for format in _REGISTRY if format.is_readable]
WRITABLE_FORMATS = [format.name for format in _REGISTRY if format.output_mode]
_READ_ONLY_SUFFIXES = (".xls", ".ods", ".xlsm", ".xlsb")
_EXPORT_ADVICE = "export the records as RIS, CSV or BibTeX"


def detect_format(source: Source) -> Format:
    """Return the format of `source`, or raise `KeyphraseError` if it is not supported.

    The content decides. The suffix is used only if the content matches several formats or none.
    """
    if source.options.format:
        return FORMATS[source.options.format]
    candidates = [
        format
        for format in _REGISTRY
        if format.is_readable and (source.is_text or format.is_binary)
    ]
    suffix_matches = [format for format in candidates if format.has_suffix(source.suffix)]
    other_formats = (
        format
        for format in candidates
        if format not in suffix_matches and not (suffix_matches and format.name == "text")
    )
    if detected := next(
        (
            format
            for format in (*suffix_matches, *other_formats)
            if format.module.matches_format(source)
        ),
        None,
    ):
        return detected
    if len(suffix_matches) == 1:
        return suffix_matches[0]  # its reader reports the specific error
    from keyphrase.service.files.formats.plain_text import diagnose_non_prose

    description, advice = diagnose_non_prose(source) or ("not XML", "")
    raise KeyphraseError(t"{source.name} is {description}; {advice}{_EXPORT_ADVICE}")


def select_output_format(output: Path | None, first_input: Source | None) -> Format:
    """Return the format implied by the suffix of `output`, which is None for standard output.

    An unregistered suffix that `first_input` shares, such as `.txt`, selects the input's format.
    """
    if output is None:
        return FORMATS["table" if sys.stdout.isatty() else "jsonl"]
    suffix = get_format_suffix(output)
    suffix_matches = [format for format in _REGISTRY if format.has_suffix(suffix)]
    if writable_formats := [format for format in suffix_matches if format.output_mode]:
        return writable_formats[0]
    if suffix_matches or suffix in _READ_ONLY_SUFFIXES:
        raise KeyphraseError(f"{suffix} files cannot be written; use .xlsx, .csv, .ris or .jsonl")
    if first_input and suffix and first_input.suffix == suffix:
        input_format = FORMATS[first_input.format]
        return (
            input_format
            if input_format.output_mode in ("columns", "keywords")
            else FORMATS["jsonl"]
        )
    return FORMATS["jsonl"]
