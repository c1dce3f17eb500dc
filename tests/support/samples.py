"""Synthetic papers, in every format that databases and reference managers export."""

import csv
import io
import json
import zipfile
from html import escape

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pymarc

from keyphrase.model import Paper

PAPERS = [
    Paper(
        "Café noise & speech recognition",
        "Errors rise by 50% in cafés. Speech recognition needs noise reduction.",
        ("Anemia, Sickle Cell", "speech recognition"),
    ),
    Paper("Graph cuts for R&D images", "We segment images with graph cuts."),
]
RIS = """Provider: A library

TY  - JOUR
T1  - Café noise & speech recognition
T2  - A journal
AB  - Errors rise by 50% in cafés.
Speech recognition needs noise reduction.
KW  - Anemia, Sickle Cell
speech recognition
ER  -

TY  - CONF
TI  - Graph cuts for R&D images
N2  - We segment images with graph cuts.
ER  -
"""
BIBTEX = r"""% Two papers
@string{journal = "A journal"}

@article{first,
  Title = {Caf\'{e} noise \& {speech} recognition},
  journal = journal,
  abstract = {Errors rise by 50% in caf{\'e}s.
     Speech \emph{recognition} needs noise~reduction\cite{other}.},
  keywords = {{Anemia, Sickle Cell}, speech recognition},
}
@InProceedings{second, title = "Graph cuts for {R\&D} images",
  abstract = {We segment images with graph cuts.}}
"""
PUBMED = """
PMID- 1
TI  - Café noise & speech
      recognition
AB  - Errors rise by 50% in cafés. Speech recognition needs noise reduction.
OT  - Anemia, Sickle Cell
OT  - speech recognition

PMID- 2
TI  - Graph cuts for R&D images
AB  - We segment images with graph cuts.
"""
WOS = """FN A database
VR 1.0
PT J
TI Café noise & speech
   recognition
DE Anemia, Sickle Cell; speech
   recognition
ID NOISE
AB Errors rise by 50% in cafés. Speech recognition needs noise reduction.
ER

PT C
TI Graph cuts for R&D images
AB We segment images with graph cuts.
ER

EF
"""


# Serialisers for arbitrary papers. They are independent of the code under test.


def format_delimited(rows, delimiter=","):
    """Return `rows` as CSV text, with `delimiter` between cells."""
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def _build_table_rows(papers):
    """Return a preamble row, a header and a row for every one of `papers`."""
    rows = ([paper.title, paper.abstract, "; ".join(paper.keyphrases), " own"] for paper in papers)
    return [["My search"], ["Title", "Abstract", "Keywords", "Note"], *rows]


def _make_template_serialiser(record_template, keyword_template, header="", footer=""):
    """Return a function that formats papers between `header` and `footer`.

    `record_template` takes the index, title, abstract and keywords, which `keyword_template`
    formats.
    """

    def serialise_papers(papers):
        return (
            header
            + "".join(
                record_template.format(
                    index,
                    paper.title,
                    paper.abstract,
                    "".join(map(keyword_template.format, paper.keyphrases)),
                )
                for index, paper in enumerate(papers)
            )
            + footer
        )

    return serialise_papers


def _make_xml_serialiser(record_template, keyword_template, header, footer):
    """Return a template serialiser that escapes the papers' text for XML."""

    def serialise_papers(papers):
        escaped_papers = (
            Paper(escape(paper.title), escape(paper.abstract), map(escape, paper.keyphrases))
            for paper in papers
        )
        return _make_template_serialiser(record_template, keyword_template, header, footer)(
            escaped_papers
        )

    return serialise_papers


def _serialise_wos(papers):
    records = (
        f"PT J\nTI {paper.title}\n"
        + f"DE {'; '.join(paper.keyphrases)}\n" * bool(paper.keyphrases)
        + f"AB {paper.abstract}\nER\n\n"
        for paper in papers
    )
    return f"FN A database\nVR 1.0\n{''.join(records)}EF"


def _serialise_bibtex(papers):
    entries = (
        f"@article{{k{index},\n  title = {{{paper.title}}}, % checked\n"
        f"  abstract = {{{paper.abstract}}},\n"
        f"  keywords = {{{'; '.join(paper.keyphrases)}}}\n}}\n\n"
        for index, paper in enumerate(papers)
    )
    return "".join(entries).replace("&", r"\&")


def _serialise_openalex(papers):
    works = []
    for paper in papers:
        inverted_index = {}
        for position, word in enumerate(paper.abstract.split()):
            inverted_index.setdefault(word, []).append(position)
        keywords = [{"display_name": keyphrase} for keyphrase in paper.keyphrases]
        works.append(
            {
                "display_name": paper.title,
                "abstract_inverted_index": inverted_index,
                "keywords": keywords,
            }
        )
    return json.dumps({"meta": {"count": len(works)}, "results": works})


def _serialise_crossref(papers):
    items = [
        {
            "DOI": "10.1/a",
            "title": [paper.title],
            "abstract": paper.abstract,
            "keywords": paper.keyphrases,
        }
        for paper in papers
    ]
    return json.dumps({"message-type": "work-list", "message": {"items": items}}, indent=1)


