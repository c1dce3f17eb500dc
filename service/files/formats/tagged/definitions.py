"""The tagged formats that a `Dialect` reads and writes with no further code."""

import re

from keyphrase.service.files.formats.tagged.dialect import Dialect
from keyphrase.service.files.formats.tagged.grouping import Tags

# PubMed's tagged text, also called MEDLINE format. Keywords are its "other terms".
PUBMED = Dialect(
    signature=r"(?:.*\n){0,10}?PMID[-–]\s",
    tags=Tags(
        re.compile(r"(?=.{4}[-–])([A-Z][A-Z0-9]{1,3})[ \xa0]*[-–]"), "PMID", None, title_tags=()
    ),
    template="{:4}- {}",
    keyword_tag="OT",
    note_tag="GN",
    prose_tags=("TI", "BTI", "AB", "OAB"),
)

# EndNote's tagged text, also called Refer.
ENDNOTE = Dialect(
    # A BibTeX or LaTeX comment can resemble a tag, so a title and a second tag are required.
    signature=r"(?=(?:.*\n){0,200}?%T )(?:.*\n){0,10}?%[0A-Z] .*\n+%\S ",
    tags=Tags(re.compile(r"(%\S)(?=\s|$)"), "%0", None, title_tags=("%T",)),
    template="{} {}",
    keyword_tag="%K",
    note_tag="%Z",
    prose_tags=("%T", "%X"),
    list_tags=("%K", "%A"),
    field_names={
        "%T": "Title",
        "%X": "Abstract",
        "%K": "Keywords",
        "%A": "Authors",
        "%D": "Year",
        "%J": "Journal",
        "%R": "DOI",
    },
)

# RefWorks' tagged text.
REFWORKS = Dialect(
    signature=r"(?=(?:.*\n){0,200}?T1 \S)(?:.*\n){0,10}?RT [A-Z]",
    tags=Tags(re.compile(r"([A-Z][A-Z0-9])(?=\s|$)"), "RT", None, title_tags=("T1",)),
    template="{} {}",
    keyword_tag="K1",
    note_tag="NO",
    prose_tags=("T1", "AB"),
    field_names={"OT": "Original Title"},  # in PubMed, OT means keywords
)
