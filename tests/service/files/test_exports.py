"""Database-specific export formats, and inputs that are rejected."""

import json
import re

import pytest
from samples import SERIALISERS, build_marc_record, build_pdf, build_workbook, format_delimited

from keyphrase.model import KeyphraseError, Paper

EXPECTED_PAPERS = [Paper("T one", "A one"), Paper("T two", "A two")]
ENDNOTE = "<xml><records><record><titles><title>{}</title></titles></record></records></xml>"


@pytest.mark.parametrize(
    "text",
    [
        "id,dc.title,dc.description.abstract,dc.type\n1,T one,A one,Text\n2,T two,A two,Abstract",
        "dc.title[fr],dc.title[en],dc.description.abstract[],dc.description\n"
        "Un,T one,A one,Thesis\nT two,,A two,Thesis",
        "dcterms:title,dcterms:description\nT one,A one\nT two,A two",
        "title,primary_title,abstract,notes_abstract\nT one,,A one,\n,T two,,A two",
        "Ref ID\tTitle Primary\tAbstract\n1\tT one\tA one\n2\tT two\tA two",
        "Original Title,Title,Original Abstract,Abstract\nUn,T one,,A one\nDeux,T two,x,A two",
        'display_name,abstract_inverted_index\nT one,"{""one"": [1], ""A"": [0]}"\n'
        'T two,"{""A"": [0], ""two"": [999999999999]}"',
        "Title:,My review\nDescription:,A search\n\nTitle,Abstract\nT one,A one\nT two,A two",
        "title, abstract\nT one, A one\nT two, A two",
        '{"DOI": "a", "title": ["T one", "Un"], "abstract": "A one"}\n'
        '{"message-type": "work", "message": {"DOI": "b","title": ["T two"],"abstract": "A two"}}',
        "AB  - A one\nTY  - JOUR\nTI  - T one\n\nAB  - A two\nTY  - JOUR\nTI  - T two\n",
        "TY - JOUR\nTI - T one\nAB\xa0\xa0-\xa0A one\nER -\nTY  - JOUR\nTI  -T two\nAB  – A two\n",
        "PMID- 1\nTI  - T one\nAB\xa0\xa0-\xa0A one\n\nPMID- 2\nTI  - T two\nAB  – A two\n",
        "%T T one\n%0 Book\n%X A one\n%T T two\n%0 Book\n%X A two\n",
        "%T T one\n%X A\none\n\n%T T two\n%X A two\n",
        '@string{a = "A "}\n@a{k, title = "T " # "one", abstract = a # {one}}\n'
        "% @a{gone, title = {T}}\n@a(j,\n % abstract = {Old, {\n title = {T two},abstract={A two})",
    ],
)
def test_reads_title_and_abstract_of_every_record(harness, text):
    assert [record.paper for record in harness.read_records(text)] == EXPECTED_PAPERS


@pytest.mark.parametrize(
    ("text", "expected_titles"),
    [
        ("title,type\nOne,Text\nTwo,Abstract\nThree,Title", ["One", "Two", "Three"]),
        ('n\ttitle\tabstract\n1\t"One\ta\n2\tTwo\tb\n3\t5"\tc\n', ['"One', "Two", '5"']),
        ('n,title,abstract\n1,"One,a\n2,Two,b\n3,5",c\n', [None, "Two", '5"']),
        ("@a{k, title={One} abstract={a}}\n@a{j, title={Two}}", [None, "Two"]),
        ('@a{k, title="One" year=1}\n@a{j, year=1 title={Two}}', [None, None]),
        ("@a{k, title={One}, title={Other}}\n@a{j, title={50\n% of it}}", [None, "50 % of it"]),
        ("@a{k, ;title={One}}", [None]),
        ("@a{cut@a{j, title={Two}}", [None, "Two"]),
        ('{"DOI": "a", "title": ["One"], "subtitle": ["two"]}', ["One: two"]),
        ('{"title": "One", "abstract_inverted_index": {"a": 1}}', [None]),
        ("\n<?xml version='1.0'?>" + ENDNOTE.format("One\x0btwo"), ["One two"]),
        ('<!DOCTYPE xml SYSTEM "x.dtd">' + ENDNOTE.format("a&nbsp;b"), [None]),
    ],
)
def test_record_is_complete_or_has_an_error(harness, text, expected_titles):
    assert [
        None if record.error else record.paper.title for record in harness.read_records(text)
    ] == expected_titles


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        ("<1>\nTI  - One\nAB  - a\n\n<2>\nTI  - Two\n", "list of records.*export .* as RIS"),
        ("Title: One\nWe do this.\n\nTitle: Two\nWe do that.", "list of records"),
        ("1. A journal.\n\nOne.\n\nPMID: 1\n\n2. A journal.\n\nTwo.\n\nPMID: 2", "list of records"),
        ("=LDR  00000nam\n=245  10$aOne\n", "list of records"),
        ("<feed><entry><title>One</title></entry></feed>", "XML, HTML or RTF.*export"),
        ("Titel;Typ\nEins;Text\nZwei;Buch\n", "table with no title or abstract column.*Titel;Typ"),
        ("TITLE,One\nAUTHOR,x\nABSTRACT,a\nTITLE,Two\nABSTRACT,b\n", "a row for each field"),
        ("title,abstract\n", "contains no record of CSV"),
        ("<xml><records/></xml>", "contains no record of EndNote XML"),
        (ENDNOTE.format("One")[:-20], "truncated or is not valid XML.*line 1"),
        ('<!DOCTYPE xml [<!ENTITY a "b">]>' + ENDNOTE.format("&a;"), "declares the entity a"),
        ('<!DOCTYPE xml [<!ENTITY a SYSTEM "in.txt">]>' + ENDNOTE.format("&a;"), "the entity a"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "not plain text"),
        (b"PK\x03\x04 cut short", "damaged workbook"),
        ("1.5 2.5 3.5\n4.5 5.5 6.5", "not prose"),
    ],
)
def test_rejects_unsupported_file(harness, content, error_pattern):
    with pytest.raises(KeyphraseError, match=error_pattern):
        harness.read_records(content)


