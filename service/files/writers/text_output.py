"""Write a text file back in its original encoding."""

from typing import IO

from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.readers.source import BOM, Source


class TextOutput:
    """A text writer that uses the encoding of a single input, or UTF-8 for several inputs."""

    def __init__(self, output_file: IO[bytes], format: str) -> None:
        self._file, self._format, self._encoding = output_file, format, "utf-8"
        self._source: Source | None = None
        self._is_line_start = True

    def begin_entry(self, entry: Entry, allow_conversion: bool = False) -> None:
        """Prepare to write `entry`: at a new input file, emit a byte-order mark or a newline.

        An entry in another format raises `KeyphraseError` unless `allow_conversion` is set.
        """
        if (source := entry.source) is self._source:
            return
        if not allow_conversion:
            check_input_format(entry, self._format)
        if self._source is None and source.format == self._format:
            self._encoding = source.encoding if source.is_only_input else "utf-8"
            self.write(BOM * source.has_bom)
        elif not self._is_line_start:
            self.write(source.newline)
        self._source = source

    def write(self, text: str) -> None:
        """Encode `text` and write it to the output."""
        if text:
            self._is_line_start = text.endswith(("\n", "\r"))
            self._file.write(encode_text(text, self._encoding))

    def filter_encodable(self, phrases: list[str], entry: Entry) -> list[str]:
        """Return the `phrases` that the output can encode; warn of the others, citing `entry`."""
        return filter_encodable(phrases, self._encoding, entry)


def check_input_format(entry: Entry, format: str) -> None:
    """Raise `KeyphraseError` unless `entry` was read from a file in `format`."""
    if entry.source.format != format:
        raise KeyphraseError(
            f"{entry.location}: {format} output needs {format} input; "
            "any input can be written as .ris, .csv, .xlsx or .jsonl"
        )


def filter_encodable(phrases: list[str], encoding: str, entry: Entry) -> list[str]:
    """Return the `phrases` that `encoding` can represent; warn of the others, citing `entry`."""
    encodable = [
        phrase
        for phrase in phrases
        if phrase.encode(encoding, "replace").decode(encoding) == phrase
    ]
    for phrase in phrases:
        if phrase not in encodable:
            reason = "the file's encoding cannot represent it; save the file as UTF-8"
            entry.source.options.notify(
                f"{entry.location}: {phrase!r} is left out, because {reason}"
            )
    return encodable


def encode_text(text: str, encoding: str = "utf-8") -> bytes:
    """Return `text` in `encoding`, restoring undecoded bytes and escaping unencodable text."""
    try:
        return text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:  # such as a lone surrogate from JSON
        if len(text) == 1:
            return text.encode(encoding, "backslashreplace")
        return encode_text(text[: len(text) // 2], encoding) + encode_text(
            text[len(text) // 2 :], encoding
        )
