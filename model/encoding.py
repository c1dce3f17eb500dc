"""Decompression, character-encoding detection and record size limits for input files."""

import sys
from collections.abc import Iterator
from compression import lzma, zlib, zstd
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePath
from typing import IO

from xopen import xopen

from keyphrase.model.errors import KeyphraseError

MAX_RECORD_CHARACTERS, MAX_RECORD_LINES = 10_000_000, 500_000
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Yield the decompressed byte stream of `path`, or standard input if `path` is `-`."""
    try:
        is_stdin = str(path) == "-"
        with nullcontext(sys.stdin.buffer) if is_stdin else xopen(path, "rb", threads=0) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise KeyphraseError(f"cannot read {path}: {reason}") from error


def get_format_suffix(path: PurePath) -> str:
    """Return the lower-case suffix of `path`, ignoring compression: `.csv` for `a.CSV.gz`."""
    is_compressed = path.suffix.lower() in _COMPRESSION_SUFFIXES
    return (PurePath(path.stem) if is_compressed else path).suffix.lower()


def detect_encoding(head: bytes) -> str:
    """Return the name of the encoding of a file that starts with `head`; by default UTF-8."""
    import chardet  # slow to import, and most commands read no file

    detection = chardet.detect(
        head, max_bytes=len(head) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    return detection["encoding"] or "utf-8"
