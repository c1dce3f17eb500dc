"""Read MeSH descriptors from the XML that the National Library of Medicine publishes."""

from typing import IO
from xml.etree.ElementTree import ParseError, iterparse
from xml.parsers import expat

from keyphrase.model.errors import VocabularyError
from keyphrase.model.subjects.concepts import Concepts, normalise_whitespace

_LANGUAGES = {"eng": "en", "fre": "fr", "ger": "de", "spa": "es", "por": "pt", "ita": "it"}


def read_xml(data: IO[bytes], file_name: str) -> Concepts:
    """Return a concept for every descriptor in `data`. Errors refer to `file_name`."""
    concepts, id_by_tree_number, language = Concepts(file_name), dict[str, str](), "en"
    try:
        for event, element in iterparse(data, ("start", "end")):
            if event == "start" and element.tag == "DescriptorRecordSet":
                language = _LANGUAGES.get(element.get("LanguageCode", "eng"), "")
            if event == "start" or element.tag != "DescriptorRecord":
                continue
            if not (id := normalise_whitespace(element.findtext("DescriptorUI", ""))):
                raise ValueError("a DescriptorRecord has no DescriptorUI")
            concepts[id].add_label(element.findtext("DescriptorName/String", ""), language, True)
            for term in element.iterfind("ConceptList/Concept/TermList/Term/String"):
                concepts[id].add_label(term.text or "", language, False)
            for number in element.iterfind("TreeNumberList/TreeNumber"):
                id_by_tree_number[(number.text or "").strip()] = id
            element.clear()
    except ParseError as error:
        reason = f"not valid XML: {expat.ErrorString(error.code)}"
        raise VocabularyError(f"{file_name}, line {error.position[0]}: {reason}") from error
    except ValueError as error:
        raise VocabularyError(
            f"{file_name}, after {len(concepts):,} descriptors: {error}"
        ) from error
    for tree_number, id in id_by_tree_number.items():
        if "." in tree_number and (parent := id_by_tree_number.get(tree_number.rpartition(".")[0])):
            concepts[id].broader.append(parent)
    return concepts
