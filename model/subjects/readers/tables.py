"""Read a vocabulary from a table with a header, from Annif's TSV, or from a list of terms."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, NamedTuple

from keyphrase.model.delimited import (
    DELIMITERS,
    HEADER_SEARCH_ROWS,
    Quoting,
    Row,
    parse_rows,
    unquote_cell,
)
from keyphrase.model.errors import KeyphraseError, VocabularyError
from keyphrase.model.subjects.concepts import UNTAGGED, Concepts, normalise_whitespace

# Within a role, the most specific name comes first.
_NAMES_BY_ROLE = {
    "id": "id uri identifier conceptid termid descriptorui code",
    "label": """label preflabel preferredlabel preferredterm term terms heading descriptor subject
        name""",
    "synonyms": "synonyms synonym altlabel altlabels usedfor",
    "broader": "broader broaderterm broaderterms parent",
    "deprecated": "deprecated obsolete",
}
_ROLE_BY_NAME = {name: role for role, names in _NAMES_BY_ROLE.items() for name in names.split()}
_NAME_WITH_LANGUAGE = re.compile(r"(.+?)[\W_]+([a-z]{2})(?:[_-][a-z]{2})?[\])]?")
_ANNIF_ID = re.compile(r"<\S+>|https?://\S+")
_UNDECODED = re.compile("[\udc80-\udcff]")
_MAX_LINE_CHARACTERS = 1_000_000


class _Column(NamedTuple):
    position: int
    role: str
    language: str = UNTAGGED


_ANNIF_COLUMNS, _LIST_COLUMNS = [_Column(0, "id"), _Column(1, "label")], [_Column(0, "label")]


def read_text(text: IO[str], file_name: str, is_list: bool) -> Concepts:
    """Return the concepts in the delimited `text`. Errors refer to `file_name`.

    If `is_list` is true and there is no header, a comma is part of its term.
    """
    lines = _read_lines(text, file_name)
    sample = list(islice(lines, 10 * HEADER_SEARCH_ROWS))

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        """Return the numbers of known columns and of cells in the header that it gives."""
        rows = (row for line in sample for row in parse_rows([line], delimiter, "lenient", ""))
        header, columns = _find_header(list(islice(_strip_rows(rows), HEADER_SEARCH_ROWS)))
        return len(columns), len(header.cells)

    delimiter = max(DELIMITERS, key=score_delimiter)
    if score_delimiter(delimiter)[1] < 2:  # one column, or no header
        has_tabs = any("\t" in line.strip() for line in sample)
        delimiter = "\t" if has_tabs or is_list else _find_common_delimiter(sample)
    # Between tabs, a quote is nearly always part of the label.
    quoting: Quoting = "none" if delimiter == "\t" else "strict"
    try:
        rows = parse_rows(chain(sample, lines), delimiter, quoting, file_name)
        return _parse_concepts(rows, file_name)
    except KeyphraseError as error:
        raise VocabularyError(t"{error}") from error


def read_workbook(file: IO[bytes], file_name: str) -> Concepts:
    """Return the concepts in the first sheet of `file`. Errors refer to `file_name`."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        sheet = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0, load_merged_cells=False)
        rows = (
            Row(number, [str(cell).removesuffix(".0" * isinstance(cell, float)) for cell in cells])
            for number, cells in enumerate(sheet.iter_rows(), start=1)
        )
        return _parse_concepts(rows, file_name)
    except CalamineError as error:
        raise VocabularyError(f"{file_name} is not a readable workbook: {error}") from error


def _read_lines(text: IO[str], file_name: str) -> Iterator[str]:
    """Yield the lines of `text`, and raise for one that is too long or did not decode."""
    for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > _MAX_LINE_CHARACTERS:
            limit = f"the limit of {_MAX_LINE_CHARACTERS:,} characters"
            raise VocabularyError(f"{file_name}, line {number} is over {limit}")
        if not line.isascii() and _UNDECODED.search(line):
            raise VocabularyError(
                f"{file_name}, line {number}: a byte cannot be decoded; save the file as UTF-8"
            )
        yield line.lstrip("\ufeff")


def _find_common_delimiter(lines: list[str]) -> str:
    """Return a delimiter that is in all `lines`, else a tab: in a list only some have a comma."""
    unquoted_lines = [re.sub('"[^"]*"', "", line) for line in lines if line.strip()]
    return next((d for d in DELIMITERS if all(d in line for line in unquoted_lines)), "\t")


