"""Compute the cells that are added to a table's rows, which an earlier run may have tagged."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from keyphrase.model import InputError, KeyphraseError, Result
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.formats.registry import FORMATS
from keyphrase.service.files.keywords import (
    SEMICOLON,
    append_keywords,
    pair_with_separator,
    split_keywords,
)
from keyphrase.service.files.readers.columns import (
    get_base_name,
    get_default_separator,
    is_dublin_core,
    match_field_names,
    parse_language_suffix,
)
from keyphrase.service.files.readers.fields import get_display_value
from keyphrase.service.files.writers.results import (
    DSPACE_AUTHORITY,
    RecordResult,
    WriteOptions,
    filter_unsplittable,
    get_subject_ids,
    group_by_source,
)

Cells = dict[str, str]
PhraseFilter = Callable[[list[str], Entry], list[str]]  # keeps phrases that the output can encode
_MODEL_COLUMN, _NOTE_COLUMN = "keyphrase_model", "keyphrase_note"
_PHRASE_KINDS = ("present", "absent")
_SUBJECT_COLUMNS = ("subject_labels", "subject_ids", "subject_scores")
_DSPACE_UNCERTAIN_CONFIDENCE = 500  # a valid value that no person has confirmed
_GENERATED_NOTE = re.compile(r" ?\[keyphrase: [^\[\]]*\]")  # brackets distinguish it from user text


def list_missing_columns(names: Iterable[str], options: WriteOptions) -> list[str]:
    """Return the output columns that `options` requires and that are not in `names`."""
    suffixes = () if options.into else ("keyphrases", "scores")[: 1 + options.scores]
    output_names, existing_names = (
        [f"{kind}_{suffix}" for kind in _PHRASE_KINDS for suffix in suffixes],
        set(names),
    )
    if options.subjects and not options.into:
        output_names += _SUBJECT_COLUMNS[: 2 + options.scores]
    elif options.into and _is_new_dspace_field(options.into, existing_names, options):
        output_names.append(options.into)
    return [
        name for name in (*output_names, _MODEL_COLUMN, _NOTE_COLUMN) if name not in existing_names
    ]


def compute_changed_cells(
    results: Iterable[RecordResult], options: WriteOptions, filter_phrases: PhraseFilter
) -> Iterator[tuple[RecordResult, Cells]]:
    """Yield every one of `results` with its new cell values, by column name, under `options`.

    `filter_phrases` removes phrases that the output cannot encode.
    """
    if not (into := options.into):
        yield from (
            (record_result, _build_result_cells(record_result, options, filter_phrases))
            for record_result in results
        )
        return

    def get_keyword_cells(record_result: RecordResult) -> list[Any]:
        fields = record_result.record.entry.fields
        return [fields[name] for name in _find_keyword_columns(into, tuple(fields))]

    for first_record, file_results in group_by_source(results):
        source = first_record.entry.source
        names = _find_keyword_columns(into, tuple(first_record.entry.fields))
        default_separator = get_default_separator([into, *names], FORMATS[source.format].separator)
        for record_result, separator in pair_with_separator(
            file_results, get_keyword_cells, source, default_separator
        ):
            yield (
                record_result,
                _merge_into_column(record_result, into, separator, options, filter_phrases),
            )


def _is_new_dspace_field(into: str, names: Iterable[str], options: WriteOptions) -> bool:
    """Return True if subjects go `into` a Dublin Core field that is not in `names`.

    DSpace exports no column for an empty field, such as dc.subject.mesh.
    """
    return bool(options.subjects) and is_dublin_core(into) and not match_field_names(into, names)


@lru_cache(maxsize=64)
def _find_keyword_columns(into: str, names: tuple[str, ...]) -> list[str]:
    """Return the `names` that match `into`: the target column, then its other languages."""
    matches = sorted(match_field_names(into, names), key=lambda name: name != into)
    matches.sort(key=lambda name: (parse_language_suffix(name) or "en") != "en")
    translations = (
        name for name in names if matches and get_base_name(name) == get_base_name(matches[0]) != ""
    )
    return list(dict.fromkeys([*matches, *translations]))


def _merge_into_column(
    record_result: RecordResult,
    into: str,
    separator: str,
    options: WriteOptions,
    filter_phrases: PhraseFilter,
) -> Cells:
    """Return the cells that change when the new keywords are appended to the column `into`."""
    result, entry = record_result.result, record_result.record.entry
    names = _find_keyword_columns(into, tuple(entry.fields))
    requires_column = FORMATS[entry.source.format].has_columns
    if not names and requires_column and not _is_new_dspace_field(into, entry.fields, options):
        raise KeyphraseError(f"{entry.location}: no column is named {into!r}")
    texts = [_format_cell_text(entry.fields[name], separator) for name in names] or [""]
    existing = [keyword for text in texts for keyword in split_keywords(text, separator)]
    added_keywords = filter_unsplittable(
        options.select_new_keywords(result, existing), separator, record_result
    )
    if any(DSPACE_AUTHORITY in text for text in texts):
        ids = get_subject_ids(result)
        added_keywords = [
            f"{label}::{ids[label]}::{_DSPACE_UNCERTAIN_CONFIDENCE}" if label in ids else label
            for label in added_keywords
        ]
    changes = {_NOTE_COLUMN: _build_note(record_result, [])}
    if isinstance(result, Result) and (added_keywords := filter_phrases(added_keywords, entry)):
        column = names[0] if names else into
        changes |= {
            column: append_keywords(texts[0], added_keywords, separator),
            _MODEL_COLUMN: result.model,
        }
    return changes if names else {into: ""} | changes


def needs_model_phrases(record_result: RecordResult, options: WriteOptions) -> bool:
    """Return True if writing `record_result` with `options` replaces phrases from an earlier run.

    The user may have edited those cells, so the caller should set `Record.model_phrases`.
    """
    if isinstance(record_result.result, InputError) or not record_result.record.entry.fields.get(
        _MODEL_COLUMN
    ):
        return False
    cells = _format_cells(record_result, options, lambda phrases, _: phrases)
    return any(_find_replaced_cells(record_result.record.entry, cells))


def _build_result_cells(
    record_result: RecordResult, options: WriteOptions, filter_phrases: PhraseFilter
) -> Cells:
    """Return all output cells for `record_result`, moving replaced user text to the note."""
    changes = _format_cells(record_result, options, filter_phrases)
    user_edits = [
        f"Was in {name}: {user_text}"
        for name, old_text in _find_replaced_cells(record_result.record.entry, changes)
        if (user_text := _extract_user_text(record_result, old_text))
    ]
    return changes | {
        _MODEL_COLUMN: getattr(record_result.result, "model", ""),
        _NOTE_COLUMN: _build_note(record_result, user_edits),
    }


def _format_cells(
    record_result: RecordResult, options: WriteOptions, filter_phrases: PhraseFilter
) -> Cells:
    """Return the cells of phrases, subjects and scores for `record_result`, by column name."""
    (record, result), fields, changes = record_result, record_result.record.entry.fields, {}
    for kind in _PHRASE_KINDS:
        phrases = getattr(result, kind, [])
        texts = filter_phrases([phrase.text for phrase in phrases], record.entry)
        changes[f"{kind}_keyphrases"] = SEMICOLON.join(texts)
        if options.scores or f"{kind}_scores" in fields:  # clear stale scores
            scores = (
                str(phrase.score) for phrase in phrases if options.scores and phrase.text in texts
            )
            changes[f"{kind}_scores"] = SEMICOLON.join(scores)
    return (
        changes | _format_subject_cells(record_result, options, filter_phrases)
        if options.subjects
        else changes
    )


def _find_replaced_cells(entry: Entry, changes: Cells) -> Iterator[tuple[str, str]]:
    """Yield the name and old text of every non-score cell of `entry` that `changes` replaces."""
    for name, new_text in changes.items():
        old_text = (
            ""
            if name.endswith("_scores")
            else _format_cell_text(entry.fields.get(name), SEMICOLON).strip()
        )
        if old_text not in ("", new_text):
            yield name, old_text


def _format_subject_cells(
    record_result: RecordResult, options: WriteOptions, filter_phrases: PhraseFilter
) -> Cells:
    """Return the cells of subject labels, ids and scores for `record_result`, by column name."""
    entry, subjects = (
        record_result.record.entry,
        getattr(record_result.result, "subjects", None) or [],
    )
    labels = filter_phrases([subject.label for subject in subjects], entry)
    ids = [subject.id for subject in subjects if subject.label in labels]
    scores = [
        str(subject.score) for subject in subjects if options.scores and subject.label in labels
    ]
    has_scores = options.scores or _SUBJECT_COLUMNS[2] in entry.fields  # clear stale scores
    cells = map(SEMICOLON.join, (labels, ids, scores))
    return dict(zip(_SUBJECT_COLUMNS[: 2 + has_scores], cells, strict=False))


def _extract_user_text(record_result: RecordResult, old_text: str) -> str:
    """Return the phrases in the cell `old_text` that the model could not have generated."""
    from keyphrase.model.text.matching import compute_phrase_key  # it imports numpy, which is slow

    if isinstance(record_result.result, InputError) or not record_result.record.entry.fields.get(
        _MODEL_COLUMN
    ):
        return old_text
    model_keys = set(map(compute_phrase_key, record_result.record.model_phrases))
    return SEMICOLON.join(
        phrase.strip()
        for phrase in old_text.split(";")
        if phrase.strip() and compute_phrase_key(phrase) not in model_keys
    )


def _build_note(record_result: RecordResult, user_edits: list[str]) -> str:
    """Return the note cell: the user's text, `user_edits`, then this run's error or warnings."""
    result, entry = record_result.result, record_result.record.entry
    if isinstance(result, InputError):
        messages = [str(result).removeprefix(f"{entry.source.name}, ")]
    else:
        messages = [warning.message for warning in result.warnings]
    message = SEMICOLON.join(messages).replace("[", "(").replace("]", ")")
    message = message.encode("ascii", "backslashreplace").decode()
    user_text = _GENERATED_NOTE.sub(
        "", _format_cell_text(entry.fields.get(_NOTE_COLUMN), SEMICOLON)
    )
    user_text = SEMICOLON.join(filter(None, [user_text, *user_edits]))
    return " ".join(filter(None, [user_text, message and f"[keyphrase: {message}]"]))


def _format_cell_text(cell: Any, separator: str) -> str:
    """Return `cell` as a string, joining a list with `separator`."""
    if isinstance(cell, list):
        return separator.join(str(get_display_value(item)) for item in cell)
    return "" if cell is None else str(cell)
