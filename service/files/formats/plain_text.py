"""Read a text file as one paper. It must be prose, not a list of records."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

from keyphrase.model.errors import Message, Option
from keyphrase.service.files import limits
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.readers.source import Source

_MAX_TITLE_LENGTH, _SAMPLE_LENGTH = 300, 100_000
_MARKUP = re.compile(r"\s*(?:<\?xml|<!doctype|<[a-z][\w:.-]*[\s>].*?</|\{\\rtf|%!PS)", re.I | re.S)
_TAG = re.compile(r"(?:[A-Z][A-Z0-9]{1,3} *- |%[A-Z0-9] |[A-Z][A-Z0-9][:\t] ?|=\w{3}  |<\d+>$)")
_FIELD = re.compile(
    r"""[\s"'*-]*(title|abstract|authors?|pmid|ti|ab|t1)["'*]*\s*(?:[:=\t]|-\s|$)""", re.I
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_TEXT_FORMAT_ADVICE = t"set {Option('input_format', 'text')} if it is one paper, or "


def matches_format(source: Source) -> bool:
    """Return True if `source` appears to be prose."""
    return diagnose_non_prose(source) is None


def diagnose_non_prose(source: Source) -> tuple[str, Message] | None:
    """Return a description of `source` and the start of a suggested fix, or None if it is prose."""
    sample = source.head_text[:_SAMPLE_LENGTH]
    lines = [line.rstrip() for line in sample.splitlines() if line.strip()]
    if not source.is_text or len(_CONTROL_CHARACTER.findall(sample)) > 2 + len(sample) / 50:
        advice = t"set {Option('encoding')}, or "
        return "not plain text, nor in a format that can be read", advice
    if _MARKUP.match(sample):
        return "XML, HTML or RTF of a kind that cannot be read", "save one paper as plain text, or "
    if _has_records(lines):
        return "a list of records in a format that cannot be read", _TEXT_FORMAT_ADVICE
    if _is_table(lines[:30]):
        advice = t"name them with {Option('title_column')} and {Option('abstract_column')}, or "
        return f"a table with no title or abstract column: it starts {lines[0][:300]!r}", advice
    if 3 * sum(map(str.isalpha, sample)) < len("".join(sample.split())):
        return "not prose", _TEXT_FORMAT_ADVICE
    return None


def read(source: Source) -> Iterator[Entry]:
    """Yield the single entry of the text file `source`.

    The first line is the title if it is followed by a blank line, a much longer line or nothing.
    """
    text = ""
    for chunk in source.iter_chunks():
        if len(text := text + chunk) > limits.MAX_RECORD_CHARACTERS:
            raise limits.make_record_length_error(source.name)
    first_line, _, rest = text.strip().replace("\r\n", "\n").replace("\r", "\n").partition("\n")
    second_line = rest.partition("\n")[0].strip()
    is_title = len(first_line) <= _MAX_TITLE_LENGTH and (
        not second_line or len(second_line) > 1.3 * len(first_line)
    )
    title, abstract = (first_line.lstrip("# "), rest) if is_title else ("", f"{first_line}\n{rest}")
    yield make_document_entry(source, title, abstract)


def make_document_entry(source: Source, title: str, text: str) -> Entry:
    """Return the entry for a single-paper file, with `title`, `text` and its path as the id."""
    name = PurePath(source.name).as_posix()
    return Entry(source, {"id": name, "title": title.strip(), "abstract": text.strip()})


def _has_records(lines: list[str]) -> bool:
    """Return True if most `lines` start with a tag, or if fields such as the title repeat."""
    tagged_count = sum(bool(_TAG.match(line)) for line in lines if not line[0].isspace())
    unindented_count = sum(not line[0].isspace() for line in lines)
    matches = [match for line in lines if (match := _FIELD.match(line))]
    field_counts = Counter(match[1].lower() for match in matches)
    value_counts = Counter(match[1].lower() for match in matches if match.end() < len(match.string))
    return (
        (tagged_count >= 2 and 2 * tagged_count > unindented_count)
        or sum(count > 1 for count in field_counts.values()) > 1
        or any(value_counts[name] > 1 for name in ("title", "abstract"))
        or sum(line.startswith("PMID: ") for line in lines) > 1
        or sum(line.startswith("{") and line.endswith("}") for line in lines) > len(lines) / 2
    )


def _is_table(lines: list[str]) -> bool:
    """Return True if most `lines` have as many cells as the first, for some delimiter.

    A delimiter that is followed by a space in the first line is treated as punctuation.
    """
    for delimiter in "\t,;|" if len(lines) > 1 else "":
        # Ignore commas in numbers, and a trailing comma.
        first_line = re.sub(r"\d,\d", "", lines[0].strip())[:-1]
        if delimiter in first_line and (delimiter == "\t" or f"{delimiter} " not in first_line):
            header_width, *row_widths = map(len, csv.reader(lines, delimiter=delimiter))
            if header_width > 1 and 2 * row_widths.count(header_width) > len(row_widths):
                return True
    return False
