"""Find a vocabulary's labels in a text."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array, Floats, Ints
from keyphrase.model.subjects import words
from keyphrase.model.subjects.candidates.label_index import (
    CAPITALS,
    HASH_MULTIPLIER,
    PREFERRED,
    is_abbreviation,
)
from keyphrase.model.subjects.candidates.text import Text, WordEncoder
from keyphrase.model.subjects.packed import (
    PackedStrings,
    SparseRows,
    find_keys,
    group_values,
    select_by_prefix,
)
from keyphrase.model.text.cleaning import CleanText

DEFINED = 8  # a further flag: the match is an abbreviation that the text defines
_MAX_ABBREVIATIONS = 200  # every definition costs a pass over the text
_MIN_COVERAGE, _MAX_INFLECTION_LENGTH = 0.6, 3


class Matches(NamedTuple):
    """Occurrences of labels in a text, as token ranges. Every field is [matches]."""

    subjects: Ints
    start_indices: Ints
    sizes: Ints
    flags: Ints
    subject_counts: Ints  # how many subjects share the matched variant

    def select_rows(self, selector: Array) -> Matches:
        """Return the matches that `selector`, a mask or an index array, selects."""
        return Matches(*(column[selector] for column in self))


class LabelMatcher:
    """Matches the labels of one language, using the arrays from `index_labels`."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = arrays
        self._keys, self._is_prefix, self._flags = (
            arrays["keys"],
            arrays["goes_on"],
            arrays["flags"],
        )
        self._variants = SparseRows(select_by_prefix("wordings", arrays))
        self._spellings = PackedStrings(select_by_prefix("spellings", arrays))
        self._stems, self.rarity = arrays["stems"], arrays["rarity"]
        self._by_rarest, self._bags = (
            SparseRows(select_by_prefix("by_rarest", arrays)),
            arrays["bags"],
        )
        self.preferred_bags: Ints = arrays["preferred_bags"]  # [subjects, words]
        self.vectors: Floats = arrays["vectors"]  # [subjects, dimensions]
        self.label_counts: Floats = arrays["label_counts"]  # [subjects]

    def match_labels(self, text: Text) -> Matches:
        """Return the exact label matches in `text`, and uses of abbreviations defined for them."""
        forms = np.append(text.words["form"], np.uint64(0))
        start_indices, keys, hits_by_length = (
            np.arange(len(text.tokens)),
            forms[:-1],
            list[tuple[Ints, Ints]](),
        )
        while len(start_indices):
            hits, key_indices = find_keys(self._keys, keys)
            hits_by_length.append((start_indices[hits], key_indices))
            hits = hits[self._is_prefix[key_indices]]
            start_indices = start_indices[hits]
            keys = keys[hits] * HASH_MULTIPLIER + forms[start_indices + len(hits_by_length)]
        sizes = np.arange(1, len(hits_by_length) + 1).repeat(
            [len(starts) for starts, _ in hits_by_length]
        )
        start_indices, key_indices = map(np.concatenate, zip(*hits_by_length, strict=True))
        variants, counts = self._variants.locate_values(key_indices)
        matches = Matches(
            self._variants.values[variants],
            start_indices.repeat(counts),
            sizes.repeat(counts),
            self._flags[variants],
            counts.repeat(counts),
        )
        may_differ = text.words["has_capitals"][matches.start_indices] | (
            text.language != words.ENGLISH
        )
        may_differ &= matches.sizes == 1
        unverified = (may_differ | (matches.flags & CAPITALS > 0)).nonzero()[0]
        if len(unverified):
            is_kept = np.ones(len(variants), bool)
            is_kept[unverified] = [
                _is_valid_match(text, start_index, self._spellings[variant].decode().split())
                for start_index, variant in np.stack([matches.start_indices, variants])[
                    :, unverified
                ].T.tolist()
            ]
            matches = matches.select_rows(is_kept)
        return _resolve_abbreviations(text, matches) if "(" in text.tokens else matches

    def match_phrases(
        self, phrases: Sequence[str], language: str, encoder: WordEncoder
    ) -> tuple[Matches, Ints, Array]:
        """Return the label matches in `phrases`, their phrase indices, and their coverage.

        Coverage is the fraction of the phrase's tokens that the match spans.
        """
        lines = "\n".join(phrase.replace("\n", " ") for phrase in phrases)
        text = Text(CleanText(""), CleanText(lines), language, encoder)
        breaks = np.array(
            [index for index, token in enumerate([*text.tokens, "\n"]) if token == "\n"]
        )
        matches = self.match_labels(text)
        phrase_indices = breaks.searchsorted(matches.start_indices) - 1
        return matches, phrase_indices, matches.sizes / (np.diff(breaks)[phrase_indices] - 1)

    def count_stems(self, text: Text) -> tuple[Floats, Ints]:
        """Return the weighted counts [label stems] in `text`, and the stems that occur in it."""
        token_indices, stems = find_keys(self._stems, text.words["stem"])
        counts = np.zeros(len(self.rarity), np.float32)
        np.add.at(
            counts,
            stems,
            text.weights[token_indices] * text.words["is_content"][token_indices] * text.scale,
        )
        return counts, group_values(stems)[0]

    def match_loosely(self, counts: Floats, stems: Ints) -> tuple[Ints, Floats, Floats]:
        """Return the subject, coverage and strength of labels whose stems mostly occur in a text.

        Word order and inflection are ignored. `counts` and `stems` come from `count_stems`.
        Coverage is the IDF-weighted fraction of stems present; strength also grows with their
        counts.
        """
        indices, _ = self._by_rarest.locate_values(stems)
        bags = self._bags.take(indices, axis=0)
        rarity, bag_counts = self.rarity.take(bags), counts.take(bags)
        ones = np.ones(bags.shape[1], np.float32)
        coverage = (rarity * (bag_counts > 0)) @ ones / (rarity @ ones)
        kept = (coverage >= _MIN_COVERAGE).nonzero()[0]
        strength = (rarity[kept] * np.log1p(bag_counts[kept])) @ ones * coverage[kept] ** 3
        return self._by_rarest.values[indices[kept]], coverage[kept], strength


