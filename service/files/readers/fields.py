"""Extract a record's title, abstract, id and other values from its raw fields."""

import re
from collections.abc import Iterable
from typing import Any, get_args

from keyphrase.model.errors import InputError, KeyphraseError, Option
from keyphrase.model.schema import Paper
from keyphrase.model.tables.openalex import reconstruct_abstract
from keyphrase.service.files.entries import Entry, Record, make_input_error
from keyphrase.service.files.readers.columns import (
    TEXT_ROLES,
    Columns,
    Role,
    get_base_name,
    is_dublin_core,
    parse_language_suffix,
    strip_duplicate_marker,
)

UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_INVERTED_INDEX = "abstractinvertedindex"  # the base name of OpenAlex's field for the abstract


class FieldMap:
    """Maps roles to fields, for all entries that have the same field `names`."""

    def __init__(self, names: Iterable[str], columns: Columns, is_table: bool = False) -> None:
        self._names, self._columns, self._is_table = list(names), columns, is_table
        self.groups = {role: columns.find_fields(role, self._names) for role in get_args(Role)}
        # Fast path: usually exactly one plain field matches the title, and one the abstract.
        self._single_text_fields = {
            role: groups[0][0]
            for role in TEXT_ROLES
            if len(groups := self.groups[role]) == len(groups and groups[0]) == 1
            and not is_dublin_core(groups[0][0])
            and get_base_name(groups[0][0]) != _INVERTED_INDEX
        }

    def check_column_names(self, location: str) -> None:
        """Raise `KeyphraseError`, citing `location`, if a column named by the user is missing."""
        for role, name in vars(self._columns).items():
            if name and role in self.groups and not self.groups[role]:
                names = format_field_names(self._names)
                raise KeyphraseError(
                    f"{location}: no column is named {name!r}; the columns are {names}"
                )

    def build_record(self, entry: Entry) -> Record:
        """Return the record for `entry`.

        An invalid field sets `Record.error` and does not raise.
        """
        record = Record(entry, error=entry.error)
        try:
            if isinstance(identifier := self.get_value(entry, "id"), str):
                _check_text_decoded(identifier, "id")
            record.id = identifier
            record.paper = Paper(
                self._extract_text(entry, "title"), self._extract_text(entry, "abstract")
            )
        except InputError as error:
            record.error = record.error or error
        return record

    def get_value(self, entry: Entry, role: Role) -> Any:
        """Return the first non-empty value for `role` in `entry`, or None."""
        for name in self.get_field_names(role):
            if (value := entry.fields[name]) not in ("", None):
                return value
        return None

    def get_field_names(self, role: Role) -> list[str]:
        """Return the highest-priority group of field names for `role`, which may be empty."""
        return groups[0] if (groups := self.groups[role]) else []

    def _extract_text(self, entry: Entry, role: Role) -> str:
        """Return the first non-empty text for `role` in `entry`, or ""."""
        text = entry.fields[name] if (name := self._single_text_fields.get(role)) else None
        if not isinstance(text, str):
            texts = (self._extract_group_text(entry, role, group) for group in self.groups[role])
            text = next(filter(None, texts), "")
        _check_text_decoded(text, role)
        return text

    def _extract_group_text(self, entry: Entry, role: Role, names: list[str]) -> str:
        """Return the first non-blank text in the fields `names`; raise if duplicates conflict."""
        texts = {name: self._extract_field_text(entry, role, name) for name in names}
        non_empty_names = [name for name in names if texts[name].strip()]
        for name in non_empty_names[1:]:
            if texts[name] != texts[non_empty_names[0]] and parse_language_suffix(
                name
            ) == parse_language_suffix(non_empty_names[0]):
                raise make_input_error(
                    f"two columns are named {names[0]!r}, with different values; rename one"
                )
        return texts[non_empty_names[0]] if non_empty_names else ""

    def _extract_field_text(self, entry: Entry, role: Role, name: str) -> str:
        """Return the field `name` as text, decoding OpenAlex, DSpace and Crossref values."""
        if (value := entry.fields[name]) in ("", None):
            return ""
        if get_base_name(name) == _INVERTED_INDEX:
            return reconstruct_abstract(value)
        if isinstance(value, str):
            return value.replace("||", "\n\n") if is_dublin_core(name) else value
        if isinstance(value, list) and "DOI" in entry.fields:
            return _join_crossref_title(value, entry.fields.get(f"sub{role}"))
        if self._is_table:
            return str(value)
        raise make_input_error(f"{role} must be a string, not {type(value).__name__}")


def format_field_names(names: Iterable[str]) -> str:
    """Return `names` as a comma-separated list for a message, truncated to 1,000 characters."""
    return ", ".join(map(strip_duplicate_marker, names))[:1000] or "none"


def get_display_value(value: Any) -> Any:
    """Return the display value of a keyword, author or date object, or a non-dict `value` as is."""
    if not isinstance(value, dict):
        return value
    if "family" in value:
        return ", ".join(str(value[part]) for part in ("family", "given") if value.get(part))
    keys = ("display_name", "keyword", "name", "author", "date-parts")
    name = next((value[key] for key in keys if key in value), None)
    return name.get("display_name") if isinstance(name, dict) else name


def _join_crossref_title(titles: list[Any], subtitles: Any) -> str:
    """Return the first of `titles` joined to the first of `subtitles`, ignoring translations."""
    parts = titles[:1] + (subtitles[:1] if isinstance(subtitles, list) else [])
    if not all(isinstance(part, str) for part in parts):
        raise make_input_error("a Crossref title must be a list of strings")
    return ": ".join(filter(None, parts))


def _check_text_decoded(text: str, role: Role) -> None:
    """Raise `InputError`, naming `role`, if `text` contains bytes that failed to decode."""
    if not text.isascii() and UNDECODED_BYTE.search(text):
        raise make_input_error(
            t"the {role} is not UTF-8, unlike the rest of the file; set {Option('encoding')}"
        )
