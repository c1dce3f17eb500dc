"""Write results as a human-readable table."""

import shutil
import textwrap
from collections.abc import Iterable
from itertools import zip_longest
from typing import IO

from keyphrase.model.errors import InputError
from keyphrase.model.schema import Result
from keyphrase.service.files.readers.source import replace_control_characters
from keyphrase.service.files.writers.results import RecordResult, WriteOptions

_COLUMN_GAP = 3


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write `results` to `output_file` in three columns; `options.subjects` selects the headers."""
    width = (max(60, min(150, shutil.get_terminal_size().columns)) - 2 * _COLUMN_GAP) // 3

    def write_row(*columns: list[str]) -> None:
        wrapped = (
            [
                line
                for text in column
                for line in _wrap_text(replace_control_characters(text), width)
            ]
            for column in columns
        )
        rows = zip_longest(*wrapped, fillvalue="")
        lines = ("".join(cell.ljust(width + _COLUMN_GAP) for cell in row).rstrip() for row in rows)
        output_file.write(
            "\n".join([*lines, "─" * (3 * width + 2 * _COLUMN_GAP), ""]).encode(errors="replace")
        )
        output_file.flush()

    write_row(
        ["Paper"],
        *([["Subjects"], ["Keyphrases"]] if options.subjects else [["Present"], ["Absent"]]),
    )
    for record, result in results:
        paper_lines = [(record.paper.title or record.paper.abstract)[:300] or str(record.id or "")]
        if isinstance(result, InputError):
            write_row(paper_lines, [f"error: {result}"])
        else:
            paper_lines += [f"({warning.message})" for warning in result.warnings]
            write_row(paper_lines, *_format_result_columns(result))


def _format_result_columns(result: Result) -> tuple[list[str], list[str]]:
    """Return the lines of the two columns for `result`: present and absent phrases.

    If `result` has subjects, the columns are the subjects and all phrases.
    """
    phrases = [
        [_format_scored_text(phrase.text, phrase.score) for phrase in phrase_list]
        for phrase_list in (result.present, result.absent)
    ]
    if result.subjects is None:
        return phrases[0], phrases[1]
    return [
        _format_scored_text(subject.label, subject.score) for subject in result.subjects
    ], phrases[0] + phrases[1]


def _wrap_text(text: str, width: int) -> list[str]:
    """Return `text` as lines of at most `width` characters, with a hanging indent."""
    return [text] if len(text) <= width else textwrap.wrap(text, width, subsequent_indent="  ")


def _format_scored_text(text: str, score: float | None) -> str:
    """Return `text`, prefixed with `score` if there is one."""
    return text if score is None else f"{score:.2f} {text}"
