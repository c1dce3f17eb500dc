"""The format module for Parquet. Detection does not require PyArrow."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import IO

from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.writers.results import RecordResult, WriteOptions


def matches_format(source: Source) -> bool:
    """Return True if `source` starts with the Parquet signature, followed by binary data."""
    # A footer length or a page header follows the signature, and neither is printable.
    return source.head.startswith(b"PAR1") and not source.head[4:5].decode("latin-1").isprintable()


def read(source: Source) -> Iterator[Entry]:
    """Return an iterator over the entries for the rows of `source`."""
    _require_pyarrow()
    from keyphrase.service.files.formats.parquet.reading import read_rows

    return read_rows(source)


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write `results` to `output_file` as Parquet, with the columns that `options` selects."""
    _require_pyarrow()
    from keyphrase.model.tables.columns import get_output_columns
    from keyphrase.service.files.formats.parquet.writing import write_rows

    if options.into:
        raise KeyphraseError(
            t"{Option('into')} does not apply to Parquet, where phrases get their own columns"
        )
    write_rows(
        results, output_file, get_output_columns(options.scores, True, bool(options.subjects))
    )


def _require_pyarrow() -> None:
    """Raise `KeyphraseError` if PyArrow is not installed."""
    if not find_spec("pyarrow"):
        raise KeyphraseError('Parquet needs the parquet extra: pip install ".[parquet]"')
