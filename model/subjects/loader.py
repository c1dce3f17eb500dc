"""Open a vocabulary from a path. A source file is built once, into a temporary directory."""

import atexit
import os
import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

from keyphrase.model.errors import VocabularyError
from keyphrase.model.subjects import storage
from keyphrase.model.subjects.vocabulary import SubjectVocabulary

_PREFIX = "keyphrase-vocabulary-"
_MAX_CACHED_VOCABULARIES = 64
_CACHE: dict[Path, tuple[object, SubjectVocabulary]] = {}  # directory: (file version, vocabulary)


def resolve_built_directory(path: str | os.PathLike[str]) -> Path:
    """Return `path` if it is a directory, or else a temporary build of that source file."""
    absolute_path = Path(path).absolute()
    if absolute_path in _CACHE or absolute_path.is_dir():
        return absolute_path
    if not absolute_path.exists():
        raise VocabularyError(f"there is no vocabulary at {path}")
    return _build_temporary_directory(absolute_path, _get_file_version(absolute_path))


def open_vocabulary(path: str | os.PathLike[str]) -> SubjectVocabulary:
    """Return the vocabulary at `path`, a source file or a built directory, from a cache.

    It is reloaded after a rebuild. While its files are missing, the cached copy is returned.
    """
    if (file := Path(path).absolute()).is_file():
        return _open_source_file(file, _get_file_version(file))
    directory = resolve_built_directory(path)
    version, cached = _get_file_version(directory / storage.ARRAYS_FILE), _CACHE.get(directory)
    if cached is None or version not in (None, cached[0]):
        cached = version, _map_directory(directory)
        if len(_CACHE) >= _MAX_CACHED_VOCABULARIES:
            _CACHE.clear()
        _CACHE[directory] = cached
    return cached[1]


def _map_directory(directory: Path) -> SubjectVocabulary:
    """Return the built vocabulary in `directory`, with its arrays memory-mapped."""
    manifest = storage.read_manifest(directory)
    return SubjectVocabulary(manifest, storage.map_arrays(directory / storage.ARRAYS_FILE))


@lru_cache(maxsize=_MAX_CACHED_VOCABULARIES)
def _open_source_file(file: Path, _version: object) -> SubjectVocabulary:
    """Return the vocabulary built from `file`. `_version` is only a cache key.

    Its files are deleted once mapped, since a pool's worker is killed without running `atexit`.
    """
    # Imported here, since workers only open built directories.
    from keyphrase.model.subjects.indexing import build_untrained_vocabulary
    from keyphrase.model.subjects.readers import read_concepts

    vocabulary = build_untrained_vocabulary(read_concepts(file))
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        storage.write_directory(Path(name), vocabulary.manifest, vocabulary.arrays)
        return _map_directory(Path(name))


@lru_cache(maxsize=_MAX_CACHED_VOCABULARIES)
def _build_temporary_directory(file: Path, version: object) -> Path:
    """Return a build of `file` at `version` for other processes. It is removed at exit."""
    vocabulary = _open_source_file(file, version)
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX))
    atexit.register(_remove_directory, directory, os.getpid())
    storage.write_directory(directory, vocabulary.manifest, vocabulary.arrays)
    return directory


def _remove_directory(directory: Path, owner_pid: int) -> None:
    """Delete `directory` if the current process is `owner_pid`."""
    if os.getpid() == owner_pid:  # false in a forked child
        shutil.rmtree(directory, ignore_errors=True)


def _get_file_version(file: Path) -> object:
    """Return a value that changes whenever `file` does, or None if it is not a regular file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if file.is_file() else None
