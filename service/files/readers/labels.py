"""Read the existing keywords of records as labels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from keyphrase.model.errors import InputError, KeyphraseError, Option
from keyphrase.model.schema import Paper
from keyphrase.service.files.entries import Record
from keyphrase.service.files.formats.registry import FORMATS
from keyphrase.service.files.keywords import SEMICOLON, pair_with_separator, split_keywords
from keyphrase.service.files.readers.columns import (
    Columns,
    get_default_separator,
    is_subject_field,
)
from keyphrase.service.files.readers.fields import UNDECODED_BYTE
from keyphrase.service.files.readers.source import Source


class _RawPaper(NamedTuple):
    """A paper with its keyword cells, before they are split into labels."""

    location: str
    paper: Paper
    cells: dict[str, Any]  # by field name; several if there is a column per language


def attach_labels(
    records: Iterable[Record], source: Source, default_separator: str | None
) -> Iterator[Paper]:
    """Yield the papers of `records`, from `source`, with their existing keywords as keyphrases.

    `default_separator` is the keyword separator that the format implies, if any.
    """
    papers: Iterator[_RawPaper] = map(_extract_raw_paper, records)
    if source.options.columns.labels_are_subjects:
        papers = _drop_free_keywords(list(papers))
    for first_paper in papers:
        if not any(isinstance(cell, str) for cell in first_paper.cells.values()):
            yield _parse_labels(first_paper, SEMICOLON)  # a list needs no separator detection
            continue
        default_separator = get_default_separator(first_paper.cells, default_separator)
        pairs = pair_with_separator(
            chain([first_paper], papers),
            lambda paper: paper.cells.values(),
            source,
            default_separator,
        )
        yield from (_parse_labels(paper, separator) for paper, separator in pairs)


def get_label_cells(record: Record) -> dict[str, Any]:
    """Return the cells that contain the existing labels of `record`, by field name."""
    fields, columns = record.entry.fields, record.entry.source.options.columns
    return {name: fields[name] for name in _find_label_fields(tuple(fields), columns)}


def get_default_label_separator(record: Record) -> str | None:
    """Return the keyword separator that the format or the field names of `record` imply, if any."""
    return get_default_separator(
        get_label_cells(record), FORMATS[record.entry.source.format].separator
    )


@lru_cache(maxsize=64)
def _find_label_fields(names: tuple[str, ...], columns: Columns) -> list[str]:
    """Return the highest-priority group of label fields among `names`, according to `columns`."""
    return next(iter(columns.find_fields("labels", names)), [])


def _extract_raw_paper(record: Record) -> _RawPaper:
    """Return the paper and keyword cells of `record`. Raise `KeyphraseError` if it is invalid."""
    entry = record.entry
    if record.error:
        raise KeyphraseError(t"{entry.location}: {record.error}") from record.error
    cells = get_label_cells(record)
    if entry.source.options.columns.labels_are_subjects:
        cells = {name: _normalise_subjects(cell) for name, cell in cells.items()}
    return _RawPaper(entry.location, record.paper, cells)


def _drop_free_keywords(papers: list[_RawPaper]) -> Iterator[_RawPaper]:
    """Yield `papers`. If any has a subject field, clear the keyword cells of those that do not."""
    has_subjects = [any(map(is_subject_field, raw_paper.cells)) for raw_paper in papers]
    keeps_all = not any(has_subjects)
    for raw_paper, is_kept in zip(papers, has_subjects, strict=True):
        yield raw_paper if is_kept or keeps_all else raw_paper._replace(cells={})


def _normalise_subjects(cell: Any) -> Any:
    """Return `cell` with numeric ids, and subject objects as in our results, as strings."""
    if isinstance(cell, list):
        return [item if isinstance(item, list) else _normalise_subjects(item) for item in cell]
    if isinstance(cell, dict):
        cell = next((cell[key] for key in ("id", "uri", "label") if key in cell), cell)
    return str(cell) if isinstance(cell, int) else cell


def _parse_labels(raw_paper: _RawPaper, separator: str) -> Paper:
    """Return the paper of `raw_paper`, with its cells split at `separator` as its keyphrases."""
    try:
        labels = [
            label for cell in raw_paper.cells.values() for label in split_keywords(cell, separator)
        ]
        if labels:
            raw_paper.paper.validate()
    except InputError as error:
        raise KeyphraseError(t"{raw_paper.location}: {error}") from error
    if UNDECODED_BYTE.search("".join(labels)):
        raise KeyphraseError(
            t"{raw_paper.location}: a keyword is not UTF-8; set {Option('encoding')}"
        )
    keyphrases = dict.fromkeys(labels) if len(raw_paper.cells) > 1 else labels
    return replace(raw_paper.paper, keyphrases=tuple(keyphrases))
