"""Atomic writes: a file or a directory appears complete or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_TEMPORARY_PREFIX = ".writing-"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same name as `path`, and move it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=_TEMPORARY_PREFIX) as directory:
        temporary_path = Path(directory, "new", path.name)
        temporary_path.parent.mkdir()
        yield temporary_path
        if path.exists() and path.is_dir() == temporary_path.is_dir():
            shutil.copymode(path, temporary_path)  # keeps restrictive permissions
        if not (temporary_path.is_dir() and path.is_dir()):
            temporary_path.replace(path)
            return
        # A directory cannot be renamed over another. The backup is outside the temporary directory,
        # so that no clean-up deletes it before the new directory is in position.
        backup_path = path.with_name(
            f"{path.name}.previous-{Path(directory).name[len(_TEMPORARY_PREFIX) :]}"
        )
        try:
            path.rename(backup_path)
            temporary_path.rename(path)
        finally:
            if not path.exists():
                backup_path.rename(path)
        backup_path.rename(Path(directory, "old"))


def check_writable(path: Path) -> None:
    """Raise the OSError that `write_atomically(path)` would raise, before any long work starts."""
    existing_parent = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryDirectory(dir=existing_parent, prefix=_TEMPORARY_PREFIX).cleanup()
    except OSError as error:
        raise OSError(f"cannot write {path}: {existing_parent}: {error.strerror}") from error


def remove_temporary_directories(directory: Path) -> None:
    """Delete the temporary directories that killed writers left in `directory`.

    No process may be writing to `directory` during the call.
    """
    for temporary_directory in directory.glob(f"{_TEMPORARY_PREFIX}*"):
        shutil.rmtree(temporary_directory)
