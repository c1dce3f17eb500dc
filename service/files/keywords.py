"""Detect the separator of a keyword column, and split and join its cells."""

import ast
import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from html.entities import html5
from typing import Any

from keyphrase.model.errors import Option
from keyphrase.service.files.entries import make_input_error
from keyphrase.service.files.readers.fields import get_display_value
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.spool import spool_items
from keyphrase.service.payloads import serialize_json

SEMICOLON = "; "
_DELIMITERS = ("||", ";", "|", "\n")  # unlike a comma, these rarely occur in a keyword
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][\da-fA-F]{1,6};|\w{2,32};)")
# A comma is part of a keyword inside brackets, in 1,4-dioxane and in N,N-dimethylformamide.
_COMMA = re.compile(r"\([^()]*\)|\{[^{}]*\}|\d,(?=\d)|\b[A-Z],(?=[A-Z]['′]?[-,])|[,;\n]")
_STRING_LITERAL = "|".join(rf"""{quote}(?:[^{quote}\\]|\\['"\\nux])*+{quote}""" for quote in "'\"")
_LIST_LITERAL = re.compile(rf"""\s*\[\s*(?:(?:{_STRING_LITERAL})\s*(?:,\s*|(?=\])))*+\]\s*""")
_MAX_LIST_CHARACTERS = 100_000


def split_keywords(value: Any, separator: str = SEMICOLON) -> tuple[str, ...]:
    """Return the stripped, non-empty keywords in `value`.

    `value` is a list, a list literal, or a string delimited by `separator`.
    """
    labels = value or []
    if isinstance(labels, str):
        list_items = _parse_list_literal(labels)
        labels = (
            _split_cell(_unescape_entities(labels), _get_delimiter(separator))
            if list_items is None
            else list_items
        )
    labels = [*map(get_display_value, labels)] if isinstance(labels, list) else [None]
    if not all(isinstance(label, str) for label in labels):
        raise make_input_error(
            "keywords must be a list of strings, or one string separated by semicolons"
        )
    return tuple(label.strip() for label in labels if label.strip())


def append_keywords(cell: str, keywords: list[str], separator: str) -> str:
    """Return `cell`, unchanged, with `keywords` appended as list items or with `separator`."""
    if (list_items := _parse_list_literal(cell)) is not None:
        items = (
            repr(keyword) if "'" in cell[:3] else serialize_json(keyword).decode()
            for keyword in keywords
        )
        start, _, end = cell.rpartition("]")
        return f"{start}{', ' * bool(list_items)}{', '.join(items)}]{end}"
    if not cell.strip() or _unescape_entities(cell).rstrip(" ").endswith(_get_delimiter(separator)):
        return cell + separator.join(keywords)
    return separator.join([cell, *keywords])


def pair_with_separator[T](
    items: Iterable[T],
    get_cells: Callable[[T], Iterable[Any]],
    source: Source,
    default_separator: str | None,
) -> Iterator[tuple[T, str]]:
    """Yield every one of `items`, from `source`, paired with the separator of its keywords.

    The separator is detected from the whole column, whose cells `get_cells` returns per item.
    `default_separator` is the one that the format or the column name implies, if any.
    """
    if explicit_separator := source.options.separator:
        yield from ((item, explicit_separator) for item in items)
        return
    detector = _SeparatorDetector()

    def scan_items() -> Iterator[T]:
        for item in items:
            for cell in get_cells(item):
                detector.add_cell(cell)
            yield item

    with spool_items(scan_items()) as replayed_items:
        separator = detector.detect_separator(default_separator)
        if detector.is_ambiguous(separator, default_separator):
            comma_role = "keyword separators" if "," in separator else "part of the keywords"
            source.notify(
                t"commas are treated as {comma_role}; set {Option('keyword_separator')} to override"
            )
        yield from (
            (item, _choose_record_separator(get_cells(item), separator, default_separator))
            for item in replayed_items
        )


def _choose_record_separator(
    cells: Iterable[Any], separator: str, default_separator: str | None
) -> str:
    """Return the separator for one record's `cells`, given the column's `separator`.

    The two can differ, because a comma-separated column may merge records from several databases.
    """
    text = _unescape_entities("".join(cell for cell in cells if isinstance(cell, str)))
    semicolon_count, comma_count = text.count(";"), text.count(",")
    if "," in separator and semicolon_count and 2 * semicolon_count >= comma_count:
        return SEMICOLON
    is_comma_list = (
        default_separator == ", " and comma_count > 1 and _get_delimiter(separator) not in text
    )
    return ", " if is_comma_list else separator


