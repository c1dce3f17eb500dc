"""Edge cases of writing back, where the output must be the input plus the additions."""

import csv
import datetime
import io
import zipfile

import openpyxl
import pymarc
import pytest
import xlsxwriter
from samples import PAPERS, SERIALISERS, build_opendocument, build_workbook

from keyphrase.model import KeyphraseError

ADDED_COLUMNS = "present_keyphrases,absent_keyphrases,keyphrase_model,keyphrase_note"
PROVENANCE_NOTE = "Keywords added by m1: new one"


def parse_csv_rows(data):
    """Return the rows of the CSV bytes `data` as dicts."""
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_csv_keeps_its_notes_quotes_spaces_and_blank_rows(harness):
    text = '"A note",,\n\n"Title",Abstract,n\n"One",  a ,007\n,,\nTwo\n\n'
    assert harness.write_results(text, "csv").decode() == (
        f'"A note",,\n\n"Title",Abstract,n,{ADDED_COLUMNS}\n"One",  a ,007,new one,,m1,\n,,\n'
        "Two,,,new one,,m1,\n\n"
    )


def test_rows_with_errors_keep_their_cells(harness):
    unclosed, overlong, valid = parse_csv_rows(
        harness.write_results('n,title\n7,"One\n8,Two,more\n9,Three\n', "csv")
    )
    assert (unclosed["title"], "never closed" in unclosed["keyphrase_note"]) == ('"One', True)
    assert (overlong["title"], overlong[None], overlong["present_keyphrases"]) == (
        "Two",
        ["more"],
        "",
    )
    assert valid["present_keyphrases"] == "new one"


@pytest.mark.parametrize(
    ("text", "expected_fragments"),
    [
        ("=note\ntitle,n\nOne, =1+1\n", [b"'=note", b",' =1+1,", b",'+phrase,"]),
        ('title,n\nOne,"=1"+1\n', [b',"\'""=1""+1",']),
        ('PT\tTI\tn\nJ\t"One\t"=1"\n', [b'\t"One\t\'"=1"\t']),
    ],
)
def test_escapes_cells_that_would_run_as_formulas(harness, text, expected_fragments):
    output = harness.write_results(text, "tsv" if "\t" in text else "csv", ["+phrase"])
    assert all(fragment in output for fragment in expected_fragments)


def test_second_run_replaces_generated_cells_and_keeps_user_edits(harness):
    generated_phrases = ["one", "two", "three"]
    first_output = harness.write_results(
        "title,n\nOne,1\n", "csv", generated_phrases, scores=True
    ).decode()
    edited_output = (
        first_output.replace("three", "three; mine").rstrip() + "checked [keyphrase: old warning]\n"
    )
    [row] = parse_csv_rows(
        harness.write_results(
            edited_output, "csv", generated_phrases[:1], model_phrases=generated_phrases
        )
    )
    assert (row["present_keyphrases"], row["present_scores"]) == ("one", "")
    assert row["keyphrase_note"] == "checked; Was in present_keyphrases: mine"


def test_user_column_with_an_output_name_is_moved_to_the_note(harness):
    text = "title,present_keyphrases\nOne,gold\n"
    [row] = parse_csv_rows(harness.write_results(text, "csv", model_phrases=["gold"]))
    assert row["keyphrase_note"] == "Was in present_keyphrases: gold"


@pytest.mark.parametrize("invalid_bytes", [b"Jos\xe9", b"\x81"])
def test_preserves_undecodable_bytes(harness, invalid_bytes):
    content = "title,author\nOne,Müller\n".encode() + b"Two," + invalid_bytes + b"\n"
    output = harness.write_results(content, "csv")
    assert "One,Müller,".encode() in output
    assert b"Two," + invalid_bytes + b"," in output


def test_preserves_big_endian_utf16(harness):
    output = harness.write_results("\ufeffTY  - JOUR\nTI  - Café\nER  -".encode("utf-16-be"), "ris")
    expected = f"\ufeffTY  - JOUR\nTI  - Café\nKW  - new one\nN1  - {PROVENANCE_NOTE}\nER  -"
    assert output == expected.encode("utf-16-be")