def _strip_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield the non-blank `rows`, with cells stripped and unquoted, and no trailing blank cell."""
    for number, cells, text, quotes in rows:
        if quotes == "literal" and '"' in text:
            cells = [unquote_cell(cell.strip()) for cell in cells]
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(number, cells)


def _find_header(rows: Sequence[Row]) -> tuple[Row, list[_Column]]:
    """Return the row that names the most columns, including a label, and those columns.

    Without a header both are empty. A lone "Name" below the first row is a term of a list.
    """
    header, header_columns = Row(0, []), list[_Column]()
    for index, row in enumerate(rows):
        columns = [column for n, cell in enumerate(row.cells) if (column := _parse_column(n, cell))]
        may_be_header = not index or len(columns) > 1 or len(row.cells) > len(rows[index - 1].cells)
        has_label = any(column.role == "label" for column in columns)
        if may_be_header and has_label and len(columns) > len(header_columns):
            header, header_columns = row, columns
    return header, header_columns


def _parse_column(position: int, cell: str) -> _Column | None:
    """Return the column that the header `cell` names, or None if the name is unknown."""
    name = cell[:100].strip().lower().removeprefix("skos:")
    if role := _ROLE_BY_NAME.get(re.sub(r"[\W_]", "", name)):
        return _Column(position, role)
    match = _NAME_WITH_LANGUAGE.fullmatch(name)
    role = _ROLE_BY_NAME.get(re.sub(r"[\W_]", "", match[1])) if match else None
    return _Column(position, role, match[2]) if match and role in ("label", "synonyms") else None


def _parse_concepts(rows: Iterable[Row], file_name: str) -> Concepts:
    """Return the concepts in `rows`, without deprecated ones, and with broader labels as ids."""
    rows, concepts = _strip_rows(rows), Concepts(file_name)
    first_rows = list(islice(rows, HEADER_SEARCH_ROWS))
    (header_number, names, *_), columns = _find_header(first_rows)
    width = len(names)
    if not columns:
        is_annif = any(len(r.cells) > 1 and _ANNIF_ID.fullmatch(r.cells[0]) for r in first_rows)
        columns, width = (_ANNIF_COLUMNS, 3) if is_annif else (_LIST_COLUMNS, 1)
    else:  # of two columns with one role, the one with the more specific name is used
        columns.sort(key=lambda column: _rank_column_name(names[column.position]))
    deprecated_ids = set()
    for number, cells, _, _ in chain(first_rows, rows):
        if number <= header_number or cells == names:
            continue
        try:
            if len(cells) > width:
                raise ValueError(
                    f"it has more cells ({len(cells)}) than the header ({width}); "
                    "quote any cell that contains the delimiter"
                    if names
                    else "it has several cells, so the table needs a column named label"
                )
            if id := _add_concept(concepts, columns, [*cells, *[""] * (width - len(cells))]):
                deprecated_ids.add(id)
        except ValueError as error:
            raise VocabularyError(f"{file_name}, line {number}: {error}") from error
    for id in deprecated_ids:
        del concepts[id]
    ids = {label: id for id, concept in concepts.items() for label in concept.preferred.values()}
    ids |= {f"{id}.0": id for id in concepts if id.isdigit()}  # pandas saves nullable ints so
    for concept in concepts.values():
        concept.broader = [
            name if name in concepts else ids.get(name, name) for name in concept.broader
        ]
    return concepts


def _rank_column_name(name: str) -> int:
    """Return the index of the column `name` among the known names."""
    normalised = re.sub(r"[\W_]", "", name.lower().removeprefix("skos:"))
    return next(index for index, known in enumerate(_ROLE_BY_NAME) if normalised.startswith(known))


def _add_concept(
    concepts: Concepts, columns: Sequence[_Column], cells: Sequence[str]
) -> str | None:
    """Add the concept in a row's `cells` to `concepts`, and return its id if it is deprecated."""
    values: dict[tuple[str, str], str] = {}
    for position, role, language in columns:
        values.setdefault((role, language), cells[position])
    labels = {language: v for (role, language), v in values.items() if role == "label" and v}
    if not labels:
        raise ValueError("it has no label")
    if not (id := _normalise_id(values.get(("id", UNTAGGED), next(iter(labels.values()))))):
        raise ValueError("it has no id")
    concept = concepts[id]
    for language, label in labels.items():
        if (existing_label := concept.preferred.get(language)) not in (
            None,
            normalise_whitespace(label),
        ):
            raise ValueError(f"the id {id} already has the label {existing_label!r}")
        concept.add_label(label, language, True)
    for (role, language), value in values.items():
        if role == "synonyms":
            for synonym in value.split("|"):
                concept.add_label(synonym, language, False)
        elif role == "broader":
            concept.broader += filter(None, map(_normalise_id, value.split("|")))
    return id if values.get(("deprecated", UNTAGGED), "").lower() in ("true", "yes", "1") else None


def _normalise_id(id: str) -> str:
    """Return `id` on one line, without enclosing angle brackets."""
    id = normalise_whitespace(id)
    return id[1:-1] if id.startswith("<") and id.endswith(">") else id