@pytest.mark.parametrize(
    "text",
    [
        "On indexing\n\nWe compare the\ntitle, abstract, and keywords\nof many papers.",
        "Title: On indexing\nAbstract: We compare them.",
        "On indexing\n\nAbstract\nWe compare them.\n\nAIM: To see.\nWe do so.\nIt works, we think.",
        "<b>Graph cuts",
        "On verse 2,42\nWe read it, slowly.",
        "The lobby fights back,\nas it did before, and wins.",
        "图像分割方法\n\n我们研究图像分割。",
    ],
)
def test_reads_prose_as_one_paper(harness, text):
    [record] = harness.read_records(text)
    assert record.entry.source.format == "text"
    assert f"{record.paper.title} {record.paper.abstract}".split() == text.split()


def test_explicit_format_overrides_detection(harness):
    [record] = harness.read_records("Title: One\n\nTitle: Two", format="text")
    assert record.paper == Paper("Title: One", "Title: Two")


@pytest.mark.parametrize(
    ("content", "notice_pattern"),
    [
        ("title,Resumen\nOne,a", "field for the abstract.*title, Resumen"),
        ('{"name": "One", "abstract": "a"}', "field for the title.*name, abstract"),
        ("TY  - JOUR\nTI  - One\nAB  - Cut sho", "may be truncated"),
        (" \n", "contains no record"),
        ("[]", "contains no record"),
        (
            build_workbook(A=[["title", "abstract"], ["a", "b"]], B=[["Titel"]]),
            "sheet B has no title",
        ),
        (build_pdf([(10, "A page of text")], []), "1 of 2 pages have no text"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "binary",
)
def test_warns_about_missing_content(harness, content, notice_pattern):
    harness.read_records(content)
    [actual_notice] = harness.notices
    assert re.search(notice_pattern, actual_notice)


def test_reads_xml_in_its_declared_encoding(harness):
    text = '<?xml version="1.0" encoding="ISO-8859-2"?>' + ENDNOTE.format("Łódź")
    assert harness.read_papers(text.encode("iso8859-2")) == [Paper("Łódź")]


def test_detects_windows_1252_despite_one_valid_utf8_sequence(harness):
    titles = ["CAFÉ” culture", "Liège"]
    content = format_delimited([["title", "n"], *zip(titles, "12", strict=True)]).encode("cp1252")
    assert [paper.title for paper in harness.read_papers(content)] == titles


def test_reads_pubmed_xml_books_and_abstract_sections(harness):
    text = """<PubmedArticleSet><PubmedBookArticle><BookDocument><PMID>7</PMID>
        <Book><BookTitle>A book</BookTitle></Book><Abstract>
        <AbstractText Label="AIM">CO<sub>2</sub> falls.</AbstractText>
        <AbstractText Label="RESULT">It does.</AbstractText>
        </Abstract></BookDocument></PubmedBookArticle></PubmedArticleSet>"""
    [record] = harness.read_records(text)
    assert (record.id, record.paper) == ("7", Paper("A book", "AIM: CO2 falls. RESULT: It does."))


def test_reads_marc8_and_isolates_a_corrupt_record(harness):
    valid_record = build_marc_record(Paper("Caf?e culture /", "A one")).as_marc()
    marc8 = valid_record[:9] + b" " + valid_record[10:].replace(b"?", b"\xe2")
    first, corrupt, last = harness.read_records(
        marc8 + valid_record[:40] + valid_record[45:] + b"\r\n" + valid_record
    )
    assert first.paper == Paper("Café culture", "A one")
    assert "not valid MARC" in str(corrupt.error)
    assert last.paper.abstract == "A one"


@pytest.mark.parametrize(
    ("metadata_title", "title"),
    [("", "Graph cuts for images"), ("draft.docx", "Graph cuts for images"), ("Graph cuts",) * 2],
)
def test_reads_pdf_title_and_all_pages(harness, metadata_title, title):
    first_page = [
        (8, "A journal"),
        (18, "Graph cuts"),
        (18, "for images"),
        (10, "We segment them."),
    ]
    [paper] = harness.read_papers(build_pdf(first_page, [(10, "It works.")], title=metadata_title))
    assert paper.title == title
    assert paper.abstract.endswith("We segment them.\nIt works.")
    assert "Graph cuts" not in paper.abstract


def test_pdf_without_text_has_an_error(harness):
    [record] = harness.read_records(build_pdf([], title="A scanned paper"))
    assert "run OCR" in str(record.error)


def test_reads_records_from_openalex_result_pages(harness):
    page = json.loads(SERIALISERS["json:openalex"](EXPECTED_PAPERS))
    assert harness.read_papers(f"{json.dumps(page)}\n" * 2, "works.jsonl") == EXPECTED_PAPERS * 2
    assert harness.read_papers(json.dumps([page, page])) == EXPECTED_PAPERS * 2
