"""Infer Arrow column types for records from formats that have no schema."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from keyphrase.model.tables.columns import RowResult
from keyphrase.service.files import limits
from keyphrase.service.files.readers.columns import DUPLICATE_MARKER
from keyphrase.service.files.spool import spool_items
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.payloads import serialize_json

ResultBatch = tuple[Any, Sequence[RowResult]]  # a table, and its rows' results
_BATCH_ROWS, _MAX_EXACT_FLOAT_INTEGER = 256, 2**53
_ARROW_TYPES = {
    frozenset({"bool"}): pa.bool_(),
    frozenset({"int"}): pa.int64(),
    frozenset({"long"}): pa.int64(),
    frozenset({"int", "long"}): pa.int64(),
    frozenset({"float"}): pa.float64(),
    frozenset({"int", "float"}): pa.float64(),
    frozenset({"date"}): pa.date32(),
    frozenset({"datetime"}): pa.timestamp("us"),
    frozenset({"string_list"}): pa.list_(pa.string()),
}


def build_inferred_batches(results: Iterable[RecordResult]) -> Iterator[ResultBatch]:
    """Yield the input fields of `results` as Arrow tables with one inferred schema.

    Mixed or nested values become strings. Rows are spooled to disk, because the last may add a
    column or change a type.
    """
    column_types: dict[str, set[str]] = defaultdict(set)

    def scan_rows() -> Iterator[tuple[dict[str, Any], RowResult]]:
        for record, result in results:
            for name, value in record.entry.fields.items():
                column_types[name].update(() if value is None else [_classify_value(value)])
            if len(column_types) > limits.MAX_COLUMNS:
                raise limits.make_limit_error(
                    record.entry.location, "the table", limits.MAX_COLUMNS, "columns"
                )
            yield record.entry.fields, result

    with spool_items(scan_rows()) as replayed_rows:
        types = {
            name: _ARROW_TYPES.get(frozenset(type_names), pa.string())
            for name, type_names in column_types.items()
        }
        names = [_to_utf8_text(name.replace(DUPLICATE_MARKER, "_")) for name in types]
        while True:
            batch = list(islice(replayed_rows, _BATCH_ROWS))
            columns = [
                _build_array([row.get(name) for row, _ in batch], arrow_type)
                for name, arrow_type in types.items()
            ]
            # A table without columns has no row count, so a null `id` column is added.
            table = pa.table(columns, names) if names else pa.table({"id": pa.nulls(len(batch))})
            yield table, [result for _, result in batch]
            if len(batch) < _BATCH_ROWS:
                return


def _classify_value(value: Any) -> str:
    """Return the type name of `value` for `_ARROW_TYPES`; "long" is an int inexact as a float."""
    if type(value) is int:
        return (
            "int"
            if abs(value) <= _MAX_EXACT_FLOAT_INTEGER
            else "long"
            if abs(value) < 2**63
            else "str"
        )
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "string_list"
    return type(value).__name__


def _build_array(values: list[Any], arrow_type: Any) -> Any:
    """Return `values` as an Arrow array of `arrow_type`, converting to strings where needed."""
    if arrow_type == pa.string():
        values = [None if item is None else _to_utf8_text(item) for item in values]
    elif pa.types.is_list(arrow_type):
        values = [item and list(map(_to_utf8_text, item)) for item in values]
    return pa.array(values, arrow_type)


def _to_utf8_text(value: Any) -> str:
    """Return `value` as text or JSON, escaping lone surrogates, which UTF-8 cannot encode."""
    if isinstance(value, str | datetime.date | datetime.time | datetime.timedelta):
        return str(value).encode(errors="backslashreplace").decode()
    return serialize_json(value).decode()
