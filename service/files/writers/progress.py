"""Save the output lines of an unfinished run in a hidden file, so that it can be resumed."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from keyphrase.model.errors import KeyphraseError


@contextmanager
def open_progress_file(
    output: Path, inputs: Sequence[Path], settings: object
) -> Iterator[IO[bytes]]:
    """Yield the progress file for `output`, positioned at the first of its complete lines.

    Saved lines are discarded if `inputs` or `settings` have changed. The file is deleted if the
    block succeeds.
    """
    input_stats = [
        (str(input_path.resolve()), (stat := input_path.stat()).st_size, stat.st_mtime_ns)
        for input_path in inputs
    ]
    fingerprint = (
        hashlib.sha256(repr((input_stats, settings)).encode()).hexdigest().encode() + b"\n"
    )
    path = output.with_name(f".{output.name}.progress")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _acquire_lock(Path(f"{path}.lock"), output):
        try:
            # Only the owner can read it, since the output may be private.
            with open(path, "a+b", opener=partial(os.open, mode=0o600)) as file:
                file.seek(0)
                if file.readline() == fingerprint:
                    file.truncate(len(fingerprint) + _measure_complete_lines(file))
                else:
                    file.truncate(0)
                    file.write(fingerprint)
                file.seek(len(fingerprint))
                yield file
        finally:  # after closing, because Windows cannot delete an open file
            if path.exists() and path.stat().st_size <= len(fingerprint):  # no line was saved
                path.unlink()
        path.unlink(missing_ok=True)


@contextmanager
def _acquire_lock(path: Path, output: Path) -> Iterator[None]:
    """Hold the lock file `path` during the block. Raise if another run is writing `output`."""
    try:
        lock = FileLock(path, blocking=False).acquire()
    except Timeout:
        raise KeyphraseError(f"another run is writing {output}") from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):  # on Windows it is already deleted, or open in another run
            path.unlink()


def _measure_complete_lines(file: IO[bytes]) -> int:
    """Return the byte length of the complete JSON lines from the current position of `file`."""
    length = 0
    for line in file:
        try:
            json.loads(line)
        except ValueError:
            break
        length += len(line) * line.endswith(b"\n")
    return length
