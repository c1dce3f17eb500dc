"""Every format, encoding and newline convention is read as the same papers."""

import json
from compression import zstd

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BIBTEX, PAPERS, PUBMED, RIS, WOS, format_delimited
from xopen import xopen

from keyphrase.model import KeyphraseError, Paper
from keyphrase.service.files.readers.columns import Columns
from keyphrase.service.files.readers.predictions import read_predictions
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.files.records import read_labelled_papers, read_records

PAPER = Paper("Anémie", "Text.", ("Anemia, Sickle Cell", "blood"))
LINE = json.dumps(vars(PAPER), ensure_ascii=False)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_reads_compressed_files_and_rejects_truncated_ones(tmp_path, suffix):
    path = tmp_path / f"papers.jsonl{suffix}"
    with xopen(path, "wb", threads=0) as file:
        file.write(f"{LINE}\n".encode() * 200)
    assert list(read_labelled_papers([path])) == [PAPER] * 200
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(KeyphraseError, match=path.name):
        list(read_labelled_papers([path]))


def test_a_corrupt_zstandard_file_is_rejected(tmp_path):
    (path := tmp_path / "papers.jsonl.zst").write_bytes(zstd.compress(b"")[:4] + b"\xff" * 50)
    with pytest.raises(KeyphraseError, match=f"cannot read .*{path.name}"):
        list(read_labelled_papers([path]))


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{LINE}\r\n\r\n",
        f"\ufeff\n  \n{LINE}",
        '{"title": "Anémie", "abstract": "Text.", "keyword": "Anemia, Sickle Cell;blood"}',
        '{"Title": "Anémie", "ABSTRACT": "Text.", "Keywords": " Anemia, Sickle Cell; blood;"}',
    ],
)
def test_json_lines_variants_are_read_as_the_same_paper(tmp_path, text):
    (tmp_path / "papers.jsonl").write_bytes(text.encode())
    assert list(read_labelled_papers([tmp_path / "papers.jsonl"])) == [PAPER]


@pytest.mark.parametrize(
    ("line", "error_pattern"),
    [
        (b'{"title": "cut', "not valid JSON"),
        (b'{"title": "\x81"}', "the title is not UTF-8"),
        (b"[1]", "expected a JSON object"),
        (b'{"title": ["a"]}', "title must be a string"),
        (b'{"title": "a", "keywords": [1]}', "keywords must be a list of strings"),
        (b'{"name": "a", "keywords": "b"}', "title and abstract are both missing"),
    ],
)
def test_invalid_line_is_reported_with_file_name_and_line_number(tmp_path, line, error_pattern):
    (tmp_path / "papers.jsonl").write_bytes(f"{LINE}\n\n".encode() + line)
    with pytest.raises(KeyphraseError, match=f"papers.jsonl, line 3: {error_pattern}"):
        list(read_labelled_papers([tmp_path / "papers.jsonl"]))


def test_one_invalid_byte_does_not_corrupt_a_utf8_file(tmp_path):
    (tmp_path / "p.csv").write_bytes("title\nMüller\n".encode() + b"Jos\xe9\n")
    assert [record.paper.title for record in read_records([tmp_path / "p.csv"])] == [
        "Müller",
        "José",
    ]


ROWS = [[paper.title, paper.abstract, "; ".join(paper.keyphrases)] for paper in PAPERS]
HEADER = ["Document Title", "Abstract", "Author Keywords"]


@pytest.fixture
def save_input(tmp_path):
    """Return a function that writes a text file, and returns a list of its one path."""

    def write_file(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return [tmp_path / name]

    return write_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", format_delimited([HEADER, *ROWS])),
        ("csv", "sep=;\n" + format_delimited([[name.upper() for name in HEADER], *ROWS], ";")),
        ("csv", format_delimited([["Title"], [], HEADER, ROWS[0], ["", " "], HEADER, ROWS[1]])),
        ("tsv", format_delimited([["TI", "AB", "DE"], *ROWS], "\t")),
        ("jsonl", "\n".join(json.dumps(vars(paper), ensure_ascii=False) for paper in PAPERS)),
        ("json", json.dumps([vars(paper) for paper in PAPERS], indent=1)),
        ("json", json.dumps({"documents": [vars(paper) for paper in PAPERS]})),
        ("ris", RIS),
        ("bib", BIBTEX),
        ("nbib", PUBMED),
        ("ciw", WOS),
    ],
    ids=lambda value: value[:12],
)
def test_detects_format_from_suffix_or_content(save_input, suffix, text, newline, encoding):
    text = text.replace("\r\n", "\n").replace("\n", newline)
    for name in (f"papers.{suffix}", "papers.txt"):
        assert list(read_labelled_papers(save_input(name, text, encoding))) == PAPERS


