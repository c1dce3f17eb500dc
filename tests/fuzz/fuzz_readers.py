"""A coverage-guided fuzzer for the file readers and writers. Needs the `fuzz` dependency group.

python -m tests.fuzz.fuzz_readers CORPUS_DIRECTORY -max_total_time=600
"""

import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import atheris
import click

with atheris.instrument_imports(include=["keyphrase"]):
    from keyphrase.model import InputError, KeyphraseError, Result
    from keyphrase.model.schema import PresentPhrase
    from keyphrase.service.files.entries import Record
    from keyphrase.service.files.formats.registry import FORMATS, READABLE_FORMATS
    from keyphrase.service.files.readers.labels import attach_labels
    from keyphrase.service.files.readers.source import ReadOptions, Source
    from keyphrase.service.files.records import read_source
    from keyphrase.service.files.writers.results import RecordResult, WriteOptions
    from tests.support.samples import PAPERS, SERIALISERS

    # Format modules are imported lazily, so they are forced here to be instrumented.
    _FORMAT_MODULES = [FORMATS[name].module for name in READABLE_FORMATS]

_RESULT = Result([PresentPhrase("new phrase", "new phrase", [], None)], [], None, [], "model")
# PDF, Parquet, ZIP and OLE files are parsed by third-party native code, and are not fuzzed.
_SKIPPED_SIGNATURES = b"%PDF", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def check_input(data: bytes) -> None:
    """Read `data` and write its records in several formats, asserting that they round-trip.

    Only KeyphraseError and UnicodeDecodeError are expected. Any other exception is a finding.
    """
    if data.lstrip().startswith(_SKIPPED_SIGNATURES):
        return
    with suppress(KeyphraseError, UnicodeDecodeError):
        if not (records := _read_records(data)):
            return
        input_format = FORMATS[(source := records[0].entry.source).format]
        if input_format.output_mode in ("columns", "keywords"):
            _check_round_trip(data, records)
        for output_format in ("jsonl", "ris", "csv"):
            _write_records(records, WriteOptions(output_format))
        list(attach_labels(records, source, input_format.separator))
        if input_format.has_columns:
            _write_records(records, WriteOptions(input_format.name, into="keywords"))


def _check_round_trip(data: bytes, records: list[Record]) -> None:
    """Assert that `records` retain every byte of `data`, and survive being written and reread."""
    source = records[0].entry.source
    text = "".join(
        record.entry.before + record.entry.text + record.entry.after for record in records
    )
    assert ("\ufeff" * source.has_bom + text).encode(source.encoding, "surrogateescape") == data
    output = _write_records(records, WriteOptions(source.format))
    if any(record.error for record in records):
        return
    options = ReadOptions(encoding=source.encoding, format=source.format, notify=_ignore_notice)
    try:
        reread_records = _read_records(output, options)
    except KeyphraseError as error:
        raise AssertionError(f"the {source.format} reader rejected its writer's output") from error
    assert len(reread_records) == len(records)
    if not FORMATS[source.format].has_columns:  # table writers escape formulas with an apostrophe
        assert [record.paper for record in reread_records] == [record.paper for record in records]


def _ignore_notice(notice: str) -> None:
    pass


def _read_records(data: bytes, options: ReadOptions | None = None) -> list[Record]:
    options = options or ReadOptions(notify=_ignore_notice)
    return list(read_source(Source("input", io.BytesIO(data), options, is_only_input=True)))


def _write_records(records: list[Record], options: WriteOptions) -> bytes:
    """Return `records` written with `options`. Every valid record has the same fixed result."""

    def get_result(record: Record) -> Result | InputError:
        try:
            record.paper.validate()
        except InputError as error:
            return error
        return record.error or _RESULT

    results = [RecordResult(record, get_result(record)) for record in records]
    FORMATS[options.format].module.write(results, output := io.BytesIO(), options)
    return output.getvalue()


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("corpus_directory", type=click.Path(file_okay=False, path_type=Path))
@click.argument("libfuzzer_options", nargs=-1, type=click.UNPROCESSED)
def main(corpus_directory: Path, libfuzzer_options: Sequence[str]) -> None:
    """Fuzz the readers and writers, passing LIBFUZZER_OPTIONS to libFuzzer.

    CORPUS_DIRECTORY is seeded with a sample per format, and keeps the inputs that add coverage.
    """
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for name, serialise_papers in SERIALISERS.items():
        sample = serialise_papers(PAPERS)
        data = sample.encode() if isinstance(sample, str) else sample
        if not data.startswith(_SKIPPED_SIGNATURES):
            (corpus_directory / name.replace(":", "-")).write_bytes(data)
    arguments = [str(corpus_directory), *libfuzzer_options, "-max_len=3000", "-timeout=10"]
    atheris.Setup([sys.argv[0], *arguments], check_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
