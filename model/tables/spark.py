"""Tag a Spark frame. Spark does the scheduling, and each of its Python workers loads the model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from pyspark import SparkFiles
from pyspark.sql.types import ArrayType, DoubleType, StringType, StructField, StructType

from keyphrase.model.bundle.manifest import MANIFEST_FILE, compute_checksum
from keyphrase.model.errors import KeyphraseError
from keyphrase.model.schema import Options
from keyphrase.model.tables.columns import find_kept_columns
from keyphrase.model.tables.tagger import Tagger
from keyphrase.model.workers.pool import resolve_vocabulary

_SPARK_TYPES = {
    "text": StringType(),
    "texts": ArrayType(StringType()),
    "numbers": ArrayType(DoubleType()),
}


def tag_spark(frame: Any, tagger: Tagger) -> Any:
    """Return a lazy Spark frame: `frame` with the columns of `tagger` added."""
    try:
        from keyphrase.model.tables.arrow import tag_arrow
    except ModuleNotFoundError as error:
        message = f'{error.name} is missing. Install the spark extra: pip install ".[spark]"'
        raise KeyphraseError(message) from error

    names = frame.columns
    tagger.find_text_columns(names)  # so that a missing column fails here, not in every task
    fields = [frame.schema[index] for index in find_kept_columns(names, tagger.output_columns)]
    fields += [
        StructField(column.name, _SPARK_TYPES[column.kind]) for column in tagger.output_columns
    ]
    vocabulary_name = None
    if hasattr(frame.sparkSession, "sparkContext"):  # not Spark Connect
        context, manifest = frame.sparkSession.sparkContext, tagger.model.manifest
        if bundle := tagger.model.bundle:
            _distribute_files(
                context,
                manifest.name,
                [bundle / name for name in (MANIFEST_FILE, *manifest.checksums)],
            )
        if tagger.options.vocabulary is not None:
            vocabulary_name = _distribute_vocabulary(context, tagger.options)

    def tag_batches(batches: Iterator[Any]) -> Iterator[Any]:
        task_tagger = tagger
        if vocabulary_name:
            task_tagger = replace(
                task_tagger,
                options=replace(task_tagger.options, vocabulary=SparkFiles.get(vocabulary_name)),
            )
        return (tag_arrow(batch.rename_columns(names), task_tagger) for batch in batches)

    # mapInArrow takes a dot in a column's name for a struct's field.
    renamed_frame = frame.toDF(*(f"column_{index}" for index in range(len(names))))
    return renamed_frame.mapInArrow(tag_batches, StructType(fields))


def _distribute_vocabulary(context: Any, options: Options) -> str:
    """Distribute the vocabulary of `options`, and return its name in `SparkFiles`."""
    from keyphrase.model.subjects import storage

    directory = Path(str(resolve_vocabulary(options).vocabulary))
    name = f"vocabulary-{compute_checksum(directory / storage.MANIFEST_FILE)[:16]}"
    _distribute_files(
        context, name, [directory / storage.MANIFEST_FILE, directory / storage.ARRAYS_FILE]
    )
    return name


def _distribute_files(context: Any, name: str, paths: list[Path]) -> None:
    """Distribute `paths` to the executors of `context`, which unpack them under `name`.

    Spark removes the archive when it stops.
    """
    archive = Path(SparkFiles.getRootDirectory(), "to-send", f"{name}.zip")
    if not archive.exists():
        archive.parent.mkdir(exist_ok=True)
        with ZipFile(archive, "w", strict_timestamps=False) as zip_file:
            for path in paths:
                zip_file.write(path, path.name)
        context.addArchive(f"{archive.as_uri()}#{name}")
