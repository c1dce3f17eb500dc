import io
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from keyphrase.model import InputError, Paper, Result
from keyphrase.model.errors import format_message
from keyphrase.model.schema import AbsentPhrase, PresentPhrase
from keyphrase.model.text.matching import compute_phrase_key
from keyphrase.service.cli.output import format_flag
from keyphrase.service.files.formats.registry import FORMATS
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.files.records import read_labelled_papers, read_records
from keyphrase.service.files.writers.results import RecordResult, WriteOptions


class FormatHarness:
    """Runs the readers and writers on given file contents, with fixed phrases and no model."""

    def __init__(self, directory):
        self.directory, self.notices = directory, []

    def save_file(self, content, name="in.txt"):
        """Write `content` to `name` in a new directory, and return its path."""
        path = Path(tempfile.mkdtemp(dir=self.directory), name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def add_notice(self, message):
        self.notices.append(format_message(message, format_flag))

    def make_read_options(self, **options):
        """Clear `notices`, and return `ReadOptions` that append to it."""
        self.notices.clear()
        return ReadOptions(notify=self.add_notice, **options)

    def read_records(self, content, name="in.txt", **options):
        """Return the records of a file called `name` with `content`."""
        return list(
            read_records([self.save_file(content, name)], self.make_read_options(**options))
        )

    def read_papers(self, content, name="in.txt", **options):
        """Return the labelled papers of a file called `name` with `content`."""
        return list(
            read_labelled_papers([self.save_file(content, name)], self.make_read_options(**options))
        )

    def write_results(
        self,
        contents,
        format,
        present=("new one",),
        absent=(),
        separator=None,
        name="in.txt",
        model_phrases=(),
        **write_options,
    ):
        """Read `contents` (one file or a list), and return the output in `format` as bytes.

        Every valid record gets the phrases `present`, and the (text, score) pairs `absent`.
        """
        contents = contents if isinstance(contents, list) else [contents]
        paths = [self.save_file(content, name) for content in contents]
        result = Result(
            [PresentPhrase(text, compute_phrase_key(text), [], 0.9) for text in present],
            [AbsentPhrase(text, compute_phrase_key(text), score) for text, score in absent],
            0.5,
            [],
            "m1",
        )
        records = (
            replace(record, model_phrases=model_phrases)
            for record in read_records(paths, self.make_read_options(separator=separator))
        )
        empty_input_error = InputError("empty_input", "the paper is empty")
        results = (
            RecordResult(
                record, record.error or (empty_input_error if record.paper == Paper() else result)
            )
            for record in records
        )
        FORMATS[format].module.write(
            results, output_file := io.BytesIO(), WriteOptions(format, **write_options)
        )
        return output_file.getvalue()


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    return FormatHarness(tmp_path_factory.mktemp("files"))
