"""Read a vocabulary file. The format is detected from its content, then from its suffix."""

import io
import re
import tempfile
from pathlib import Path
from typing import IO

from keyphrase.model.encoding import detect_encoding, get_format_suffix, open_bytes
from keyphrase.model.errors import VocabularyError
from keyphrase.model.subjects.concepts import Concept, Concepts
from keyphrase.model.subjects.readers import mesh, skos, tables

_MAX_BYTES, _HEAD_BYTES = 2_000_000_000, 2**20
_XML = re.compile(r"\s*<(?:\?xml|!DOCTYPE|!--|(?:\w+:)?RDF\b|DescriptorRecord)")
_TURTLE = re.compile(
    r"(?:\s*#.*+\n)*+\s*(?:@prefix|@base|(?i:prefix\s+\S*:|base)\s*<|<\S+>\s+(?:<\S+>|a)\s+[<\"_])"
)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_concepts(path: Path) -> list[Concept]:
    """Return the concepts in `path` that have a preferred label and are not deprecated."""
    with tempfile.TemporaryFile() as data:
        with open_bytes(path) as file:
            while chunk := file.read(_HEAD_BYTES):
                if data.write(chunk) and data.tell() > _MAX_BYTES:
                    raise VocabularyError(f"{path} is over the limit of {_MAX_BYTES:,} bytes")
        concepts = [concept for concept in _parse_file(data, path).values() if concept.preferred]
    if not concepts:
        raise VocabularyError(f"{path} contains no concept with a preferred label")
    ids = {concept.id for concept in concepts}
    for concept in concepts:  # an extract of a thesaurus names broader terms that it omits
        concept.broader = [
            id for id in dict.fromkeys(concept.broader) if id in ids and id != concept.id
        ]
    return concepts


def _parse_file(data: IO[bytes], path: Path) -> Concepts:
    """Return the concepts in `data`, the decompressed content of `path`, in any format."""
    data.seek(0)
    head, file_name, suffix = data.read(_HEAD_BYTES), str(path), get_format_suffix(path)
    data.seek(0)
    if head.startswith(_WORKBOOK_SIGNATURES):
        return tables.read_workbook(data, file_name)
    encoding = detect_encoding(head).replace("ascii", "utf-8")
    head_text = head.decode(encoding, "replace").lstrip("\ufeff")
    if "\0" in head_text:
        raise VocabularyError(
            f"{file_name} is not text; a vocabulary is SKOS, MeSH's XML or a table"
        )
    if _XML.match(head_text) or suffix in (".xml", ".rdf", ".owl"):
        is_mesh = "<DescriptorRecord" in head_text
        return mesh.read_xml(data, file_name) if is_mesh else skos.read_xml(data, file_name)
    if suffix in (".json", ".jsonl", ".jsonld") or re.match(r'[\s\[]*\{\s*"', head_text):
        raise VocabularyError(
            f"{file_name} is JSON; save the vocabulary as Turtle, RDF/XML or a table"
        )
    with io.TextIOWrapper(data, encoding, "surrogateescape", newline="") as text:
        if _TURTLE.match(head_text) or suffix in (".ttl", ".nt", ".n3"):
            return skos.read_turtle(text, file_name)
        return tables.read_text(text, file_name, is_list=suffix not in (".csv", ".tsv"))