def build_marc_record(paper):
    """Return `paper` as a pymarc record, with a local field (999) that writers must preserve."""

    def build_field(tag, value):
        return pymarc.Field(tag, pymarc.Indicators(" ", " "), [pymarc.Subfield("a", value)])

    fields = [build_field("245", paper.title), build_field("520", paper.abstract)]
    fields += [
        *(build_field("653", keyphrase) for keyphrase in paper.keyphrases),
        build_field("999", "own"),
    ]
    return pymarc.Record(fields=fields, force_utf8=True, leader="00000nam a2200000 a 4500")


def _serialise_marcxml(papers):
    records = (pymarc.record_to_xml(build_marc_record(paper)).decode() for paper in papers)
    return f"<collection>\n{'\n'.join(records)}\n</collection>\n"


def build_workbook(**sheets):
    """Return an .xlsx file of `sheets`, which maps sheet names to rows."""
    openpyxl_workbook = openpyxl.Workbook()
    openpyxl_workbook.remove(openpyxl_workbook.active)
    for name, rows in sheets.items():
        sheet = openpyxl_workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    openpyxl_workbook.save(data := io.BytesIO())
    return data.getvalue()


def _serialise_parquet(papers):
    pq.write_table(pa.Table.from_pylist(list(map(vars, papers))), data := io.BytesIO())
    return data.getvalue()


def build_opendocument(row_repeat_count=1, **sheets):
    """Return an .ods file of `sheets`, with every row repeated `row_repeat_count` times."""
    cell_template = (
        '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    )
    row_template = (
        f'<table:table-row table:number-rows-repeated="{row_repeat_count}">{{}}</table:table-row>'
    )
    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(row_template.format("".join(map(cell_template.format, cells))) for cells in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content>{body}</office:document-content>"
        )
    return data.getvalue()


def build_pdf(*pages, title=""):
    """Return a PDF with the metadata `title`. `pages` are lists of (font size, text) lines."""
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids ["
        + " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
        + "] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        f"<< /Title ({title}) >>",
    ]
    for lines in pages:
        stream = "".join(
            f"BT /F {font_size} Tf 50 {750 - 24 * index} Td ({text}) Tj ET\n"
            for index, (font_size, text) in enumerate(lines)
        )
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] "
            f"/Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}endstream")
    text, xref_table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, start=1):
        xref_table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 4 0 R >>\n"
    return f"{text}{xref_table}{trailer}startxref\n{len(text)}\n%%EOF\n".encode()


# Serialisers by format name, with any variant after a colon.
SERIALISERS = {
    "jsonl": lambda papers: "".join(json.dumps(vars(paper)) + "\n" for paper in papers),
    "json:openalex": _serialise_openalex,
    "json:crossref": _serialise_crossref,
    "csv": lambda papers: format_delimited(_build_table_rows(papers)),
    "csv:semicolons": lambda papers: "sep=;\r\n" + format_delimited(_build_table_rows(papers), ";"),
    "tsv": lambda papers: format_delimited(_build_table_rows(papers), "\t"),
    "xlsx": lambda papers: build_workbook(
        Notes=[["Searched in May"]], Papers=_build_table_rows(papers)
    ),
    "parquet": _serialise_parquet,
    "ris": _make_template_serialiser(
        "TY  - JOUR\nTI  - {1}\nAB  - {2}\n{3}ER  - \n\n", "KW  - {}\n", "A library\n"
    ),
    "ris:type-last": _make_template_serialiser(
        "AB  - {2}\n{3}TI  - {1}\nTY  - JOUR\nER  -\n", "KW  - {}\n"
    ),
    "pubmed": _make_template_serialiser("\nPMID- {0}\nTI  - {1}\nAB  - {2}\n{3}", "OT  - {}\n"),
    "wos": _serialise_wos,
    "endnote": _make_template_serialiser("%0 Book\n%T {1}\n{3}%X {2}\n\n", "%K {}\n"),
    "endnote:title-first": _make_template_serialiser("%T {1}\n%0 Book\n%X {2}\n{3}\n", "%K {}\n"),
    "refworks": _make_template_serialiser(
        "RT Book, Whole\nID {0}\nT1 {1}\nAB {2}\n{3}\n", "K1 {}\n"
    ),
    "bib": _serialise_bibtex,
    "marc": lambda papers: b"".join(build_marc_record(paper).as_marc() for paper in papers),
    "marcxml": _serialise_marcxml,
    "pubmed-xml": _make_xml_serialiser(
        "<PubmedArticle><MedlineCitation><PMID>{0}</PMID><Article><Journal><Title>J</Title>"
        "</Journal><ArticleTitle><i>{1}</i></ArticleTitle><Abstract><AbstractText>{2}"
        "</AbstractText></Abstract></Article><KeywordList>{3}</KeywordList></MedlineCitation>"
        "</PubmedArticle>\n",
        "<Keyword>{}</Keyword>",
        '<!DOCTYPE PubmedArticleSet SYSTEM "pubmed.dtd">\n<PubmedArticleSet>',
        "</PubmedArticleSet>",
    ),
    "endnote-xml": _make_xml_serialiser(
        "<record><titles><title><style>{1}</style></title></titles><abstract>{2}</abstract>"
        "<keywords>{3}</keywords></record>",
        "<keyword>{}</keyword>",
        '<?xml version="1.0"?><xml><records>',
        "</records></xml>",
    ),
}