class _SeparatorDetector:
    """Detects a column's separator by counting the cells that contain each delimiter."""

    def __init__(self) -> None:
        self._cell_count, self._comma_count = 0, 0
        self._delimiter_counts, self._spaced_counts = Counter[str](), Counter[str]()

    def add_cell(self, cell: Any) -> None:
        """Count the delimiter in `cell`. Blank cells, lists and non-strings are ignored."""
        if not isinstance(cell, str) or not cell.strip() or _parse_list_literal(cell) is not None:
            return
        cell = _unescape_entities(cell).strip()
        self._cell_count += 1
        delimiter = next((delimiter for delimiter in _DELIMITERS if delimiter in cell), None)
        if delimiter is None and (comma_count := len(_split_cell(cell, ",")) - 1):
            delimiter, self._comma_count = ",", self._comma_count + comma_count
        if delimiter:
            self._delimiter_counts[delimiter] += 1
            self._spaced_counts[delimiter] += delimiter != "\n" and f"{delimiter} " in cell

    def detect_separator(self, default_separator: str | None) -> str:
        """Return the most likely separator, or `default_separator` if no cell has a delimiter."""
        delimiter, comma_cell_count = (
            max(_DELIMITERS, key=self._delimiter_counts.__getitem__),
            self._delimiter_counts[","],
        )
        has_many_commas = self._comma_count >= 2 * comma_cell_count
        if default_separator in (None, ", "):
            is_comma_delimited = (
                bool(default_separator)
                or has_many_commas
                or 2 * comma_cell_count >= self._cell_count
            )
        else:  # a few inverted headings ("Anemia, Sickle Cell") must not override the default
            is_comma_delimited = has_many_commas and 2 * comma_cell_count >= max(
                self._cell_count, 5
            )
        if is_comma_delimited and comma_cell_count > 4 * self._delimiter_counts[delimiter]:
            delimiter = ","
        if not self._delimiter_counts[delimiter]:
            return default_separator or SEMICOLON
        return delimiter + " " * (
            2 * self._spaced_counts[delimiter] >= self._delimiter_counts[delimiter]
        )

    def is_ambiguous(self, separator: str, default_separator: str | None) -> bool:
        """Return True if the detected `separator` may misinterpret the column's commas."""
        if "," in separator:
            return default_separator != ", "
        return self._delimiter_counts[","] > self._delimiter_counts[_get_delimiter(separator)]


def _get_delimiter(separator: str) -> str:
    """Return `separator` without its padding spaces, unless it is only spaces."""
    return separator.strip(" ") or separator


def _split_cell(cell: str, delimiter: str) -> list[str]:
    """Split `cell` at `delimiter`, or else at newlines, and remove braces that protect commas."""
    if delimiter != ",":
        parts = cell.split(delimiter) if delimiter in cell else cell.splitlines()
    else:
        offsets = [match.start() for match in _COMMA.finditer(cell) if match[0] in ",;\n"]
        parts = [
            cell[start + 1 : end]
            for start, end in zip([-1, *offsets], [*offsets, None], strict=True)
        ]
    return [
        re.sub(r"\{([^{}]*)\}", r"\1", part) if "{" in part and "," in part else part
        for part in parts
    ]


def _unescape_entities(cell: str) -> str:
    """Return `cell` with HTML entities decoded, so that their semicolons are not separators.

    Unknown names, as in `R&D;`, are not decoded.
    """

    def decode_entity(match: re.Match[str]) -> str:
        if match[1].startswith("#") or match[1] in html5:
            return html.unescape(f"&{match[1]}")
        return match[0].replace("amp;", "")

    return _ENTITY.sub(decode_entity, cell) if "&" in cell else cell


def _parse_list_literal(cell: str) -> list[Any] | None:
    """Return the strings in `cell` if it is a Python list literal, as pandas writes; else None."""
    if len(cell) < _MAX_LIST_CHARACTERS and _LIST_LITERAL.fullmatch(cell):
        with suppress(SyntaxError, ValueError):
            return list(ast.literal_eval(cell.strip()))
    return None
