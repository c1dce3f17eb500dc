"""Errors that the user can correct, and messages that refer to options by name.

A message is a string or a template string. An `Option` in a template stays data until an interface
formats it, as `--title-column` on the command line, for example:

    raise KeyphraseError(t"{path} has no title; set {Option('title_column')}")

To wrap an error, interpolate it in a template: `t"{location}: {error}"`. An f-string or
`str(error)` formats its options as Python keywords, which no interface can undo.
"""

import traceback
from collections.abc import Callable, Iterator
from string.templatelib import Interpolation, Template, convert
from typing import NamedTuple


class Option(NamedTuple):
    """A reference to an option by its Python `name`, with the suggested `value`, if any."""

    name: str
    value: str | None = None


type Message = str | Template
type OptionFormatter = Callable[[Option], str]


def format_keyword(option: Option) -> str:
    """Return `option` as a Python keyword argument: `title_column`, or `device='cpu'`."""
    return option.name if option.value is None else f"{option.name}={option.value!r}"


def format_message(message: object, format_option: OptionFormatter = format_keyword) -> str:
    """Return the text of `message` (a `Message` or an exception), using `format_option`."""
    parts = _split_message(message)
    return "".join(format_option(part) if isinstance(part, Option) else part for part in parts)


def _split_message(message: object) -> Iterator[str | Option]:
    """Yield the text and the options of `message`, expanding nested templates and errors."""
    match message:
        case KeyphraseError():
            yield from message.parts
        case Template():
            yield from (part for segment in message for part in _split_message(segment))
        case Interpolation(value, _, None, ""):
            yield from _split_message(value)
        case Interpolation(value, _, conversion, format_spec):
            yield format(convert(value, conversion), format_spec)
        case _:
            yield message if isinstance(message, Option) else str(message)


class KeyphraseError(Exception):
    """An error that is shown to the user as one line, with no traceback."""

    def __init__(self, message: Message = "") -> None:
        # Only strings and options are stored, so the error pickles whatever was interpolated.
        self.parts: tuple[str | Option, ...] = tuple(_split_message(message))
        super().__init__(format_message(self))


class InputError(KeyphraseError, ValueError):
    """An invalid paper or option. `code` is a stable name for the kind of error."""

    def __init__(self, code: str, message: Message) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[type[InputError], tuple[str, str], dict[str, object]]:
        return InputError, (self.code, str(self)), {"parts": self.parts}


class BundleError(KeyphraseError):
    """A bundle that is missing, corrupt or from a newer release."""


class VocabularyError(KeyphraseError):
    """A vocabulary that cannot be read, or a built one that is corrupt or from a newer release."""


class DeviceError(KeyphraseError):
    """The requested device cannot be used."""


class WorkerError(KeyphraseError):
    """A worker exited, timed out or could not start. A retry of the same paper may succeed."""


class GpuFullError(WorkerError):
    """Other processes have allocated the GPU memory that a worker needs."""


class GpuLostError(WorkerError):
    """A CUDA error has left the GPU unusable by this process."""


class EngineError(KeyphraseError):
    """The engine failed on a paper in another process. `trace` summarises that traceback."""

    trace = ""


def format_trace(error: BaseException) -> str:
    """Return the type and stack frames of `error`, without its message, which may quote input."""
    frames = (
        f"{frame.f_globals.get('__name__')}:{line_number} in {frame.f_code.co_name}"
        for frame, line_number in traceback.walk_tb(error.__traceback__)
    )
    local_trace = f"{type(error).__name__} at {' > '.join(frames)}"
    return (error.trace or local_trace) if isinstance(error, EngineError) else local_trace
