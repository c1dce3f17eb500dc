"""Write Parquet: the input columns, and the phrases as list columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from keyphrase.model.errors import KeyphraseError
from keyphrase.model.tables.arrow import append_columns
from keyphrase.model.tables.columns import Column, RowResult, find_kept_columns
from keyphrase.service.files.formats.parquet.reading import Batch, Row
from keyphrase.service.files.formats.parquet.type_inference import (
    ResultBatch,
    build_inferred_batches,
)
from keyphrase.service.files.writers.results import RecordResult

_ROW_GROUP_BYTES = 16 * 2**20
# Readers prefer these copies of the input schema to the real one, and would miss the new columns.
_STALE_SCHEMA_KEYS = (b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema")


def write_rows(
    results: Iterable[RecordResult], output_file: IO[bytes], added_columns: Sequence[Column]
) -> None:
    """Write the input columns of `results` and `added_columns` to `output_file`."""
    tables = (
        _append_result_columns(input_table, results, added_columns)
        for input_table, results in _build_input_batches(iter(results))
    )
    first_table = next(tables)
    metadata = {
        key: value
        for key, value in (first_table.schema.metadata or {}).items()
        if key not in _STALE_SCHEMA_KEYS
    }
    with pq.ParquetWriter(
        output_file, first_table.schema.with_metadata(metadata), compression="zstd"
    ) as writer:
        row_group, byte_count = [], 0
        for table in chain([first_table], tables):
            row_group.append(table)
            if (byte_count := byte_count + table.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(row_group))
                row_group, byte_count = [], 0
        if row_group:
            writer.write_table(pa.concat_tables(row_group))


def _append_result_columns(
    input_table: Any, results: Sequence[RowResult], added_columns: Sequence[Column]
) -> Any:
    """Return `input_table` with `added_columns` computed from `results`, replacing stale ones."""
    cells = [list(map(column.compute_cell, results)) for column in added_columns]
    return append_columns(
        input_table.select(find_kept_columns(input_table.schema.names, added_columns)),
        added_columns,
        cells,
    )


def _build_input_batches(results: Iterator[RecordResult]) -> Iterator[ResultBatch]:
    """Return at least one table of the input columns of `results`, all with one schema.

    The schema is that of the first readable file if it is Parquet, and is otherwise inferred.
    """
    peeked_results = []
    for record_result in results:
        peeked_results.append(record_result)
        if batch := _get_batch(record_result):
            return _reuse_input_batches(
                chain(peeked_results, results),
                batch,
                record_result.record.entry.source.is_only_input,
            )
        if not _is_unreadable_file(record_result):
            break
    return build_inferred_batches(chain(peeked_results, results))


def _reuse_input_batches(
    results: Iterable[RecordResult], first_batch: Batch, is_only_input: bool
) -> Iterator[ResultBatch]:
    """Yield the Parquet batches that `results` were read from, in the schema of `first_batch`."""
    schema = first_batch.arrow.schema
    if not is_only_input:  # an unreadable file becomes a row of nulls
        schema = pa.schema([field.with_nullable(True) for field in schema], schema.metadata)
    for _, group in groupby(
        results, lambda record_result: id(_get_batch(record_result) or record_result)
    ):
        rows = list(group)
        yield _get_input_table(rows, schema), [record_result.result for record_result in rows]


def _get_input_table(rows: Sequence[RecordResult], schema: Any) -> Any:
    """Return the input batch of `rows` cast to `schema`. Raise if their columns do not match."""
    entry, batch = rows[0].record.entry, _get_batch(rows[0])
    if all(map(_is_unreadable_file, rows)):
        return pa.table([pa.nulls(len(rows), field.type) for field in schema], schema=schema)
    if batch and set(batch.columns) == set(schema.names):
        table = pa.Table.from_batches([batch.arrow]).select(schema.names)
        pairs = zip(table.schema.types, schema.types, strict=True)
        if all(actual == expected or pa.types.is_null(actual) for actual, expected in pairs):
            return table.cast(schema)
    raise KeyphraseError(
        f"{entry.source.name} has other columns or types than the first Parquet file; "
        "write it to a separate output"
    )


def _get_batch(result: RecordResult) -> Batch | None:
    """Return the Parquet batch that `result` was read from, or None for another format."""
    fields: object = result.record.entry.fields
    return fields.batch if isinstance(fields, Row) else None


def _is_unreadable_file(result: RecordResult) -> bool:
    """Return True if `result` is the error record for an entire file."""
    return bool(result.record.error) and not result.record.entry.number
