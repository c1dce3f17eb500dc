"""Sample exports in every input format, with authors and keywords as real exports have them."""

import csv
import json
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import IO, Any

import pymarc
from xlsxwriter import Workbook

type TextPairs = list[tuple[str, str]]  # (title, abstract)
_AUTHORS = [f"Author{n}, A." for n in range(6)]
_KEYWORDS = [f"own keyword {n}" for n in range(8)]


def _format_all(template: str, values: list[str]) -> str:
    """Return `template` formatted once per item of `values`, concatenated."""
    return "".join(map(template.format, values))


# By format: the file header, a record template of (index, title, abstract), and the file footer.
_TEMPLATES = {
    "ris": (
        "",
        "TY  - JOUR\nTI  - {1}\nAB  - {2}\n"
        + _format_all("AU  - {}\n", _AUTHORS)
        + _format_all("KW  - {}\n", _KEYWORDS)
        + "ER  - \n\n",
        "",
    ),
    "pubmed": (
        "",
        "PMID- {0}\nTI  - {1}\nAB  - {2}\n"
        + _format_all("FAU - {}\n", _AUTHORS)
        + _format_all("OT  - {}\n", _KEYWORDS)
        + "\n",
        "",
    ),
    "wos": (
        "FN Web of Science\nVR 1.0\n",
        "PT J\nAU "
        + "\n   ".join(_AUTHORS)
        + "\nTI {1}\nDE "
        + "; ".join(_KEYWORDS)
        + "\nAB {2}\nER\n\n",
        "EF\n",
    ),
    "endnote": (
        "",
        "%0 Book\n%T {1}\n%X {2}\n"
        + _format_all("%A {}\n", _AUTHORS)
        + _format_all("%K {}\n", _KEYWORDS)
        + "\n",
        "",
    ),
    "refworks": (
        "",
        "RT Book\nT1 {1}\nAB {2}\n"
        + _format_all("A1 {}\n", _AUTHORS)
        + _format_all("K1 {}\n", _KEYWORDS)
        + "\n",
        "",
    ),
    "bib": (
        '@string{j = "A journal"}\n',
        "@article{{p{0}, % a comment\n  title = {{{1}}},\n  journal = j,\n  abstract = {{{2}}},\n"
        "  keywords = {{" + ", ".join(_KEYWORDS) + "}}\n}}\n\n",
        "",
    ),
    "pubmed-xml": (
        "<PubmedArticleSet>\n",
        "<PubmedArticle><MedlineCitation><PMID>{0}</PMID><Article><ArticleTitle>{1}</ArticleTitle>"
        "<Abstract><AbstractText>{2}</AbstractText></Abstract><AuthorList>"
        + _format_all("<Author><LastName>{}</LastName><ForeName>A</ForeName></Author>", _AUTHORS)
        + "</AuthorList></Article><MeshHeadingList>"
        + _format_all(
            '<MeshHeading><DescriptorName UI="D1">{}</DescriptorName></MeshHeading>', _KEYWORDS
        )
        + "</MeshHeadingList></MedlineCitation></PubmedArticle>\n",
        "</PubmedArticleSet>\n",
    ),
    "endnote-xml": (
        '<?xml version="1.0" encoding="UTF-8"?><xml><records>',
        "<record><rec-number>{0}</rec-number><contributors><authors>"
        + _format_all('<author><style face="normal">{}</style></author>', _AUTHORS)
        + "</authors></contributors><titles><title><style>{1}</style></title></titles><keywords>"
        + _format_all('<keyword><style face="normal">{}</style></keyword>', _KEYWORDS)
        + "</keywords><abstract><style>{2}</style></abstract></record>",
        "</records></xml>",
    ),
}
EXPORT_FORMATS = (
    *("jsonl", "json", "openalex", "crossref", "csv", "tsv", "dspace", "xlsx"),
    *(*_TEMPLATES, "marc", "marcxml"),
)


def write_export(papers: TextPairs, directory: Path, format_name: str) -> Path:
    """Write `papers` to a file in `directory` in the format `format_name`, and return its path."""
    path = directory / f"{len(papers)}-{format_name}"
    if format_name == "xlsx":
        with Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as workbook:
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate(_generate_rows(papers, format_name)):
                sheet.write_row(row_index, 0, row)
    elif format_name in ("marc", "marcxml"):
        writer = (pymarc.MARCWriter if format_name == "marc" else pymarc.XMLWriter)(path.open("wb"))
        for paper in papers:
            writer.write(_build_marc_record(*paper))
        writer.close()
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_text_format(papers, file, format_name)
    return path


def _write_text_format(papers: TextPairs, file: IO[str], format_name: str) -> None:
    if format_name in _TEMPLATES:
        header, record, footer = _TEMPLATES[format_name]
        texts = (map(escape, paper) if format_name.endswith("xml") else paper for paper in papers)
        file.writelines(
            [header, *(record.format(n, *text) for n, text in enumerate(texts)), footer]
        )
    elif format_name in ("json", "crossref"):
        json.dump({"items": [_build_json_record(*paper, format_name) for paper in papers]}, file)
    elif format_name in ("jsonl", "openalex"):
        file.writelines(
            json.dumps(_build_json_record(*paper, format_name)) + "\n" for paper in papers
        )
    else:
        csv.writer(file, delimiter="\t" if format_name == "tsv" else ",").writerows(
            _generate_rows(papers, format_name)
        )


def _generate_rows(papers: TextPairs, format_name: str) -> Iterator[tuple[str, ...]]:
    is_dspace = format_name == "dspace"
    separator = "||" if is_dspace else "; "
    if is_dspace:
        yield "dc.title[en]", "dc.description.abstract[en]", "dc.creator", "dc.subject[en]"
    else:
        yield "title", "abstract", "authors", "keywords"
    yield from ((*paper, separator.join(_AUTHORS), separator.join(_KEYWORDS)) for paper in papers)


def _build_json_record(title: str, abstract: str, format_name: str) -> dict[str, Any]:
    if format_name == "crossref":
        return {"DOI": "10.1/a", "title": [title], "abstract": f"<jats:p>{abstract}</jats:p>"}
    if format_name != "openalex":
        return {"title": title, "abstract": abstract, "authors": _AUTHORS, "keywords": _KEYWORDS}
    index: dict[str, list[int]] = {}
    for position, word in enumerate(abstract.split()):
        index.setdefault(word, []).append(position)
    return {"display_name": title, "abstract_inverted_index": index}


def _build_marc_record(title: str, abstract: str) -> pymarc.Record:
    paragraphs = [abstract[start : start + 2400] for start in range(0, len(abstract), 2400)]
    values = {"245": [title], "520": paragraphs, "650": _KEYWORDS, "700": _AUTHORS}
    fields = [
        pymarc.Field(tag, pymarc.Indicators(" ", " "), [pymarc.Subfield("a", value)])
        for tag, tag_values in values.items()
        for value in tag_values
    ]
    return pymarc.Record(fields=fields, force_utf8=True, leader="00000nam a2200000 a 4500")
