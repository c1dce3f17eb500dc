"""The tagging job, with a backend that records its calls."""

import csv
import io
import json

import pytest

from keyphrase.model import InputError, Options, Result, Subject
from keyphrase.model.errors import Option
from keyphrase.model.schema import AbsentPhrase, PresentPhrase
from keyphrase.service.files.formats.registry import FORMATS
from keyphrase.service.files.readers.source import ReadOptions, Source
from keyphrase.service.files.records import read_source
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.jobs.generation import GenerationRun
from keyphrase.service.jobs.tag_records import TagJob, TagRequest

TABLE = "title,keywords\nOwls,\n"
TAGGED_HEADER = "title,present_keyphrases,absent_keyphrases,keyphrase_model\n"


class FakeBackend:
    def __init__(self):
        self.calls = []

    def __call__(self, records, options):
        self.calls.append(options)
        score = 0.5 if options.scores else None
        present = [PresentPhrase(text, text, [], score) for text in ("owl", "vole")]
        absent = [AbsentPhrase("bird", "bird", score)]
        subjects = options.vocabulary and [Subject("c:1", "Owls", score, [])]
        result = Result(present[: options.top_k], absent, score, model="m", subjects=subjects)
        return (RecordResult(record, result) for record in records)


def read_table(text):
    return read_source(
        Source("in.csv", io.BytesIO(text.encode()), ReadOptions(), is_only_input=True)
    )


def run_job(text, format, options, has_report=False, **request_fields):
    """Return the output, and the options of every call to the backend."""
    request, backend = TagRequest(FORMATS[format], options, **request_fields), FakeBackend()
    job = TagJob(GenerationRun(backend), request, 0.9, has_report)
    job.write_results(job.generate_results(read_table(text)), out := io.BytesIO())
    return out.getvalue().decode(), backend.calls


def test_retagging_keeps_the_language_and_vocabulary_and_drops_the_filters():
    options = Options(1, 0.3, exclude=("vole",), language="de", vocabulary="terms.txt")
    text = TAGGED_HEADER + "Owls,owl; vole; typed,bird,m\n"
    output, calls = run_job(text, "csv", options, source_code="local")
    [row] = csv.DictReader(io.StringIO(output))
    assert row["keyphrase_note"] == "Was in present_keyphrases: typed"
    assert calls == [
        options,
        *(Options(top_k, language="de", vocabulary="terms.txt") for top_k in (None, 10_000)),
    ]


@pytest.mark.parametrize("row", ["Owls,owl; vole,bird,m", "Owls,,,m", "Owls,typed,,"])
def test_the_model_runs_once_unless_generated_phrases_are_replaced(row):
    assert run_job(f"{TAGGED_HEADER}{row}\n", "csv", Options())[1] == [Options()]


@pytest.mark.parametrize("format", ["jsonl", "json", "csv"])
def test_scores_for_a_report_do_not_change_the_output(format):
    options = Options(vocabulary="terms.txt")
    expected, _ = run_job(TABLE, format, options, source_code="local")
    output, [call] = run_job(TABLE, format, options, has_report=True, source_code="local")
    assert call.scores and output == expected and "vole" in output


def test_requested_scores_are_written():
    output, _ = run_job(TABLE, "jsonl", Options(scores=True), has_report=True)
    assert json.loads(output)["present"][0]["score"] == 0.5


@pytest.mark.parametrize("has_report", [False, True])
def test_merging_subjects_skips_the_phrases_unless_a_report_needs_them(has_report):
    options = Options(vocabulary="terms.txt")
    output, [call] = run_job(TABLE, "csv", options, has_report, source_code="x", into="keywords")
    assert call.subjects_only != has_report
    assert output.splitlines()[1] == "Owls,Owls,m,"


def test_a_record_error_has_its_location_and_the_interfaces_option_syntax():
    error = InputError("invalid_request", t"set {Option('encoding')}")
    run = GenerationRun(
        lambda records, _: (RecordResult(record, error) for record in records),
        lambda option: f"<{option.name}>",
    )
    [(_, result)] = run.generate_results(read_table(TABLE), Options())
    assert str(result) == run.first_error == "in.csv, line 2: set <encoding>"
    assert (run.record_count, run.error_count) == (1, 1)
