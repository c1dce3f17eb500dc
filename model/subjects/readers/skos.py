"""Read SKOS and SKOS-XL from Turtle, N-Triples or RDF/XML."""

from collections.abc import Iterable
from typing import IO, Any, cast
from xml.parsers import expat

import pyoxigraph

from keyphrase.model.errors import VocabularyError
from keyphrase.model.subjects.concepts import UNTAGGED, Concepts

_SKOS, _XL = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/2008/05/skos-xl#"
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_DEPRECATED = "http://www.w3.org/2002/07/owl#deprecated"
_NON_CONCEPT_TYPES = {_SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")}
_IS_PREFERRED = {
    namespace + name: name == "prefLabel"
    for namespace in (_SKOS, _XL)
    for name in ("prefLabel", "altLabel", "hiddenLabel")
}
_BASE = "file:///"  # for a file with relative ids that declares no base


def read_turtle(text: IO[str], file_name: str) -> Concepts:
    """Return the concepts in the Turtle or N-Triples `text`. Errors refer to `file_name`."""
    data = text.read().lstrip("\ufeff").encode(errors="surrogateescape")
    try:
        return _parse_concepts(
            pyoxigraph.parse(data, pyoxigraph.RdfFormat.TURTLE, base_iri=_BASE), file_name
        )
    except SyntaxError as error:
        reason = error.msg.partition(": ")[2] or error.msg
        raise VocabularyError(
            f"{file_name}, line {error.lineno}: not valid Turtle: {reason}"
        ) from error


def read_xml(data: IO[bytes], file_name: str) -> Concepts:
    """Return the concepts in the RDF/XML `data`. Errors refer to `file_name`."""
    # Expat runs first: it reports the line of a syntax error, and limits entity expansion.
    try:
        expat.ParserCreate().ParseFile(data)
    except expat.ExpatError as error:
        reason = f"not valid XML: {expat.ErrorString(error.code)}"
        raise VocabularyError(f"{file_name}, line {error.lineno}: {reason}") from error
    reader = _LineCountingReader(data)
    statements = pyoxigraph.parse(
        cast(IO[bytes], reader), pyoxigraph.RdfFormat.RDF_XML, base_iri=_BASE
    )
    try:
        return _parse_concepts(statements, file_name)
    except SyntaxError as error:
        reason = f"neither SKOS in RDF/XML nor MeSH's XML: {error.msg}"
        raise VocabularyError(f"{file_name}, line {reader.line_number}: {reason}") from error


class _LineCountingReader:
    """A stream that counts the lines read, since the RDF/XML parser reports no line number."""

    def __init__(self, data: IO[bytes]) -> None:
        data.seek(0)
        self._data, self.line_number, self._is_line_start = data, 0, True

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes of the current line."""
        line = self._data.readline(size)
        self.line_number, self._is_line_start = (
            self.line_number + self._is_line_start,
            line.endswith(b"\n"),
        )
        return line


def _parse_concepts(statements: Iterable[Any], file_name: str) -> Concepts:
    """Return the concepts in RDF `statements`, except schemes, collections and deprecated ones."""
    concepts, excluded_ids = Concepts(file_name), set[str]()
    labels, literal_forms = list[tuple[str, Any, bool]](), dict[Any, Any]()
    for statement in statements:
        if isinstance(value := statement.object, pyoxigraph.Triple):
            continue
        id, predicate = _get_id(statement.subject), statement.predicate.value
        if predicate in _IS_PREFERRED:
            labels.append((id, value, _IS_PREFERRED[predicate]))
        elif predicate == _XL + "literalForm":
            literal_forms[statement.subject] = value
        elif predicate == _SKOS + "broader":
            concepts[id].broader.append(_get_id(value))
        elif predicate == _SKOS + "narrower":
            concepts[_get_id(value)].broader.append(id)
        elif (predicate == _TYPE and value.value in _NON_CONCEPT_TYPES) or (
            predicate == _DEPRECATED and value.value.lower() in ("true", "1")
        ):
            excluded_ids.add(id)
    for id, value, is_preferred in labels:
        if isinstance(label := literal_forms.get(value, value), pyoxigraph.Literal):
            try:
                concepts[id].add_label(label.value, label.language or UNTAGGED, is_preferred)
            except ValueError as error:
                raise VocabularyError(f"{file_name}, concept {id}: {error}") from error
    for id in excluded_ids:
        concepts.pop(id, None)
    return concepts


def _get_id(node: Any) -> str:
    """Return the IRI of `node`, relative if the file gave it so."""
    return str(node.value).removeprefix(_BASE)
