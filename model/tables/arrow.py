"""Tag an Arrow table or batch."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import pyarrow as pa

from keyphrase.model.tables.columns import Column, find_kept_columns
from keyphrase.model.tables.tagger import Tagger

_ARROW_TYPES = {
    "text": pa.string(),
    "texts": pa.list_(pa.string()),
    "numbers": pa.list_(pa.float64()),
}
_CHUNK_ROW_COUNT = 1024  # converted to Python objects at a time


def tag_arrow(table: Any, tagger: Tagger) -> Any:
    """Return the Arrow table or batch `table` with the columns of `tagger` added."""
    title_index, abstract_index, is_inverted = tagger.find_text_columns(table.schema.names)
    input_table = table.select(find_kept_columns(table.schema.names, tagger.output_columns))
    rows = zip(
        _iterate_column(table, title_index), _iterate_column(table, abstract_index), strict=True
    )
    return append_columns(
        input_table, tagger.output_columns, tagger.compute_columns(rows, is_inverted)
    )


def append_columns(table: Any, columns: Sequence[Column], cells: Sequence[list[Any]]) -> Any:
    """Return `table` with `columns` appended. `cells` has a list of values for each column."""
    for column, values in zip(columns, cells, strict=True):
        table = table.append_column(column.name, pa.array(values, _ARROW_TYPES[column.kind]))
    return table


def convert_to_python(array: Any) -> list[Any]:
    """Return the values of `array` as Python objects.

    A string that is not valid UTF-8, which Spark and Parquet allow, is returned as bytes.
    """
    try:
        return list(array.to_pylist())
    except UnicodeDecodeError:
        return [_convert_scalar(scalar) for scalar in array]


def _convert_scalar(scalar: Any) -> Any:
    """Return `scalar` as a Python object, or as bytes if it is invalid UTF-8."""
    try:
        return scalar.as_py()
    except UnicodeDecodeError as error:
        return error.object


def _iterate_column(table: Any, column_index: int | None) -> Iterator[Any]:
    """Yield the values of the column at `column_index`, or None for each row if that is None."""
    if column_index is None:
        yield from repeat(None, table.num_rows)
        return
    for start in range(0, table.num_rows, _CHUNK_ROW_COUNT):
        yield from convert_to_python(table.column(column_index).slice(start, _CHUNK_ROW_COUNT))
