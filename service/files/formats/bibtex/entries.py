"""Read and write BibTeX. bibtexparser locates entries and fields, and leaves values unparsed."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO, Any, NamedTuple

from keyphrase.model import InputError, KeyphraseError, Result
from keyphrase.model.errors import Option
from keyphrase.service.files import limits
from keyphrase.service.files.entries import Entry, make_input_error
from keyphrase.service.files.formats.bibtex import latex
from keyphrase.service.files.formats.bibtex.values import blank_comments, expand_value
from keyphrase.service.files.keywords import pair_with_separator, split_keywords
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions
from keyphrase.service.files.writers.text_output import TextOutput, check_input_format

_SIGNATURE = re.compile(r"(?:[^\r\n]*+(?:\r\n?+|\n)){0,200}?[ \t]*@\w+[ \t]*[{(]")
_NEXT_ENTRY_START = re.compile(r"@\w*+[ \t]*+\Z")
_FIELD_NAME = re.compile(r"[\w .:+/&'*!?-]+")
_KEYWORD_FIELDS = ("keywords", "author_keywords", "keyword")
_PROSE_FIELDS = ("title", "abstract", "author", "journal", "booktitle")
logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)  # its warnings become errors here


class _Layout(NamedTuple):
    """The offsets in an entry's text at which the writer inserts keywords and fields."""

    # By field name: offsets of its last value in the entry's text.
    value_spans: dict[str, tuple[int, int]]
    end: int  # the offset after the last value, or after the key


def matches_format(source: Source) -> bool:
    """Return True if a BibTeX entry starts within the first 200 lines of `source`."""
    return bool(_SIGNATURE.match(source.head_text))


