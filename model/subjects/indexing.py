"""Build an untrained vocabulary from concepts."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import orjson

from keyphrase.model.subjects.candidates.label_index import index_labels
from keyphrase.model.subjects.candidates.text import WordEncoder
from keyphrase.model.subjects.concepts import UNTAGGED, Concept
from keyphrase.model.subjects.packed import PackedStrings, SparseRows, add_prefix
from keyphrase.model.subjects.storage import SHIPPED_DIRECTORY, Manifest, map_arrays
from keyphrase.model.subjects.vocabulary import SubjectVocabulary
from keyphrase.model.subjects.words import ENGLISH

# Labels in these languages are indexed at build time, and others on first use.
_PREINDEXED_LANGUAGES = (ENGLISH, "de", "es", "fr", "pt")
# MARC's subject heading source codes, with a pattern that matches the vocabulary's ids.
_SOURCE_CODES = {
    "mesh": r"^D\d{6}(?:\d{3})?$|/mesh/",
    "gnd": r"^gnd:|/gnd/",
    "stw": r"zbw\.eu/stw/",
    "lcsh": r"id\.loc\.gov/authorities/subjects/",
    "agrovoc": r"/agrovoc/",
    "eurovoc": r"eurovoc\.europa\.eu/",
    "fast": r"worldcat\.org/fast/",
    "aat": r"getty\.edu/aat/",
}


def build_untrained_vocabulary(
    concepts: Sequence[Concept],
    label_language: str | None = None,
    source_code: str | None = None,
    will_learn: bool = False,
) -> SubjectVocabulary:
    """Return an untrained vocabulary that indexes `concepts`.

    `label_language` and `source_code` are inferred if None. With `will_learn`, a concept that has
    no label in a language is matched by a label in another. The shipped word vectors and ranker are
    copied in, because later releases may change them.
    """
    languages = _list_label_languages(concepts)
    default_language = ENGLISH if ENGLISH in languages or not languages else languages[0]
    manifest = Manifest(
        len(concepts),
        languages,
        label_language or default_language,
        source_code or _infer_source_code(concepts),
        borrows_labels=will_learn,
    )
    manifest.check_label_language(label_language)
    index_by_id = {concept.id: index for index, concept in enumerate(concepts)}
    broader = SparseRows.pack_rows(
        [[index_by_id[id] for id in concept.broader] for concept in concepts]
    )
    serialised = [orjson.dumps([c.id, c.preferred, c.synonyms, c.broader]) for c in concepts]
    encoder = WordEncoder(words := map_arrays(SHIPPED_DIRECTORY / "words.safetensors"))
    arrays = {
        **add_prefix("words", words),
        **add_prefix("ranker", map_arrays(SHIPPED_DIRECTORY / "ranker.safetensors")),
        **add_prefix("concepts", PackedStrings.pack_strings(serialised)),
        **add_prefix("broader", broader),
        "narrower_counts": np.bincount(broader["values"], None, len(concepts)).astype(np.float32),
    }
    for language in {manifest.label_language, *set(_PREINDEXED_LANGUAGES).intersection(languages)}:
        arrays |= add_prefix(
            f"labels.{language}", index_labels(concepts, language, encoder, will_learn)
        )
    return SubjectVocabulary(manifest, arrays)


def _list_label_languages(concepts: Sequence[Concept]) -> list[str]:
    """Return the languages of the preferred labels of `concepts`, most frequent first."""
    counts = Counter(language for concept in concepts for language in concept.preferred)
    languages = [language for language, _ in counts.most_common() if language != UNTAGGED]
    # As in a table with the columns label and label_de. A few stray labels imply no language.
    if languages and ENGLISH not in languages and 2 * counts[UNTAGGED] > len(concepts):
        return [ENGLISH, *languages]
    return languages


def _infer_source_code(concepts: Sequence[Concept]) -> str:
    """Return the MARC source code that the ids of `concepts` match, or "local"."""
    id = concepts[len(concepts) // 2].id
    return next(
        (code for code, pattern in _SOURCE_CODES.items() if re.search(pattern, id)), "local"
    )