def _is_valid_match(text: Text, start_index: int, label: list[str]) -> bool:
    """Return True if the tokens at `start_index` agree with `label` in inflection and case."""
    if text.language != words.ENGLISH and len(label) == 1:
        # Snowball strips more than inflections: "Sicherheit" and "sich" share a stem.
        label_word, text_word = (
            words.fold_token(label[0]),
            words.fold_token(text.tokens[start_index]),
        )
        prefix_length = len(
            list(takewhile(bool, map(str.__eq__, label_word, text_word, strict=False)))
        )
        if max(len(label_word), len(text_word)) - prefix_length > _MAX_INFLECTION_LENGTH:
            return False
        is_noun = text.language == "de" and label[0].istitle()
        if (
            is_noun and label_word != text_word and text.tokens[start_index].islower()
        ):  # as "Anden" and "andere"
            return False
    return _has_compatible_case(text, start_index, label)


def _has_compatible_case(text: Text, start_index: int, label: list[str]) -> bool:
    """Return True unless case makes the tokens at `start_index` a different word from `label`.

    Case matters only for an ordinary word: "AIDS" is not "aids", but "DNA" is "dna".
    """
    is_text_abbreviated = text.words["has_capitals"][start_index] and len(label) == 1
    for label_word, text_word in zip(
        label, text.tokens[start_index : start_index + len(label)], strict=False
    ):
        abbreviation = (
            label_word if words.is_acronym(label_word) else text_word if is_text_abbreviated else ""
        )
        if label_word.removesuffix("s") == text_word.removesuffix("s") or not words.is_acronym(
            abbreviation
        ):
            continue
        if words.fold_token(label_word) != words.fold_token(text_word):  # as "SARS" and "SAR"
            return False
        if text.language != words.ENGLISH or text.encoder.is_ordinary(abbreviation):
            return False
    return True


def _resolve_abbreviations(text: Text, matches: Matches) -> Matches:
    """Return `matches`, updated for the abbreviations that `text` defines.

    After "heart attack (HA)", every "HA" matches that subject, and no longer another's synonym.
    """
    tokens, ends = text.tokens, matches.start_indices + matches.sizes
    added, is_kept, defined = list[Matches](), np.ones(len(ends), bool), set[str]()
    for index in (text.words["has_capitals"][2:-1].nonzero()[0] + 2).tolist():
        abbreviation = tokens[index].removesuffix("s")
        if tokens[index - 1] != "(" or tokens[index + 1] not in "),;" or abbreviation in defined:
            continue
        if len(defined) == _MAX_ABBREVIATIONS:
            break
        defined.add(abbreviation)
        expansions = [
            match_index
            for match_index in (ends == index - 1).nonzero()[0].tolist()
            if is_abbreviation(abbreviation, tokens[matches.start_indices[match_index] : index - 1])
        ]
        same_form = (text.words["form"] == text.words["form"][index]).nonzero()[0].tolist()
        uses = np.array(
            [
                token_index
                for token_index in same_form
                if tokens[token_index].removesuffix("s") == abbreviation
            ]
        )
        is_use = np.zeros(len(tokens), bool)
        is_use[uses] = True
        is_use = is_use[matches.start_indices] & (matches.sizes == 1)
        is_preferred = matches.flags & PREFERRED > 0  # a definition never overrides these
        if expansions:
            expanded, ones = (
                matches.select_rows(np.array(expansions[-1:] * len(uses))),
                np.ones_like(uses),
            )
            added.append(
                expanded._replace(start_indices=uses, sizes=ones, flags=expanded.flags | DEFINED)
            )
            is_kept &= ~is_use | (is_preferred & (matches.subjects != expanded.subjects[0]))
        elif _is_defined_before(abbreviation, tokens, index - 1):  # not in the vocabulary
            is_kept &= ~is_use | is_preferred
    if not defined:
        return matches
    return Matches(*map(np.concatenate, zip(matches.select_rows(is_kept), *added, strict=True)))


def _is_defined_before(abbreviation: str, tokens: list[str], end: int) -> bool:
    """Return True if the initials of the `tokens` before index `end` spell `abbreviation`."""
    return (
        "".join(token[0] for token in tokens[max(0, end - len(abbreviation)) : end]).upper()
        == abbreviation
    )