def test_every_sheet_with_a_header_is_read(tmp_path):
    workbook_file = openpyxl.Workbook()
    workbook_file.active.append(["Notes on the search"])
    for rows in ([["My review"], [], HEADER, ROWS[0]], [HEADER, ROWS[1], [1984, None, "novel"]]):
        sheet = workbook_file.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook_file.save(tmp_path / "papers.xlsx")
    assert list(read_labelled_papers([tmp_path / "papers.xlsx"])) == [
        *PAPERS,
        Paper("1984", "", ("novel",)),
    ]


def test_uses_explicit_column_names_and_rejects_unknown_ones(save_input):
    paths = save_input("p.csv", format_delimited([["Titel", "Kurz fassung", "Tags"], *ROWS]))
    with pytest.raises(KeyphraseError, match=r"title_column.*Titel"):
        list(read_records(paths))
    assert (
        list(
            read_labelled_papers(paths, ReadOptions(Columns("titel", "Kurzfassung", labels="TAGS")))
        )
        == PAPERS
    )
    with pytest.raises(KeyphraseError, match="no column is named 'Kurz'"):
        list(read_records(paths, ReadOptions(Columns("Titel", "Kurz"))))


@pytest.mark.parametrize(
    ("name", "text", "expected_titles"),
    [
        ("p.csv", 'title,year\na,1\n"b,2\nc,3\n"d",4\n', ["a", None, "c", "d"]),
        ("p.csv", "title,abstract\na,b\nc,d,e\nf\n", ["a", None, "f"]),
        ("p.csv", "title,title\na,a\nb,c\n", ["a", None]),
        ("p.csv", "title\nOne, two; three\n", ["One, two; three"]),
        ("p.tsv", 'title\tyear\n"Smart" towns\t1\n"b\t2\nc\t3\n', ['"Smart" towns', '"b', "c"]),
        ("p.txt", 'PT\tTI\nJ\t"a\nJ\tb"\n', ['"a', 'b"']),
        ("p.ris", "TY  - JOUR\nTI  - a\nTY  - JOUR\nTI  - b\nER  -\nTI  - c", ["a", "b", "c"]),
        ("p.bib", "@a{k, title={a}}\n@a{j, title={b}\n@a{k, title={c}}", ["a", None, "c"]),
    ],
)
def test_malformed_record_does_not_affect_other_records(save_input, name, text, expected_titles):
    records = read_records(save_input(name, text))
    assert [None if record.error else record.paper.title for record in records] == expected_titles


@given(
    st.lists(st.lists(st.text('ab ,;\t"\n|é', max_size=8), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_table_that_csv_writes_is_read_back(tmp_path_factory, rows, delimiter):
    # A tab in a multi-line TSV cell is indistinguishable from two unmatched quotes.
    rows = [["x" + cell.replace("\t" * ("\n" in cell), "") for cell in row] for row in rows]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(format_delimited([["title", "abstract"], *rows], delimiter).encode())
    assert [[record.paper.title, record.paper.abstract] for record in read_records([path])] == rows


def test_reads_directory_in_order_with_an_error_per_unreadable_file(save_input, tmp_path):
    save_input("b.txt", "Graph cuts\n\nWe segment\nimages.")
    save_input("a.txt", "We segment images, title pages\nand text with graph cuts.")
    save_input("c.pdf", "%PDF-1.7")
    save_input(".hidden", "Not a paper")
    untitled_record, titled_record, pdf_record = read_records([tmp_path])
    assert untitled_record.paper == Paper(
        "", "We segment images, title pages\nand text with graph cuts."
    )
    assert (titled_record.paper, titled_record.id[-5:]) == (
        Paper("Graph cuts", "We segment\nimages."),
        "b.txt",
    )
    assert "is a PDF that is damaged" in str(pdf_record.error)


def test_predictions_keep_blank_lines_and_must_match_the_papers(tmp_path):
    (tmp_path / "p.txt").write_text("a;b c\n\nd\n\n")
    assert read_predictions(tmp_path / "p.txt", 3) == [["a", "b c"], [""], ["d"]]
    with pytest.raises(KeyphraseError, match="3 lines, but there are 2 papers"):
        read_predictions(tmp_path / "p.txt", 2)
