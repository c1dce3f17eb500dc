"""The reader and writer for all tagged formats, which differ only in their `Dialect`.

rispy is not used: it loads the whole file, drops a record with no end tag, and loses the text.
"""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.formats.tagged.grouping import Line, Tags, group_lines
from keyphrase.service.files.keywords import SEMICOLON, append_keywords, split_keywords
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions, format_provenance
from keyphrase.service.files.writers.text_output import TextOutput


@dataclass(frozen=True)
class Dialect:
    """The syntax of one tagged format, with its reader and writer."""

    signature: str  # a regex that matches the start of a file
    tags: Tags
    template: str  # formats a line from a tag and a value
    keyword_tag: str
    note_tag: str | None
    prose_tags: tuple[str, ...]  # a repeat of these starts a new paragraph
    list_tags: tuple[str, ...] = ()  # a continuation line of these is a new value
    has_one_keyword_line: bool = False  # if False, every keyword has a separate line
    field_names: dict[str, str] = field(default_factory=dict)  # standard names, by tag

    def matches_format(self, source: Source) -> bool:
        """Return True if the start of `source` matches `signature`."""
        return bool(re.match(self.signature, re.sub("\r\n?", "\n", source.head_text[:20_000])))

    def read(self, source: Source) -> Iterator[Entry]:
        """Yield an entry per record of `source`."""
        for before, line_number, lines in group_lines(source, self.tags):
            text = "".join(line.text for line in lines)
            yield Entry(source, self._parse_fields(lines), line_number, before=before, text=text)

    def write(
        self, results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions
    ) -> None:
        """Write the records of `results` to `output_file`, adding keywords per `options`."""
        output = TextOutput(output_file, options.format)
        for record_result in results:
            output.begin_entry(entry := record_result.record.entry)
            output.write(
                entry.before + self.insert_keywords(record_result, output, options) + entry.after
            )

    def insert_keywords(
        self, record_result: RecordResult, output: TextOutput, options: WriteOptions
    ) -> str:
        """Return the text of `record_result` with new keywords and a provenance note inserted.

        `options` selects the keywords and their tag. Those that `output` cannot encode are omitted.
        """
        entry, tag = record_result.record.entry, self.get_target_tag(options)
        separator = entry.source.options.separator or SEMICOLON
        existing = split_keywords(entry.fields.get(self.field_names.get(tag, tag)), separator)
        if not (
            added_keywords := output.filter_encodable(
                options.select_new_keywords(record_result.result, existing), entry
            )
        ):
            return entry.text
        lines = [*map(self.tags.parse_line, io.StringIO(entry.text, newline=""))]
        texts = [line.text for line in lines]
        values = [(tag, keyword) for keyword in added_keywords]
        if self.has_one_keyword_line:
            values = [(tag, separator.join(added_keywords))]
            if (last_index := _find_last_line(tag, lines)) is not None:
                line_text, values = texts[last_index].rstrip("\r\n"), []
                extended_value = append_keywords(lines[last_index].value, added_keywords, separator)
                padding = " " * (line_text == tag)
                addition = extended_value[len(lines[last_index].value) :]
                texts[last_index] = (
                    line_text.rstrip()
                    + padding
                    + addition
                    + texts[last_index][len(line_text.rstrip()) :]
                )
        if self.note_tag:
            values.append((self.note_tag, format_provenance(record_result.result, added_keywords)))
        end = len(lines) - (lines[-1].tag == self.tags.end_tag is not None)
        newline = entry.source.newline
        new_lines = [self.template.format(*value) for value in values]
        if texts[end - 1].endswith(("\n", "\r")):
            texts.insert(end, "".join(line + newline for line in new_lines))
        else:
            texts.insert(end, "".join(newline + line for line in new_lines))
        return "".join(texts)

    def get_target_tag(self, options: WriteOptions) -> str:
        """Return the tag that receives keywords under `options`. Raise if invalid or reserved."""
        tag = (options.into or self.keyword_tag).upper()
        is_reserved = tag in (self.tags.start_tag, self.tags.end_tag, *self.tags.file_tags)
        match = self.tags.line_pattern.match(self.template.format(tag, ""))
        if is_reserved or not match or match[1] != tag:
            raise KeyphraseError(
                t"{Option('into', tag)} cannot name a field; "
                t"expected a tag such as {self.keyword_tag}"
            )
        return tag

    def _parse_fields(self, lines: list[Line]) -> dict[str, str]:
        """Return the values in `lines` by field name, joining repeats and continuation lines."""
        parts: dict[str, list[str]] = {}
        tag, tag_parts = "", list[str]()
        for line in lines:
            if line.tag:
                tag, tag_parts = line.tag, parts.setdefault(line.tag, [])
                separator = "\n\n" if tag in self.prose_tags else SEMICOLON
            else:
                separator = SEMICOLON if tag in self.list_tags else " "
            if line.value:
                tag_parts += (separator, line.value) if tag_parts else (line.value,)
        parts.pop(self.tags.end_tag or "", None)
        return {
            self.field_names.get(tag, tag): "".join(tag_parts) for tag, tag_parts in parts.items()
        }


def _find_last_line(tag: str, lines: list[Line]) -> int | None:
    """Return the index of the last of `lines` in a `tag` field, counting continuations, or None."""
    last_index, current_tag = None, None
    for index, line in enumerate(lines):
        current_tag = line.tag or current_tag
        if current_tag == tag and (line.tag or line.value):
            last_index = index
    return last_index
