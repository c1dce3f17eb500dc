"""Read Parquet in batches, converting a column to Python values only on first access."""

import datetime
from collections.abc import Iterator, Mapping
from typing import Any, cast

import pyarrow as pa
import pyarrow.parquet as pq

from keyphrase.model.errors import KeyphraseError
from keyphrase.model.tables.arrow import convert_to_python
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.readers.source import Source

_BATCH_ROWS, _BUFFER_BYTES = 256, 2**20


class Batch:
    """An Arrow record batch, with a cache of the columns converted to Python values."""

    def __init__(self, arrow: Any) -> None:
        self.arrow = arrow
        self.columns: dict[str, list[Any] | None] = dict.fromkeys(arrow.schema.names)

    def get_values(self, name: str) -> list[Any]:
        """Return the column `name` as Python values, converting it on first access."""
        if (values := self.columns[name]) is None:
            try:
                values = self.columns[name] = list(
                    map(_normalise_value, _convert_column(self.arrow.column(name)))
                )
            except (pa.ArrowException, ValueError, OverflowError) as error:
                raise KeyphraseError(f"column {name!r} cannot be converted: {error}") from error
        return values


class Row(Mapping[str, Any]):
    """A lazy mapping from column name to value, for row `index` of `batch`."""

    def __init__(self, batch: Batch, index: int) -> None:
        self.batch, self.index = batch, index

    def __getitem__(self, name: str) -> Any:
        return self.batch.get_values(name)[self.index]

    def __iter__(self) -> Iterator[str]:
        return iter(self.batch.columns)

    def __len__(self) -> int:
        return len(self.batch.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)  # pickle this row without its batch


def read_rows(source: Source) -> Iterator[Entry]:
    """Yield an entry per row of the Parquet file `source`."""
    source.set_encoding("utf-8")  # override the encoding detected from binary data
    row_number = 0
    try:
        with source.open_seekable() as stream:
            # Spark's INT96 timestamps would overflow as nanoseconds, which Spark cannot read.
            file = pq.ParquetFile(
                stream,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",
            )
            if len(set(names := file.schema_arrow.names)) < len(names):
                raise KeyphraseError(f"{source.name}: two columns have the same name; rename one")
            source.is_blank = not file.metadata.num_rows
            for batch in map(Batch, file.iter_batches(_BATCH_ROWS, use_threads=False)):
                for index in range(batch.arrow.num_rows):
                    row_number += 1
                    yield Entry(source, cast(dict[str, Any], Row(batch, index)), row_number, "row")
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = " ".join(str(error).split())
        raise KeyphraseError(f"{source.name} is damaged, or is not Parquet: {reason}") from error


def _convert_column(column: Any) -> list[Any]:
    """Return the Arrow `column` as a list, with maps as dicts and out-of-range times as strings."""
    if pa.types.is_map(column.type):
        return list(column.to_pylist(maps_as_pydicts="lossy"))
    try:
        return convert_to_python(column)
    except ValueError, OverflowError:  # a timestamp outside Python's range
        return convert_to_python(column.cast(pa.string()))


def _normalise_value(value: Any) -> Any:
    """Return `value` as one of the types that other readers produce, and all writers accept."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if value == value else None
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, list | tuple):
        return list(map(_normalise_value, value))
    if isinstance(value, dict):
        return {str(key): _normalise_value(item) for key, item in value.items() if item is not None}
    if type(value) in (datetime.date, datetime.datetime) and not getattr(value, "tzinfo", None):
        return value
    return str(value)
