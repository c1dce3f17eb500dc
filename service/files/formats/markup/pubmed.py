"""PubMed XML, from E-utilities or the annual baseline."""

from typing import Any
from xml.etree.ElementTree import Element

from keyphrase.service.files.formats.markup.elements import (
    XmlFormat,
    extract_text,
    extract_texts,
)


def _extract_fields(record: Element) -> dict[str, Any]:
    """Return the values in the article or book element `record` by standard field name."""
    citation = next(
        (child for child in record if child.tag in ("MedlineCitation", "BookDocument")), record
    )
    article = next(citation.iterfind("Article"), citation)
    titles = (article.find(path) for path in ("ArticleTitle", "Book/BookTitle", "VernacularTitle"))
    sections = article.findall("Abstract/AbstractText")
    sections = sections or citation.findall("OtherAbstract[1]/AbstractText")
    return {
        "PMID": extract_text(citation.find("PMID")),
        "Title": next(filter(None, map(extract_text, titles)), ""),
        "Abstract": " ".join(map(_format_section, sections)),
        "Keywords": extract_texts(citation, "KeywordList/Keyword"),
        "MeSH": extract_texts(citation, "MeshHeadingList/MeshHeading/DescriptorName"),
        "Authors": [*map(_format_author, article.iterfind("AuthorList/Author"))],
        "Year": "".join(extract_texts(article, "Journal/JournalIssue/PubDate/*")[:1])[:4],
        "Journal": extract_text(article.find("Journal/Title")),
        "DOI": extract_text(record.find("*/ArticleIdList/ArticleId[@IdType='doi']")),
    }


def _format_section(section: Element) -> str:
    """Return the text of an abstract's `section` after its label, as in PubMed's tagged text."""
    label = section.get("Label", "UNLABELLED")
    return extract_text(section) if label == "UNLABELLED" else f"{label}: {extract_text(section)}"


def _format_author(author: Element) -> str:
    """Return the `author` element as "Last, First", or its collective name."""
    parts = (extract_text(author.find(name)) for name in ("LastName", "ForeName", "CollectiveName"))
    return ", ".join(filter(None, parts))


PUBMED_XML = XmlFormat(
    signature=r"<Pubmed(?:Book)?Article(?:Set)?[\s>/]",
    record_names=("PubmedArticle", "PubmedBookArticle"),
    extract_fields=_extract_fields,
)
