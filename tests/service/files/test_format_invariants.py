"""Invariants of every format: a record is complete or has an error, and writing only adds."""

import contextlib
import io
from dataclasses import replace

import openpyxl
import pymarc
import pytest
import rispy
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import PAPERS, SERIALISERS, build_pdf

from keyphrase.model import KeyphraseError, Paper
from keyphrase.service.files.formats.registry import FORMATS, READABLE_FORMATS

WORDS = ["graph", "Text", "Title", "café", "R&D", '"so', 'far"', "5,", "a<b", "TY", "ER", "it's"]
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(
    lambda words: f"A {' '.join(words)} z"
)
labels = st.lists(st.sampled_from(["graph cuts", "R&D", "cafés", "soil"]), unique=True).map(tuple)
papers = st.lists(st.builds(Paper, sentences, sentences, labels), min_size=1, max_size=4)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
newlines = st.sampled_from(["\n", "\r\n", "\r"])
limit_examples = settings(max_examples=20)

WRITE_BACK_SAMPLES = [
    sample_name
    for sample_name in SERIALISERS
    if FORMATS[sample_name.split(":")[0]].output_mode in ("columns", "keywords")
]
WRITE_BACK_SAMPLES.remove("parquet")  # its phrases are list columns: see test_parquet.py


def serialise_sample(sample_name, papers, encoding="utf-8", newline="\n"):
    """Return `papers` in the format `sample_name`. `encoding` and `newline` apply to text."""
    content = SERIALISERS[sample_name](papers)
    if isinstance(content, bytes):
        return content
    return content.replace("\r\n", "\n").replace("\n", newline).encode(encoding)


def contains_subsequence(sequence, subsequence):
    """Return True if `sequence` contains all elements of `subsequence`, in order."""
    remaining = iter(sequence)
    return all(element in remaining for element in subsequence)


def extract_elements(format, data):
    """Return the bytes, cells or fields of `data` that writing `format` must preserve, in order.

    Binary formats are parsed directly with openpyxl or pymarc.
    """
    if format == "xlsx":
        sheets = openpyxl.load_workbook(io.BytesIO(data))
        return [
            (sheet.title, cell.coordinate, cell.value)
            for sheet in sheets
            for row in sheet
            for cell in row
            if cell.value
        ]
    if format == "marc":
        return [str(field) for record in pymarc.MARCReader(data) for field in record]
    return data


def test_every_multi_record_format_has_a_sample():
    assert {sample_name.split(":")[0] for sample_name in SERIALISERS} == set(READABLE_FORMATS) - {
        "pdf",
        "text",
    }


@pytest.mark.parametrize("sample_name", SERIALISERS)
@limit_examples
@given(papers, encodings, newlines)
def test_reads_complete_records_with_any_encoding_and_newline(
    harness, sample_name, papers, encoding, newline
):
    assert harness.read_papers(serialise_sample(sample_name, papers, encoding, newline)) == papers


@limit_examples
@given(sentences, st.lists(sentences, min_size=1, max_size=4))
def test_reads_a_complete_paper_from_plain_text_and_pdf(harness, title, lines):
    title, *lines = (text.replace("é", "e").replace("'", "") for text in (title, *lines))
    text = "\n".join(lines)
    assert harness.read_papers(f"{title}\n\n{text}") == [Paper(title, text)]
    assert harness.read_papers(build_pdf([(18, title)] + [(10, line) for line in lines])) == [
        Paper(title, text)
    ]


@pytest.mark.parametrize("sample_name", SERIALISERS)
@limit_examples
@given(papers, st.data())
def test_corrupt_file_is_rejected_or_keeps_its_other_records(harness, sample_name, papers, data):
    """Corrupt the middle record. Its neighbours must be intact, unless the file is rejected."""
    papers = [PAPERS[1], replace(papers[0], title="Start", abstract="A middle end"), PAPERS[1]]
    content = serialise_sample(sample_name, papers)
    assert harness.read_papers(content) == papers
    offset = content.find(b"middle") if b"middle" in content else len(content) // 2
    inserted_bytes = data.draw(st.text('"{}<>&,;\t\n%#\\', min_size=1, max_size=3)).encode()
    with contextlib.suppress(KeyphraseError):
        records = harness.read_records(content[:offset] + inserted_bytes + content[offset:])
        expected = Paper(PAPERS[1].title, PAPERS[1].abstract)
        assert len(records) >= 3
        assert records[0].paper == records[-1].paper == expected


@pytest.mark.parametrize("sample_name", WRITE_BACK_SAMPLES)
@limit_examples
@given(papers, encodings, newlines, st.booleans())
def test_writing_back_only_adds_and_is_idempotent(
    harness, sample_name, papers, encoding, newline, merges_keywords
):
    format = sample_name.split(":")[0]
    into = "Keywords" if merges_keywords and FORMATS[format].has_columns else None
    input_data = serialise_sample(sample_name, papers, encoding, newline)
    output_data = harness.write_results(input_data, format, ["Graph cut", "new café"], into=into)
    if into and format in ("xlsx", "csv"):  # an extended cell may be quoted or replaced
        assert [record.entry.fields["Note"] for record in harness.read_records(output_data)] == [
            record.entry.fields["Note"] for record in harness.read_records(input_data)
        ]
    if not (into and format == "xlsx"):
        assert contains_subsequence(
            extract_elements(format, output_data), extract_elements(format, input_data)
        )
    if into or not FORMATS[format].has_columns:
        for input_paper, output_paper in zip(papers, harness.read_papers(output_data), strict=True):
            added = ("Graph cut",) * ("graph cuts" not in input_paper.keyphrases) + ("new café",)
            assert output_paper == replace(input_paper, keyphrases=input_paper.keyphrases + added)
    else:
        assert harness.read_papers(output_data) == papers
        cells = {
            record.entry.fields["present_keyphrases"]
            for record in harness.read_records(output_data)
        }
        assert cells == {"Graph cut; new café"}
    second_output = harness.write_results(output_data, format, ["Graph cut", "new café"], into=into)
    assert extract_elements(format, second_output) == extract_elements(format, output_data)


@pytest.mark.parametrize(
    "sample_name",
    [
        sample_name
        for sample_name in WRITE_BACK_SAMPLES
        if not sample_name.startswith(("xlsx", "marc"))
    ],
)
@limit_examples
@given(papers, st.data())
def test_corrupt_text_file_is_written_back_with_all_its_bytes(harness, sample_name, papers, data):
    content = serialise_sample(sample_name, papers)
    assert contains_subsequence(harness.write_results(content, sample_name.split(":")[0]), content)
    offset = data.draw(st.integers(len(content) // 2, len(content)))
    inserted_bytes = data.draw(
        st.sampled_from([b'"', b"{", b"}", b"\n", b",", b"\t", b"\xe9", b"\x81"])
    )
    content = content[:offset] + inserted_bytes + content[offset:]
    with contextlib.suppress(KeyphraseError):
        assert contains_subsequence(
            harness.write_results(content, sample_name.split(":")[0]), content
        )


@pytest.mark.parametrize(
    "sample_name", [sample_name for sample_name in SERIALISERS if sample_name != "ris:type-last"]
)
@settings(max_examples=5)
@given(papers)
def test_any_input_can_be_written_as_ris_that_another_library_reads(harness, sample_name, papers):
    references = rispy.loads(
        harness.write_results(serialise_sample(sample_name, papers), "ris").decode()
    )
    assert [
        Paper(record["title"], record["abstract"], tuple(record["keywords"]))
        for record in references
    ] == [replace(paper, keyphrases=(*paper.keyphrases, "new one")) for paper in papers]