def test_omits_an_unencodable_phrase_with_a_warning(harness):
    output = harness.write_results(
        b"TY  - JOUR\nTI  - Caf\xe9\nAB  - a\nER  -", "ris", ["γ-ray", "café"]
    )
    assert b"KW  - caf\xe9\nN1" in output
    assert "line 1: 'γ-ray' is left out" in harness.notices[0]


def test_files_in_different_encodings_are_joined_as_utf8(harness):
    text = "TY  - JOUR\nTI  - Café\nER  -"
    output = harness.write_results([text.encode("cp1252"), text.encode("utf-16")], "ris", [])
    assert output.decode() == f"{text}\n{text}"


def test_web_of_science_files_are_joined_with_one_header_and_one_footer(harness):
    output = harness.write_results([SERIALISERS["wos"](PAPERS)] * 2, "wos").decode()
    assert (output.count("FN "), output.count("PT J"), output.count("\nEF")) == (1, 4, 1)
    assert output.endswith("\nEF\n")


@pytest.mark.parametrize(
    ("fields", "options", "expected_fragment"),
    [
        ("keywords={a}, author_keywords={a}", {}, "keywords={a, new one}, author_keywords={a},"),
        ('keywords="New ones", keywords="a"', {}, None),
        ('keywords="a", keywords="b"', {}, 'keywords="a", keywords="b, new one",'),
        ("author_keywords={a;  b}", {"only_empty": True}, None),
        ("author_keywords={a; b}", {"into": "author_keywords"}, "={a; b; new one},"),
        ("author_keywords={New one}", {}, None),
        ("keywords=macro % mine\n", {}, "keywords=macro # {, new one},"),
        ("keywords={}", {}, "keywords={new one},"),
    ],
)
def test_adds_bibtex_keywords_to_the_target_field_without_duplicates(
    harness, fields, options, expected_fragment
):
    text = f"@a{{k, title={{T}}, {fields}}}"
    output = harness.write_results(text, "bib", **options).decode()
    assert expected_fragment in output if expected_fragment else output == text


def test_bare_bibtex_value_is_readable_after_keywords_are_added(harness):
    output = harness.write_results("@a{k, title={T}, keywords=two words}", "bib")
    assert harness.read_papers(output)[0].keyphrases == ("two words", "new one")


def test_new_bibtex_field_uses_the_detected_separator(harness):
    text = "@a{a, title={T}}\n@a{b, title={T}, author_keywords={a; b}}"
    assert b"keywords = {x; y \\& z}" in harness.write_results(text, "bib", ["x", "y & z"])


@pytest.mark.parametrize("format", ["marc", "marcxml"])
def test_adds_marc_terms_and_provenance_in_tag_order(harness, format):
    output = harness.write_results(SERIALISERS[format](PAPERS[1:]), format, ["<é>"])
    read_marc = pymarc.MARCReader if format == "marc" else pymarc.parse_xml_to_array
    [record] = read_marc(io.BytesIO(output))
    assert [field.tag for field in record] == ["245", "520", "653", "883", "999"]
    assert (record["653"]["a"], record["883"].indicator1) == ("<é>", "0")


def test_marcxml_keeps_its_prefix_and_its_wrapper(harness):
    field = '<m:datafield tag="245"><m:subfield code="a">T</m:subfield></m:datafield>'
    text = f'<list><record/><record><m:record xmlns:m="u">\n {field}\n</m:record></record></list>'
    output = harness.write_results(text, "marcxml", only_empty=True).decode()
    assert f'{field}\n <m:datafield tag="653" ind1=" " ind2=" "><m:subfield code="a">new' in output
    assert output.endswith("</m:datafield>\n</m:record></record></list>")