def read(source: Source) -> Iterator[Entry]:
    """Yield the entries of the BibTeX file `source`. An invalid entry has an error."""
    from bibtexparser import model
    from bibtexparser.entrypoint import parse_string

    text = source.read_text()
    uncommented_text = re.sub(
        r"\r(?!\n)", "\n", blank_comments(text)
    )  # offsets match those of `text`
    consumed_offset, search_offset, strings = 0, 0, dict[str, str]()
    for block in parse_string(uncommented_text, parse_stack=[]).blocks:
        raw_text = block.raw or ""
        if isinstance(block, model.ParsingFailedBlock):  # it may include the next entry's @
            raw_text = raw_text[:1] + _NEXT_ENTRY_START.sub("", raw_text[1:])
        start = uncommented_text.index(raw_text, search_offset)
        search_offset = start + len(raw_text)
        # A duplicate key or field makes an otherwise valid block fail.
        parsed_block: Any = block
        while (
            isinstance(parsed_block, model.ParsingFailedBlock) and parsed_block.ignore_error_block
        ):
            parsed_block = parsed_block.ignore_error_block
        entry = Entry(source, {}, (block.start_line or 0) + 1)
        if len(raw_text) > limits.MAX_RECORD_CHARACTERS:
            raise limits.make_record_length_error(entry.location)
        try:
            if isinstance(parsed_block, model.String):
                strings[parsed_block.key.lower()] = expand_value(parsed_block.value, strings)
            if isinstance(parsed_block, model.Entry):
                # The id survives even if parsing the fields fails.
                entry.fields = {"key": parsed_block.key}
                entry.fields, entry.layout = _parse_fields(parsed_block, raw_text, strings)
            elif isinstance(parsed_block, model.ParsingFailedBlock):
                raise make_input_error("check its braces and commas")
            else:
                continue
        except InputError as error:
            entry.error = make_input_error(f"this entry is not valid BibTeX; {error}")
        entry.before, entry.text, consumed_offset = (
            text[consumed_offset:start],
            text[start:search_offset],
            search_offset,
        )
        yield entry
    source.tail = text[consumed_offset:]


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write the entries of `results` to `output_file`, adding keywords according to `options`."""
    name = (options.into or "keywords").lower()
    if not re.fullmatch(r"[a-z][\w-]*", name, re.ASCII):
        raise KeyphraseError(t"{Option('into', name)} cannot name a field of a .bib file")
    names = (name,) if options.into else _KEYWORD_FIELDS
    output = TextOutput(output_file, "bib")

    def get_keyword_cells(record_result: RecordResult) -> list[str]:
        fields = record_result.record.entry.fields
        target_cells = [fields[name]] if fields.get(name) else []
        return target_cells or [
            fields[field_name] for field_name in _KEYWORD_FIELDS if field_name in fields
        ]

    def validate_results() -> Iterator[RecordResult]:
        for record_result in results:
            check_input_format(record_result.record.entry, "bib")
            yield record_result

    for source, file_results in groupby(
        validate_results(), lambda record_result: record_result.record.entry.source
    ):
        for (record, result), separator in pair_with_separator(
            file_results, get_keyword_cells, source, ", "
        ):
            output.begin_entry(entry := record.entry)
            cells = (entry.fields.get(field_name, "") for field_name in names)
            existing = [keyword for cell in cells for keyword in split_keywords(cell, separator)]
            text = entry.text
            if added_keywords := output.filter_encodable(
                options.select_new_keywords(result, existing), entry
            ):
                assert isinstance(result, Result)
                text = _insert_keywords(entry, name, added_keywords, separator, result.model)
            output.write(entry.before + text + entry.after)


def _parse_fields(
    block: Any, raw_text: str, strings: dict[str, str]
) -> tuple[dict[str, str], _Layout]:
    """Return the decoded fields of `block` and their offsets in `raw_text`, expanding `strings`."""
    values: dict[str, list[str]] = {}
    value_spans, end = {}, raw_text.index(block.key, len(block.entry_type) + 1) + len(block.key)
    for field in block.fields:
        if not _FIELD_NAME.fullmatch(name := field.key.lower()):
            raise make_input_error(f"check the commas before {field.key[:50]!r}")
        start = raw_text.index(field.value, raw_text.index("=", end) + 1)
        value_spans[name] = start, (end := start + len(field.value))
        value = expand_value(field.value, strings, name)
        if "keyword" in name:
            value = latex.decode_keywords(value)
        values.setdefault(name, []).append(
            latex.decode_latex(value) if name in _PROSE_FIELDS else value
        )
    if len(set(filter(None, values.get("title", ())))) > 1:
        raise make_input_error("it has two different titles")
    fields = {name: _join_values(name, field_values) for name, field_values in values.items()}
    return {"key": block.key} | fields, _Layout(value_spans, end)


def _join_values(name: str, values: list[str]) -> str:
    """Join the distinct `values` of the repeated field `name`. Springer repeats `keywords`."""
    separator = "\n\n" if name in _PROSE_FIELDS else "; "
    if "keyword" in name and not any(";" in value for value in values):
        separator = ", "
    return separator.join(dict.fromkeys(filter(None, values)))


def _insert_keywords(
    entry: Entry, name: str, added_keywords: list[str], separator: str, model: str
) -> str:
    """Return the text of `entry` with `added_keywords` in field `name`, and `model` recorded."""
    text, layout = entry.text, entry.layout
    # Braces prevent a heading such as "Anemia, Sickle Cell" from being split.
    escaped_keywords = (
        f"{{{keyword}}}" if separator.strip() in keyword else keyword
        for keyword in map(latex.escape_keyword, added_keywords)
    )
    keywords = separator.join(escaped_keywords)
    new_fields = {} if name in layout.value_spans else {name: keywords}
    new_fields |= {} if "keyphrase_model" in layout.value_spans else {"keyphrase_model": model}
    indent = match[1] if (match := re.search(r"[\r\n]([ \t]*+)\w", text)) else "  "
    lines = (
        f",{entry.source.newline}{indent}{key} = {{{value}}}" for key, value in new_fields.items()
    )
    text = text[: layout.end] + "".join(lines) + text[layout.end :]
    if name not in layout.value_spans:
        return text
    start, end = layout.value_spans[name]
    existing_value = text[start:end].strip('{}" \t\r\n')
    leading_separator = (
        "" if not existing_value or existing_value.endswith(separator.strip()) else separator
    )
    if text[end - 1] in '}"':
        return text[: end - 1] + leading_separator + keywords + text[end - 1 :]
    return f"{text[:end]}{' # ' * (end > start)}{{{leading_separator}{keywords}}}{text[end:]}"
