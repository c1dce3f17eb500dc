"""The record types that the readers of all formats yield."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from keyphrase.model.errors import InputError, Message
from keyphrase.model.schema import Paper
from keyphrase.service.files.readers.source import Source


@dataclass(slots=True)
class Entry:
    """One record of a file, with its raw fields and source text.

    In a text format that is written back, concatenating `before`, `text` and `after` of all entries
    reproduces the file.
    """

    source: Source
    fields: dict[str, Any]
    number: int = 0  # 0 when the file is one paper
    unit: str = "line"
    error: InputError | None = None
    before: str = ""
    text: str = ""
    after: str = ""
    layout: Any = None  # format-specific data that the writer needs

    @property
    def location(self) -> str:
        """The file name and the line, row or record number, for error messages."""
        return self.source.name + (f", {self.unit} {self.number}" if self.number else "")


@dataclass(slots=True)
class Record:
    """The paper parsed from `entry`, or the `error` that prevented parsing."""

    entry: Entry
    id: object = None
    paper: Paper = Paper()  # noqa: RUF009
    error: InputError | None = None
    # For a row that an earlier run tagged: every phrase that the model could have written. A
    # table writer uses them to tell generated phrases from those that the user typed.
    model_phrases: Sequence[str] = ()


def make_input_error(message: Message) -> InputError:
    """Return an `InputError` with the code `invalid_request` and `message`."""
    return InputError("invalid_request", message)
