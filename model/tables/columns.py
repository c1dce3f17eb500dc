"""The columns that tagging adds to a table."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from keyphrase.model.errors import InputError
from keyphrase.model.schema import Result

RowResult = Result | InputError
_EMPTY_RESULT = Result([], [], None, [], "")


class Column(NamedTuple):
    name: str
    kind: Literal["text", "texts", "numbers"]
    get_value: Callable[[Result], Any]

    def compute_cell(self, result: RowResult) -> Any:
        """Return this column's cell for a row's `result`, which may be an error."""
        if isinstance(result, Result):
            return self.get_value(result)
        return f"{result.code}: {result}" if self.name == "error" else self.get_value(_EMPTY_RESULT)


_BASE_COLUMNS = (
    Column("present", "texts", lambda result: [phrase.text for phrase in result.present]),
    Column("absent", "texts", lambda result: [phrase.text for phrase in result.absent]),
    Column("error", "text", lambda _: None),
)
_SCORE_COLUMNS = (
    Column("present_scores", "numbers", lambda result: [phrase.score for phrase in result.present]),
    Column("absent_scores", "numbers", lambda result: [phrase.score for phrase in result.absent]),
)
_DETAIL_COLUMNS = (
    Column("present_keys", "texts", lambda result: [phrase.key for phrase in result.present]),
    Column("absent_keys", "texts", lambda result: [phrase.key for phrase in result.absent]),
    Column(
        "keyphrase_warnings", "texts", lambda result: [warning.code for warning in result.warnings]
    ),
    Column("keyphrase_model", "text", lambda result: result.model or None),
)
_SUBJECT_COLUMNS = (
    Column(
        "subject_labels",
        "texts",
        lambda result: [subject.label for subject in result.subjects or ()],
    ),
    Column(
        "subject_ids", "texts", lambda result: [subject.id for subject in result.subjects or ()]
    ),
    Column(
        "subject_scores",
        "numbers",
        lambda result: [subject.score for subject in result.subjects or ()],
    ),
)


def get_output_columns(scores: bool, details: bool, subjects: bool = False) -> tuple[Column, ...]:
    """Return the columns that tagging adds. Each of the three flags enables a group of them."""
    return (
        _BASE_COLUMNS
        + _SCORE_COLUMNS * scores
        + _SUBJECT_COLUMNS[: 2 + scores] * subjects
        + _DETAIL_COLUMNS * details
    )


def find_kept_columns(names: Sequence[object], added: Sequence[Column]) -> list[int]:
    """Return the indices of the columns in `names` that tagging keeps.

    Columns from an earlier tagging are dropped. Raise InputError if another column has the name of
    one in `added`.
    """
    replaced_names = set()
    if all(column.name in names for column in _BASE_COLUMNS):
        # Subject columns are kept unless they are rewritten. subject_ids alone is a user's column.
        replaces_subjects = _SUBJECT_COLUMNS[0] in added and all(
            column.name in names for column in _SUBJECT_COLUMNS[:2]
        )
        replaced_names = {
            column.name for column in get_output_columns(True, True, replaces_subjects)
        }
    if conflicts := [
        column.name
        for column in added
        if column.name in names and column.name not in replaced_names
    ]:
        message = f"the table already has a column named {conflicts[0]!r}; rename it"
        raise InputError("invalid_request", message)
    return [index for index, name in enumerate(names) if name not in replaced_names]
