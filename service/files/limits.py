"""Size limits on input files. `docs/files.md` documents them."""

import io

from keyphrase.model import encoding
from keyphrase.model.errors import KeyphraseError

MAX_RECORD_CHARACTERS = encoding.MAX_RECORD_CHARACTERS  # the model's lower limit applies first
MAX_RECORD_LINES = encoding.MAX_RECORD_LINES
MAX_COLUMNS = 16_384  # as in Excel
MAX_FILE_BYTES = 256_000_000  # decompressed, for a format that is loaded into memory
MAX_SHEET_CELLS = 10_000_000
MAX_SPOOL_DEPTH = 500  # nesting levels in a record that is buffered on disk


def make_limit_error(location: str, description: str, limit: int, unit: str) -> KeyphraseError:
    """Return the error for `description`, at `location`, exceeding `limit` (counted in `unit`)."""
    return KeyphraseError(f"{location}: {description} is over the limit of {limit:,} {unit}")


def make_record_length_error(location: str) -> KeyphraseError:
    """Return the error for a record at `location` that exceeds `MAX_RECORD_CHARACTERS`."""
    return make_limit_error(location, "a record", MAX_RECORD_CHARACTERS, "characters")


class GapBuffer:
    """Accumulates the text between two records, so that it can be written back."""

    def __init__(self, location: str) -> None:
        self._location, self._buffer = location, io.StringIO(newline="")

    def append_text(self, text: str) -> None:
        """Append `text`. Raise `KeyphraseError` if the buffer exceeds `MAX_FILE_BYTES`."""
        self._buffer.write(text)
        if self._buffer.tell() > MAX_FILE_BYTES:
            raise make_limit_error(
                self._location, "text outside records", MAX_FILE_BYTES, "characters"
            )

    def drain_text(self) -> str:
        """Return the buffered text and clear the buffer."""
        if text := self._buffer.getvalue():
            self._buffer = io.StringIO(newline="")
        return text
