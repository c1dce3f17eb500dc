"""One input file, decoded and read within the size limits."""

import codecs
import io
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import IO, Any

from keyphrase.model.encoding import detect_encoding, get_format_suffix
from keyphrase.model.errors import Message, OptionFormatter, format_keyword, format_message
from keyphrase.service.files import limits
from keyphrase.service.files.readers.columns import Columns

BOM = "\ufeff"
_HEAD_BYTES, _CHUNK_SIZE = 2**20, 2**16
_MAX_NUL_COUNT = 4  # text may contain a few; more indicate a binary file
_NEWLINE = re.compile(r"\r?\n|\r")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def replace_control_characters(text: str) -> str:
    """Return `text` with terminal and bidirectional control characters replaced by spaces."""
    return _CONTROL_CHARACTER.sub(" ", text)


def print_notice(message: Message, format_option: OptionFormatter = format_keyword) -> None:
    """Print `message` to standard error, with its options formatted by `format_option`."""
    print(
        f"keyphrase: {replace_control_characters(format_message(message, format_option))}",
        file=sys.stderr,
    )


@dataclass(frozen=True)
class ReadOptions:
    """The user's input options. Those left as None are detected from each file."""

    columns: Columns = Columns()  # noqa: RUF009
    encoding: str | None = None
    format: str | None = None
    separator: str | None = None  # the keyword separator
    notify: Callable[[Message], None] = print_notice  # receives warnings for the user


class Source:
    """An open input file.

    `head` (its first bytes) and their decoded text can be inspected repeatedly. The full content
    can be read only once: as lines, as chunks or in one call.
    """

    def __init__(
        self, name: str, data: IO[bytes], options: ReadOptions, is_only_input: bool
    ) -> None:
        self.name, self.suffix, self.options = name, get_format_suffix(PurePath(name)), options
        self.is_only_input = is_only_input  # True if the job has no other input file
        self.format, self.tail = "text", ""  # `tail` is the text after the last record
        self.content = b""  # set by a reader whose writer patches the original file
        self._file, self.head = data, data.read(_HEAD_BYTES)
        self._stream = io.BufferedReader(_PrefixedStream(self.head, data))
        self.set_encoding(options.encoding or detect_encoding(self.head))

    def set_encoding(self, encoding: str) -> None:
        """Set `encoding`, and recompute the attributes that depend on the decoded `head`."""
        self.encoding = _resolve_codec(encoding, self.head)
        text = self.head.decode(self.encoding, "replace")
        self.has_bom, self.head_text = text.startswith(BOM), text.removeprefix(BOM)
        self.newline = match[0] if (match := _NEWLINE.search(text, 0, _CHUNK_SIZE)) else "\n"
        self.is_text = text.count("\0", 0, 2000) <= _MAX_NUL_COUNT
        self.is_blank = len(self.head) < _HEAD_BYTES and not self.head_text.strip()

    def notify(self, message: Message) -> None:
        """Send the warning `message` to the user, prefixed with the file name."""
        self.options.notify(t"{self.name}: {message}")

    def iter_lines(self) -> Iterator[str]:
        """Yield decoded lines with their endings. Raise if one exceeds the record size limit."""
        read_line = partial(
            self._open_text_stream(self._stream).readline, limits.MAX_RECORD_CHARACTERS + 1
        )
        for line_number, line in enumerate(iter(read_line, ""), start=1):
            if len(line) > limits.MAX_RECORD_CHARACTERS:
                raise limits.make_record_length_error(f"{self.name}, line {line_number}")
            yield line

    def iter_chunks(self) -> Iterator[str]:
        """Return an iterator over the decoded text, in chunks of `_CHUNK_SIZE` characters."""
        return iter(partial(self._open_text_stream(self._stream).read, _CHUNK_SIZE), "")

    def iter_byte_chunks(self) -> Iterator[bytes]:
        """Return an iterator over the content, in chunks of `_CHUNK_SIZE` bytes."""
        return iter(partial(self._stream.read, _CHUNK_SIZE), b"")

    def read_bytes(self) -> bytes:
        """Return the entire content, or raise `KeyphraseError` if it exceeds `MAX_FILE_BYTES`.

        It is spooled to disk until its size is known, so an oversized file uses little memory.
        """
        with tempfile.SpooledTemporaryFile(8 * _HEAD_BYTES) as file:
            for chunk in self.iter_byte_chunks():
                file.write(chunk)
                if file.tell() > limits.MAX_FILE_BYTES:
                    description = "the file, which must be loaded into memory,"
                    raise limits.make_limit_error(
                        self.name, description, limits.MAX_FILE_BYTES, "bytes"
                    )
            file.seek(0)
            return file.read()

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Yield the file if it is seekable, or a temporary copy of a pipe or a compressed file."""
        if isinstance(getattr(self._file, "raw", None), io.FileIO) and self._file.seekable():
            yield self._file
        else:
            with tempfile.TemporaryFile() as copy:
                copy.writelines(self.iter_byte_chunks())
                yield copy

    def read_text(self) -> str:
        """Return the entire content as text, without a byte-order mark."""
        return self.read_bytes().decode(self.encoding, "surrogateescape").removeprefix(BOM)

    def release_buffers(self) -> None:
        """Free the head and the stream buffer, since entries keep this source alive afterwards."""
        self.head, self.head_text, self._stream = (
            b"",
            "",
            io.BufferedReader(_PrefixedStream(b"", io.BytesIO())),
        )

    def _open_text_stream(self, stream: IO[bytes]) -> IO[str]:
        """Return a text reader for `stream`, positioned after any byte-order mark.

        Undecodable bytes become lone surrogates, so they can be written back unchanged.
        """
        text_stream = io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="")
        text_stream.read(self.has_bom)
        return text_stream


def _resolve_codec(encoding: str, head: bytes) -> str:
    """Return the codec for `encoding` that preserves the byte order and BOM of `head`."""
    name = codecs.lookup(encoding).name
    if name in ("utf-16", "utf-32"):
        return name + ("-be" if head.startswith(BOM.encode(f"{name}-be")) else "-le")
    return "utf-8" if name in ("ascii", "utf-8-sig") else name


class _PrefixedStream(io.RawIOBase):
    """Reads the already consumed `head`, then the `rest` of a stream that may not be seekable."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
