"""MARCXML, standalone or inside an OAI-PMH or SRU response."""

from collections.abc import Iterable
from html import escape
from typing import IO, Any
from xml.etree.ElementTree import Element

from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.formats.marc.fields import (
    Field,
    build_keyword_fields,
    map_marc_fields,
    select_marc_keywords,
)
from keyphrase.service.files.formats.markup.elements import (
    XmlFormat,
    extract_text,
    get_local_name,
    split_xml,
)
from keyphrase.service.files.writers.results import RecordResult, WriteOptions
from keyphrase.service.files.writers.text_output import TextOutput


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write the records of `results` to `output_file`, adding fields according to `options`."""
    output = TextOutput(output_file, "marcxml")
    for record_result in results:
        output.begin_entry(entry := record_result.record.entry)
        if not entry.source.is_only_input:
            raise KeyphraseError("MARCXML is written back one file at a time")
        text = entry.text
        if added_keywords := select_marc_keywords(record_result, options):
            text = _insert_fields(
                entry, build_keyword_fields(record_result, added_keywords, options)
            )
        output.write(entry.before + text + entry.after)


def _extract_fields(record: Element) -> dict[str, Any]:
    """Return the values in the `record` element by standard name or subject tag."""
    fields = []
    for element in record.iter():
        if (name := get_local_name(element.tag)) == "datafield":
            subfields = [(child.get("code", "?"), extract_text(child)) for child in element]
            fields.append(Field(element.get("tag", ""), subfields))
        elif name == "controlfield":
            fields.append(Field(element.get("tag", ""), [("", extract_text(element))]))
    return map_marc_fields(fields)


def _insert_fields(entry: Entry, fields: list[Field]) -> str:
    """Return the XML of `entry` with `fields` inserted in tag order.

    A new field copies the namespace prefix and indentation of the field before it.
    """
    fragments = list(split_xml([entry.text], ("controlfield", "datafield"), entry.location))
    texts = [fragment.before + fragment.text for fragment in fragments]
    elements = {
        index: fragment.element
        for index, fragment in enumerate(fragments)
        if fragment.element is not None
    }
    for field in fields:
        sibling_index = max(
            (index for index, element in elements.items() if element.get("tag", "") <= field.tag),
            default=0,
        )
        indent = fragments[sibling_index].before[len(fragments[sibling_index].before.rstrip()) :]
        texts[sibling_index] += indent + _serialise_field(field, elements[sibling_index])
    return "".join(texts)


def _serialise_field(field: Field, sibling: Element) -> str:
    """Return `field` as XML in the namespace of `sibling`, in ASCII to suit any encoding."""
    prefix = sibling.tag.removesuffix(get_local_name(sibling.tag))
    namespaces = "".join(
        f' {key}="{escape(value)}"' for key, value in sibling.items() if key.startswith("xmlns")
    )
    subfields = "".join(
        f'<{prefix}subfield code="{code}">{escape(value, quote=False)}</{prefix}subfield>'
        for code, value in field.subfields
    )
    attributes = f'tag="{field.tag}" ind1="{field.indicators[0]}" ind2="{field.indicators[1]}"'
    xml = f"<{prefix}datafield{namespaces} {attributes}>{subfields}</{prefix}datafield>"
    return xml.encode("ascii", "xmlcharrefreplace").decode()


_MARCXML = XmlFormat(r"<(?:\w{1,20}:)?(?:datafield|controlfield)\s", ("record",), _extract_fields)
matches_format, read = _MARCXML.matches_format, _MARCXML.read
