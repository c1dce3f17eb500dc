"""Tag an Arrow, pandas or Spark table. Each library is imported only for a table of its type."""

from typing import Any

from keyphrase.model.errors import InputError
from keyphrase.model.tables.tagger import Tagger

__all__ = ["Tagger", "tag_table"]


def tag_table(table: object, tagger: Tagger) -> Any:
    """Return `table` with the columns of `tagger` added. Raise InputError for an unknown type."""
    base_classes = {
        (base.__module__.partition(".")[0], base.__name__) for base in type(table).__mro__
    }
    if base_classes & {("pyarrow", "Table"), ("pyarrow", "RecordBatch")}:
        from keyphrase.model.tables.arrow import tag_arrow

        return tag_arrow(table, tagger)
    if ("pandas", "DataFrame") in base_classes:
        from keyphrase.model.tables.pandas import tag_pandas

        return tag_pandas(table, tagger)
    if ("pyspark", "DataFrame") in base_classes and hasattr(table, "mapInArrow"):
        from keyphrase.model.tables.spark import tag_spark

        return tag_spark(table, tagger)
    expected = "an Arrow table or batch, a pandas frame or a Spark frame"
    raise InputError("invalid_request", f"expected {expected}, not {type(table).__name__}")
