"""Open a command's output: standard output, or a file that is written atomically."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from keyphrase.model.atomic import write_atomically
from keyphrase.model.errors import KeyphraseError


def check_output_path(path: Path | None, inputs: Iterable[Path]) -> None:
    """Raise `KeyphraseError` if the output `path` is the same file as one of `inputs`."""
    if path and path.is_file():
        input_paths = (
            Path("/dev/stdin") if str(input_path) == "-" else input_path for input_path in inputs
        )
        if any(input_path.exists() and path.samefile(input_path) for input_path in input_paths):
            raise KeyphraseError(f"{path} is an input; choose another output")


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes]]:
    """Yield a binary stream for `path`, or for standard output if `path` is None.

    A regular file is written atomically, and compressed according to its suffix.
    """
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:  # such as /dev/null or a pipe, which must not be replaced
            yield device
    else:
        with (
            write_atomically(path.resolve()) as temporary_path,
            xopen(temporary_path, "wb", threads=0) as file,
        ):
            yield file