def test_a_workbook_keeps_its_sheets_types_formulas_and_charts(harness):
    with xlsxwriter.Workbook(data := io.BytesIO()) as workbook_file:
        sheet, chart_sheet = (
            workbook_file.add_worksheet("Papers"),
            workbook_file.add_worksheet("Counts"),
        )
        sheet.write_row("B2", ["Title", "Keywords", "Took", "Lookup"])
        sheet.write_formula("B3", '="One"', None, "One")
        sheet.write("C3", "a", workbook_file.add_format({"bold": True}))
        sheet.write(
            "D3", datetime.timedelta(hours=36), workbook_file.add_format({"num_format": "[h]:mm"})
        )
        sheet.write_formula("E3", "=NA()", None, "#N/A")
        chart_sheet.write_column("A1", [1, 2])
        (chart := workbook_file.add_chart({"type": "bar"})).add_series({"values": "=Counts!A1:A2"})
        chart_sheet.insert_chart("C1", chart)
    output = io.BytesIO(
        harness.write_results(data.getvalue(), "xlsx", ["=x", "_x0041_"], into="keywords")
    )
    with zipfile.ZipFile(data) as input_archive, zipfile.ZipFile(output) as output_archive:
        changed = [
            name
            for name in input_archive.namelist()
            if input_archive.read(name) != output_archive.read(name)
        ]
    assert changed == ["xl/worksheets/sheet1.xml"]
    sheet = openpyxl.load_workbook(output, data_only=True)["Papers"]
    assert [cell.value for cell in sheet[3]][3:6] == [datetime.timedelta(hours=36), "#N/A", "m1"]
    assert (sheet["B3"].value, sheet["C3"].font.b, sheet["C3"].data_type) == ("One", True, "s")
    assert harness.read_papers(output.getvalue())[0].keyphrases == ("a", "=x", "_x0041_")
    streamed = openpyxl.load_workbook(output, read_only=True)
    assert streamed["Papers"].max_column == 7
    streamed.close()


def test_a_formula_is_never_replaced_by_phrases(harness):
    with pytest.raises(KeyphraseError, match="cell B2 contains a formula"):
        harness.write_results(
            build_workbook(A=[["title", "keywords"], ["T", "=A2"]]), "xlsx", into="keywords"
        )


def test_an_opendocument_workbook_becomes_xlsx_with_all_its_sheets(harness):
    sheets = openpyxl.load_workbook(
        io.BytesIO(
            harness.write_results(build_opendocument(A=[["title"], ["T"]], B=[["kept"]]), "xlsx")
        )
    )
    assert [cell.value for cell in sheets["A"][2]][:2] == ["T", "new one"]
    assert sheets["B"]["A1"].value == "kept"


def test_a_conversion_keeps_notes_spaces_and_types(harness):
    output = harness.write_results("A note\ntitle,n\nOne,  a\n", "xlsx")
    values = [row[:2] for row in openpyxl.load_workbook(io.BytesIO(output)).active.values]
    assert values == [("A note", None), ("title", "n"), ("One", "  a")]
    workbook_file = build_workbook(
        A=[["title", "a", "b"], ["T", "#N/A", datetime.timedelta(hours=36)]]
    )
    [row] = parse_csv_rows(harness.write_results(workbook_file, "csv"))
    assert (row["a"], row["b"]) == ("#N/A", "36:00:00")


def test_conversion_to_ris_keeps_the_citation_and_prevents_tag_injection(harness):
    text = 'Title,Authors,Year,Source title,DOI\n"One\nER  - ",Li A.; Wu B.,2020,J,10.1/a\n'
    assert harness.write_results(text, "ris").decode().splitlines() == [
        *("TY  - JOUR", "ID  - 10.1/a", "TI  - One ER -", "AU  - Li A.", "AU  - Wu B."),
        *(
            "PY  - 2020",
            "T2  - J",
            "DO  - 10.1/a",
            "KW  - new one",
            f"N1  - {PROVENANCE_NOTE}",
            "ER  - ",
            "",
        ),
    ]


@pytest.mark.parametrize("format", ["bib", "pubmed", "wos", "marc", "marcxml"])
def test_write_back_only_format_rejects_input_in_another_format(harness, format):
    with pytest.raises(KeyphraseError, match=f"{format} output needs {format} input"):
        harness.write_results("title,abstract\na,b", format)
