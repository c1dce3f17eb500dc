"""An input over a limit is rejected, citing the limit. Large inputs run under rlimits."""

import gzip
import io
import re
import resource

import openpyxl
import pytest
import xlsxwriter
from processes import run_keyphrase
from samples import build_opendocument, build_workbook

from keyphrase.model import KeyphraseError
from keyphrase.service.files import limits

RIS = "TY  - JOUR\nTI  - T\n"
XML = "<xml><records><record><abstract>"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"title": "' + "a" * 2000),
        ("a.csv", "title,abstract\nT," + "a" * 2000),
        ("a.ris", RIS + "word\n" * 400),
        ("a.bib", "@a{k, title={" + "a" * 2000 + "}}"),
        ("a.xml", XML + "a" * 2000),
        ("a.txt", "word\n" * 400),
        ("a.mrc", "00026nam a2200037 a 4500245000500000\x1e" + "a" * 2000),
    ],
    ids=lambda value: value[:7],
)
def test_every_format_enforces_the_record_length_limit(harness, monkeypatch, name, text):
    monkeypatch.setattr(limits, "MAX_RECORD_CHARACTERS", 1000)
    with pytest.raises(KeyphraseError, match="a record is over the limit of 1,000 characters"):
        harness.read_records(text, name)


@pytest.mark.parametrize("prefix", ['[{"title": "', "@a{k, title={", "%PDF-1.4", "PK\x03\x04"])
def test_in_memory_formats_enforce_the_file_size_limit(harness, monkeypatch, prefix):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(KeyphraseError, match="over the limit of 1,000 bytes"):
        harness.read_records(prefix + "a" * 2000)


def test_workbook_size_is_decompressed_and_counts_every_shared_string_use(harness, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    with xlsxwriter.Workbook(data := io.BytesIO()) as workbook_file:
        workbook_file.add_worksheet().write_column("A1", ["title"] + ["a" * 10_000] * 20)
    for content in (
        data.getvalue(),
        build_workbook(A=[[f"{index}" * 30_000] for index in range(9)]),
    ):
        with pytest.raises(KeyphraseError, match="the unpacked workbook is over the limit"):
            harness.read_records(content)


def build_sparse_workbook():
    """Return an .xlsx file with a space in its last possible row."""
    workbook_file = openpyxl.Workbook()
    workbook_file.active["A1"], workbook_file.active["A2"], workbook_file.active["Z1048576"] = (
        "title",
        "T",
        " ",
    )
    workbook_file.save(data := io.BytesIO())
    return data.getvalue()


def test_rejects_sparse_workbook_before_allocating_its_cells(harness):
    repeated_rows = build_opendocument(A=[["title"], ["T"] * 26], row_repeat_count=1_000_000)
    for content in (build_sparse_workbook(), repeated_rows):
        with pytest.raises(KeyphraseError, match=r"reaches row .*limit of 10,000,000 cells"):
            harness.read_records(content)


def test_bibtex_string_expansion_is_limited(harness):
    doubling_macros = "".join(
        f"@string{{s{index + 1} = s{index} # s{index}}}\n" for index in range(40)
    )
    records = harness.read_records(
        f'@string{{s0 = "ab"}}\n{doubling_macros}@a{{k, title = s40}}', "a.bib"
    )
    assert "over the limit" in str(records[0].error)


def build_gzip(prefix, pattern, megabytes):
    """Return gzip data that decompresses to `prefix`, then `megabytes` of repeats of `pattern`."""
    return gzip.compress(prefix) + gzip.compress(pattern * (2**20 // len(pattern))) * megabytes


LARGE_INPUTS = {
    "line.jsonl.gz": (lambda: build_gzip(b'{"title": "', b"a", 500), "over the limit"),
    "whole.json.gz": (lambda: build_gzip(b'[{"title": "', b"a", 500), "over the limit"),
    "cell.csv.gz": (lambda: build_gzip(b"title,abstract\nT,", b"a", 500), "over the limit"),
    "text.xml.gz": (lambda: build_gzip(XML.encode(), b"a", 500), "over the limit"),
    "lines.ris.gz": (lambda: build_gzip(RIS.encode(), b"\n", 500), "over the limit"),
    "quotes.csv": (lambda: "title,abstract\n" + 'a","b\n' * 200_000, "too many quotes"),
    "far.xlsx": (build_sparse_workbook, "over the limit"),
    "continued.ris": (lambda: RIS + "AB  - a\n" + "some words\n" * 80_000 + "ER  -", None),
    "commas.bib": (lambda: "@a{k, title={T}, keywords={" + "a," * 200_000 + "}}", None),
    "unused.jsonl.gz": (
        lambda: gzip.compress(b'{"title": "Graph cuts", "x": "' + b"a" * 500_000 + b'"}\n') * 2000,
        None,
    ),
}


@pytest.mark.system
@pytest.mark.parametrize("name", LARGE_INPUTS)
def test_large_input_succeeds_or_is_rejected_within_resource_limits(harness, name):
    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    build_content, expected_error = LARGE_INPUTS[name]
    path = harness.save_file(build_content(), name)
    output = path.with_name("out.bib" if name.endswith(".bib") else "out.jsonl")
    process = run_keyphrase(
        "generate", path, "-o", output, "--threads", 1, check=False, preexec_fn=set_resource_limits
    )
    assert process.returncode == bool(expected_error), process.stderr
    if expected_error:
        assert expected_error in process.stderr
    else:
        assert re.search(r'"title": ?"(T|Graph cuts)"|title=\{T\}', output.read_text("utf-8"))


def test_rejects_a_value_over_the_depth_limit(harness):
    with pytest.raises(KeyphraseError, match="record 1 is nested too deeply"):
        harness.write_results('{"title": "T", "x": ' + "[" * 700 + "]" * 700 + "}", "ris")


def test_a_value_within_the_depth_limit_is_converted(harness):
    output = harness.write_results('{"title": "T", "x": ' + "[" * 499 + "]" * 499 + "}", "ris")
    assert b"TI  - T" in output
