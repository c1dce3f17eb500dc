"""Stream selected XML elements with their source text. No entity or DTD is resolved."""

import codecs
import re
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files import limits
from keyphrase.service.files.entries import Entry, make_input_error
from keyphrase.service.files.readers.source import Source

_ENCODING_DECLARATION = re.compile(r"""\s*<\?xml[^>]{0,99}encoding=["']([\w.-]+)""")
# XML forbids control characters, but reference managers write them. Only the parser sees spaces.
_CONTROLS_TO_SPACES = bytes(byte if byte >= 32 or byte in b"\t\n\r" else 32 for byte in range(256))


class Fragment(NamedTuple):
    """A parsed `element`, its source `text`, and the text `before` it."""

    before: str
    text: str = ""
    element: Element | None = None  # None in the last fragment, which is the trailing text
    entity: str | None = None  # the name of an unresolved entity in the element


class XmlFormat(NamedTuple):
    """An XML format that has one element per record, with its detection and its reader."""

    signature: str  # a regex that matches near the start of a file
    record_names: tuple[str, ...]  # the local names of the record elements
    extract_fields: Callable[[Element], dict[str, Any]]  # returns a record's values by field name

    def matches_format(self, source: Source) -> bool:
        """Return True if `source` is XML and `signature` matches near its start."""
        head = source.head_text
        return head.lstrip()[:1] == "<" and bool(re.search(self.signature, head))

    def read(self, source: Source) -> Iterator[Entry]:
        """Yield an entry per record element of `source`."""
        _apply_declared_encoding(source)
        fragments = split_xml(source.iter_chunks(), self.record_names, source.name)
        for number, (before, text, element, entity) in enumerate(fragments, start=1):
            if element is None:
                source.tail = before
                continue
            fields = {name: value for name, value in self.extract_fields(element).items() if value}
            entry = Entry(source, fields, number, "record", before=before, text=text)
            if entity:
                entry.error = make_input_error(f"the entity &{entity}; is not supported")
            yield entry


def split_xml(chunks: Iterable[str], names: Container[str], location: str) -> Iterator[Fragment]:
    """Yield a fragment per outermost element of the XML `chunks` whose local name is in `names`.

    A last fragment contains the trailing text. Errors cite `location`.
    """
    splitter = _XmlSplitter(names, location)
    for chunk in chain(chunks, [None]):
        yield from splitter.feed_chunk(chunk)


def get_local_name(tag: str) -> str:
    """Return `tag` without its namespace prefix."""
    return tag.rpartition(":")[2]


def extract_text(element: Element | None) -> str:
    """Return all text in `element` with whitespace collapsed, or "" if it is None."""
    return "" if element is None else " ".join("".join(element.itertext()).split())


def extract_texts(parent: Element, path: str) -> list[str]:
    """Return the non-empty texts of the elements at `path` under `parent`."""
    return list(filter(None, map(extract_text, parent.iterfind(path))))


def _apply_declared_encoding(source: Source) -> None:
    """Switch `source` to the 8-bit encoding that it declares, which detection cannot identify."""
    declaration = _ENCODING_DECLARATION.match(source.head_text)
    if declaration and source.encoding == "cp1252" and not source.options.encoding:
        try:
            b"<".decode(declaration[1], "replace")  # raises LookupError for a non-text codec
            name = codecs.lookup(declaration[1]).name
        except LookupError, UnicodeError:
            raise KeyphraseError(f"{source.name}: unknown encoding {declaration[1]!r}") from None
        if not name.startswith("utf") and name not in ("ascii", "iso8859-1"):
            source.set_encoding(name)


class _XmlSplitter:
    """An incremental parser that splits XML into fragments at the elements in `names`."""

    def __init__(self, names: Container[str], location: str) -> None:
        self._names, self._location = names, location
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.EntityDeclHandler = self._reject_entity
        self._parser.SkippedEntityHandler = self._record_entity
        self._parser.StartElementHandler = self._handle_start_tag
        self._pending, self._offset = bytearray(), 0  # unconsumed bytes, and their parser offset
        self._fragments: list[Fragment] = []
        self._entity: str | None = None
        self._is_first_chunk = True

    def feed_chunk(self, chunk: str | None) -> list[Fragment]:
        """Parse `chunk`, or finish if it is None, and return the fragments that it completes."""
        data = (chunk or "").encode(errors="surrogateescape")
        self._pending += data
        if self._is_first_chunk:  # XML forbids whitespace before its declaration
            self._is_first_chunk = False
            self._offset = len(data.lstrip()) - len(data)
            data = data.lstrip()
        try:
            self._parser.Parse(data.translate(_CONTROLS_TO_SPACES), chunk is None)
        except expat.ExpatError as error:
            raise KeyphraseError(
                f"{self._location} is truncated or is not valid XML: {error}"
            ) from None
        if len(self._pending) > limits.MAX_RECORD_CHARACTERS:
            raise limits.make_record_length_error(
                f"{self._location}, line {self._parser.CurrentLineNumber}"
            )
        if chunk is None:
            self._fragments.append(Fragment(self._pending.decode()))
        fragments, self._fragments = self._fragments, []
        return fragments

    def _handle_start_tag(self, tag: str, attributes: dict[str, str]) -> None:
        """Start building an element if `tag` is one of the selected names."""
        if get_local_name(tag) not in self._names:
            return
        parser, builder = self._parser, TreeBuilder()
        root, start = builder.start(tag, attributes), parser.CurrentByteIndex - self._offset
        self._entity = None

        def handle_end_tag(name: str) -> None:
            if builder.end(name) is root:
                parser.StartElementHandler = self._handle_start_tag
                parser.CharacterDataHandler = parser.EndElementHandler = None
                self._emit_fragment(root, start)

        parser.StartElementHandler, parser.CharacterDataHandler = builder.start, builder.data
        parser.EndElementHandler = handle_end_tag

    def _emit_fragment(self, element: Element, start: int) -> None:
        """Queue the fragment for `element`, which began at buffer offset `start`."""
        # The parser is at the end tag, or just after a self-closing element such as <a/>.
        pending, end = self._pending, self._parser.CurrentByteIndex - self._offset
        if len(element) or element.text or pending[end - 2 : end] != b"/>":
            end = pending.index(b">", end) + 1
        before, text = pending[:start].decode(), pending[start:end].decode()
        self._fragments.append(Fragment(before, text, element, self._entity))
        del pending[:end]
        self._offset += end

    def _record_entity(self, name: str, _: object) -> None:
        """Record that the current element refers to the unresolved entity `name`."""
        self._entity = name

    def _reject_entity(self, name: str, *_: object) -> None:
        """Raise `KeyphraseError` for the declaration of the entity `name`."""
        raise KeyphraseError(
            f"{self._location} declares the entity {name}; custom XML entities are not supported"
        )
