"""Parquet, which needs the `parquet` extra."""
