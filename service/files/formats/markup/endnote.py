"""EndNote XML, which Zotero and Mendeley write too."""

from typing import Any
from xml.etree.ElementTree import Element

from keyphrase.service.files.formats.markup.elements import (
    XmlFormat,
    extract_text,
    extract_texts,
)


def _extract_fields(record: Element) -> dict[str, Any]:
    """Return the values in the `record` element by standard field name."""
    return {
        "Id": extract_text(record.find("rec-number")),
        "Title": extract_text(record.find("titles/title")),
        "Abstract": extract_text(record.find("abstract")),
        "Keywords": extract_texts(record, "keywords/keyword"),
        "Authors": extract_texts(record, "contributors/authors/author"),
        "Year": extract_text(record.find("dates/year")),
        "Journal": extract_text(record.find("titles/secondary-title")),
        "DOI": extract_text(record.find("electronic-resource-num")),
    }


ENDNOTE_XML = XmlFormat(r"<xml>\s*<records[\s>/]", ("record",), _extract_fields)
