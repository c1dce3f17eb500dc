"""Group tagged lines into records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from keyphrase.service.files import limits
from keyphrase.service.files.readers.source import BOM, Source


class Line(NamedTuple):
    """One line of a tagged file: its tag, its stripped value and its original text."""

    tag: str | None  # None for a continuation line
    value: str
    text: str


@dataclass(frozen=True)
class Tags:
    """The tag syntax of a format, and the tags that delimit its records."""

    line_pattern: re.Pattern[str]  # matches the text before a line's value; group 1 is the tag
    start_tag: str  # occurs once per record, though not always first
    end_tag: str | None
    title_tags: tuple[str, ...]
    file_tags: tuple[str, ...] = ()  # file-level tags, outside any record

    def parse_line(self, text: str) -> Line:
        """Return the line `text` split into its tag and its value."""
        content = text.lstrip(BOM)  # concatenated files may each start with a BOM
        if match := self.line_pattern.match(content):
            return Line(match[1], content[match.end() :].strip(), text)
        return Line(None, content.strip(), text)


def group_lines(source: Source, tags: Tags) -> Iterator[tuple[str, int, list[Line]]]:
    """Yield (preceding text, first line number, lines) per record of `source`, split by `tags`."""
    gap, record = limits.GapBuffer(source.name), _PendingRecord(tags, 0)

    def emit_record(lines: list[Line]) -> Iterator[tuple[str, int, list[Line]]]:
        end = next(
            (count for count in range(len(lines), 0, -1) if lines[count - 1].text.strip()), 0
        )
        if end:
            yield gap.drain_text(), record.line_number, lines[:end]
        gap.append_text("".join(line.text for line in lines[end:]))

    for line_number, text in enumerate(source.iter_lines(), start=1):
        tag = (line := tags.parse_line(text)).tag
        if not record.lines:
            if tag is None or tag == tags.end_tag or tag in tags.file_tags:
                gap.append_text(text)
                continue
            record.line_number = line_number
        elif tag and (boundary := record.find_boundary(tag)):
            yield from emit_record(record.lines[:boundary])
            carried_lines, record = (
                record.lines[boundary:],
                _PendingRecord(tags, record.line_number + boundary),
            )
            for carried_line in carried_lines:
                record.add_line(carried_line)
        record.add_line(line)
        if record.character_count > limits.MAX_RECORD_CHARACTERS:
            raise limits.make_record_length_error(f"{source.name}, line {record.line_number}")
        if len(record.lines) > limits.MAX_RECORD_LINES:
            location = f"{source.name}, line {record.line_number}"
            raise limits.make_limit_error(location, "a record", limits.MAX_RECORD_LINES, "lines")
        if tag and (tag == tags.end_tag or tag in tags.file_tags):
            yield from emit_record(record.lines[: None if tag == tags.end_tag else -1])
            gap.append_text("" if tag == tags.end_tag else text)
            record = _PendingRecord(tags, 0)
    if record.lines and tags.end_tag:
        source.notify(f"the last record has no {tags.end_tag} line, so the file may be truncated")
    yield from emit_record(record.lines)
    source.tail = gap.drain_text()


class _PendingRecord:
    """A record that is still being read. With no end tag, a repeated tag marks the next record."""

    def __init__(self, tags: Tags, line_number: int) -> None:
        self._tags, self.line_number = tags, line_number
        self.lines: list[Line] = []
        self.character_count = 0
        self._last_tag_indices: dict[str, int] = {}  # the last line index of every tag
        self._after_blank_index = 0  # of the last tagged line that follows a blank line

    def add_line(self, line: Line) -> None:
        """Append `line`, and record the index of its tag."""
        if line.tag:
            self._last_tag_indices[line.tag] = len(self.lines)
            if self._ends_with_blank_line():
                self._after_blank_index = len(self.lines)
        self.lines.append(line)
        self.character_count += len(line.text)

    def find_boundary(self, tag: str) -> int:
        """Return this record's line count if the next `tag` shows that another has begun, or 0."""
        if (previous_index := self._last_tag_indices.get(tag)) is None:
            return 0
        tags, line_count = self._tags, len(self.lines)
        blank_boundary = line_count if self._ends_with_blank_line() else self._after_blank_index
        if tag == tags.start_tag:
            return (
                blank_boundary
                if blank_boundary > previous_index and (previous_index or not tags.end_tag)
                else line_count
            )
        if tag in tags.title_tags and not tags.end_tag:
            if blank_boundary > previous_index:
                return blank_boundary
            return (
                line_count
                if previous_index == 0 and tags.start_tag in self._last_tag_indices
                else 0
            )
        return 0

    def _ends_with_blank_line(self) -> bool:
        """Return True if the last line so far is blank."""
        return bool(self.lines) and not self.lines[-1].text.strip()
