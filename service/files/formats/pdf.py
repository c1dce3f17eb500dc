"""Read a PDF as one paper: its title, and the remaining text as its abstract."""

import math
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from statistics import median
from typing import Any

from keyphrase.model.errors import KeyphraseError
from keyphrase.model.schema import MAX_CHARACTERS
from keyphrase.service.files.entries import Entry, make_input_error
from keyphrase.service.files.formats.plain_text import make_document_entry
from keyphrase.service.files.readers.source import Source

_TITLE_SEARCH_LENGTH, _MAX_TITLE_LENGTH = 3000, 300  # characters of the first page
_MIN_TITLE_HEIGHT_RATIO = 0.93
_FILE_NAME = re.compile(r"\.\w{2,4}$|^Microsoft |^untitled", re.IGNORECASE)
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")  # PDFium's codes for a hyphen at the end of a line


def matches_format(source: Source) -> bool:
    """Return True if `source` starts with the PDF signature."""
    return source.head.lstrip()[:5] == b"%PDF-"


def read(source: Source) -> Iterator[Entry]:
    """Yield the single entry of the PDF `source`, with an error if it has no text."""
    import pypdfium2

    try:
        with closing(pypdfium2.PdfDocument(source.read_bytes())) as document:
            pages = list(_extract_page_texts(document))
            first_text_page = next(
                (index for index, text in enumerate(pages) if text.strip()), None
            )
            title = (
                ""
                if first_text_page is None
                else _detect_title(document, first_text_page, pages[first_text_page])
            )
    except pypdfium2.PdfiumError as error:
        raise KeyphraseError(
            f"{source.name} is a PDF that is damaged or needs a password ({error})"
        ) from error
    text = "\n".join(pages)
    if match := _search_title(title, text[: _TITLE_SEARCH_LENGTH + len(pages)]):
        text = text[: match.start()] + text[match.end() :]
    entry = make_document_entry(source, title, text)
    if first_text_page is None:
        entry.error = make_input_error(
            "the PDF has no text layer; if it is a scan, run OCR on it first"
        )
    elif blank_count := sum(not page.strip() for page in pages):
        source.notify(f"{blank_count} of {len(pages)} pages have no text; scanned pages need OCR")
    yield entry


def _extract_page_texts(document: Any) -> Iterator[str]:
    """Yield the text of every page of `document`, stopping well past the model's length limit.

    The model then rejects the paper as too long.
    """
    character_count = 0
    for page in document:
        with closing(page), closing(page.get_textpage()) as text_page:
            text = text_page.get_text_range()
        yield _LINE_END_HYPHEN.sub("-\n", text.replace("\r\n", "\n"))
        if (character_count := character_count + len(text)) > 2 * MAX_CHARACTERS:
            return


def _detect_title(document: Any, page_index: int, text: str) -> str:
    """Return the title of `document`, given the `text` of its page `page_index`.

    The metadata title is often a file name, so it is preferred only if `text` contains it.
    Otherwise the lines in the largest font are used.
    """
    metadata_title = " ".join(document.get_metadata_value("Title").split())[:_MAX_TITLE_LENGTH]
    is_plausible = " " in metadata_title and not _FILE_NAME.search(metadata_title)
    if is_plausible and _search_title(metadata_title, text):
        return metadata_title
    lines = _measure_lines(document[page_index].get_textpage())
    max_height = max((height for _, height in lines), default=0)
    runs = groupby(lines, lambda line: line[1] >= _MIN_TITLE_HEIGHT_RATIO * max_height)
    heading = next(([line for line, _ in run] for is_large, run in runs if is_large), [""])
    if len(heading) < len(lines) and len(title := " ".join(heading)) <= _MAX_TITLE_LENGTH:
        return title
    return metadata_title if is_plausible else heading[0][:_MAX_TITLE_LENGTH]


def _measure_lines(page: Any) -> list[tuple[str, float]]:
    """Return the text and median letter height of the first lines of `page`.

    Rotated text, such as a preprint's stamp, and single drop capitals are skipped.
    """
    from pypdfium2 import raw

    lines: list[tuple[list[str], list[float]]] = [([], [])]
    for index in range(min(page.count_chars(), _TITLE_SEARCH_LENGTH)):
        character = chr(min(raw.FPDFText_GetUnicode(page, index), 0x10FFFF))
        if character in "\r\n":
            lines.append(([], []))
            continue
        lines[-1][0].append(character)
        if character.isalpha() and abs(math.sin(raw.FPDFText_GetCharAngle(page, index))) < 0.7:
            _, bottom, _, top = page.get_charbox(index, loose=True)
            lines[-1][1].append(top - bottom)
    return [
        (" ".join(_LINE_END_HYPHEN.sub("-", "".join(text)).split()), median(heights))
        for text, heights in lines
        if len(heights) > 1
    ]


def _search_title(title: str, text: str) -> re.Match[str] | None:
    """Return the first match of `title` in `text`, ignoring case and line wrapping, or None."""
    words = (re.escape(word).replace(r"\-", r"-\s*") for word in title.split())
    return re.search(r"\s+".join(words), text, re.IGNORECASE) if title else None
