"""Index a vocabulary's labels in one language, as token sequences and as bags of stems."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from keyphrase.model.arrays import Array, Floats, Hashes, Ints, NamedArrays
from keyphrase.model.subjects import words
from keyphrase.model.subjects.candidates.text import WordEncoder, normalise_rows
from keyphrase.model.subjects.concepts import Concept
from keyphrase.model.subjects.packed import PackedStrings, add_prefix, compute_offsets

# Flags of a *variant*, which is one way to write a label. Stored indexes call variants "wordings".
PREFERRED, UNQUALIFIED, CAPITALS = 1, 2, 4
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # of the rolling hash of a token sequence
_MAX_LABEL_TOKENS, _MAX_SUBJECTS_PER_KEY = 32, 30
_BAG_SIZE = 4  # rarest stems that represent a label in unordered matching
_MAX_UPPER_CASE_LABELS = 3  # a short list may have so many names like UNESCO and still be cased
_UNKNOWN_WORD_FREQUENCY = 1e-5
_LABEL_BATCH_SIZE = 20_000  # labels embedded per batch
_QUALIFIED = re.compile(r"(.+?) (?:\(([^()]+)\)|<([^<>]+)>|\[([^\[\]]+)\])")
_BREAKS = frozenset(".,;:!?()[]\n")


def index_labels(
    concepts: Sequence[Concept], language: str, encoder: WordEncoder, borrows_labels: bool
) -> NamedArrays:
    """Return the arrays that `LabelMatcher` reads, for the labels of `concepts` in `language`.

    With `borrows_labels`, a concept that has no label in `language` is indexed by one in another.
    """
    labels = [
        concept.list_labels(language) or [concept.get_label(language)] * borrows_labels
        for concept in concepts
    ]
    # Case carries no meaning if most labels are in upper case.
    non_acronyms = [
        label
        for concept_labels in labels
        for label in concept_labels
        if not words.is_acronym(label)
    ]
    is_caseless = sum(map(str.isupper, non_acronyms)) > max(
        _MAX_UPPER_CASE_LABELS, len(non_acronyms) / 2
    )
    if is_caseless:
        labels = [[label.lower() for label in concept_labels] for concept_labels in labels]
    variants: dict[tuple[int, tuple[str, ...]], int] = {}
    for subject, concept_labels in enumerate(labels):
        for index, label in enumerate(concept_labels):
            for tokens, flags in _generate_variants(label):
                variants.setdefault((subject, tokens), flags | PREFERRED * (not index))
    variant_tokens = [tokens for _, tokens in variants]
    subjects = np.array([subject for subject, _ in variants], np.int32)
    variant_flags = np.array(list(variants.values()), np.uint8)
    attributes = encoder.describe_tokens(list(chain.from_iterable(variant_tokens)), language)
    starts = compute_offsets(map(len, variant_tokens))
    variant_indices = np.arange(len(variant_tokens)).repeat(
        np.diff(starts)
    )  # [tokens] variant indices
    variant_flags[variant_indices[attributes["has_capitals"]]] |= CAPITALS
    spellings = [b"" if is_caseless else " ".join(tokens).encode() for tokens in variant_tokens]
    is_whole = (variant_flags & UNQUALIFIED == 0)[variant_indices] & attributes["is_content"]
    counts = np.array([len(concept_labels) for concept_labels in labels], np.float32)
    return (
        _build_sequence_index(attributes["form"], starts, subjects, variant_flags, spellings)
        | _build_bag_index(
            attributes[is_whole], variant_indices[is_whole], subjects, len(concepts), encoder
        )
        | {"vectors": _embed_labels(labels, language, encoder), "label_counts": counts}
    )


def is_abbreviation(abbreviation: str, expansion: Sequence[str]) -> bool:
    """Return True if the letters of `abbreviation` start `expansion` and occur in it in order."""
    letters, remaining = (
        words.fold_token(abbreviation).removesuffix("s"),
        iter("".join(expansion).lower()),
    )
    return expansion[0][0].lower() == letters[:1] and all(letter in remaining for letter in letters)


def _generate_variants(label: str) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield the tokens and flags of every variant of `label`: inverted, unhyphenated and so on."""
    texts = [(label, 0)]
    if label[-1] in ")>]" and (match := _QUALIFIED.fullmatch(label)):
        name, qualifier = match[1], match[match.lastindex or 0]
        is_abbreviated = qualifier.isupper() and is_abbreviation(qualifier, [name])
        texts += [(name, 0), (qualifier, 0)] if is_abbreviated else [(name, UNQUALIFIED)]
    for text, flags in texts[:]:
        if 1 <= text.count(", ") <= 3 and "(" not in text:  # as in "Anemia, Sickle Cell"
            texts.append((" ".join(reversed(text.split(", "))), flags))
        if "-" in text:
            texts.append((text.replace("-", ""), flags))
        if "&" in text:
            texts.append((text.replace("&", " and "), flags))
    for text, flags in texts:
        tokens = words.TOKEN.findall(text)
        word_tokens = [token for token in tokens if token not in _BREAKS]
        # A label such as "In" or "Will" would match in nearly every text.
        if 0 < len(word_tokens) <= _MAX_LABEL_TOKENS and not _is_stop_word(word_tokens):
            yield tuple(word_tokens), flags
            while tokens[-1] in _BREAKS and tokens[-1] not in ")]":
                tokens.pop()
            if len(tokens) > len(word_tokens) and tokens[0] not in _BREAKS:
                yield tuple(tokens), flags


def _is_stop_word(tokens: list[str]) -> bool:
    """Return True if `tokens` is a single stop word that is not written as an acronym."""
    word = tokens[0]
    is_plain = len(word) == 1 or not word.isupper()
    return len(tokens) == 1 and is_plain and word.lower() in words.STOP_WORDS


def _build_sequence_index(
    forms: Hashes, starts: Ints, subjects: Ints, flags: Array, spellings: list[bytes]
) -> NamedArrays:
    """Return the exact-match index: sorted hashes of prefixes, and the variants they complete.

    `forms` [tokens] is split into variants by the offsets `starts`. `subjects`, `flags` and
    `spellings` are [variants].
    """
    sizes = np.diff(starts)
    keys, prefix_keys = np.zeros(len(sizes), np.uint64), [forms[:0]]
    for length in range(sizes.max(initial=0)):
        longer = np.flatnonzero(sizes > length)
        keys[longer] = keys[longer] * HASH_MULTIPLIER + forms[starts[longer] + length]
        prefix_keys.append(keys[longer[sizes[longer] > length + 1]])
    # Keep one variant for every combination of key, subject and CAPITALS flag.
    order = np.lexsort((flags & UNQUALIFIED, flags & CAPITALS, subjects, keys))
    identities = np.stack([keys, subjects.astype(np.uint64), flags & CAPITALS])[:, order]
    order = order[np.append(True, np.diff(identities).any(axis=0))[: len(order)]]
    # Cap the subjects per key. Labels that lost a qualifier are dropped first.
    order = order[np.lexsort((flags[order] & UNQUALIFIED, keys[order]))]
    order = order[
        np.arange(len(order)) - keys[order].searchsorted(keys[order]) < _MAX_SUBJECTS_PER_KEY
    ]
    continued_keys = np.unique(np.concatenate(prefix_keys))
    all_keys = np.union1d(continued_keys, keys)
    start_indices = np.append(keys[order].searchsorted(all_keys), len(order))
    return {
        "keys": all_keys,
        "goes_on": np.isin(all_keys, continued_keys, assume_unique=True),
        "flags": flags[order],
        **add_prefix(
            "wordings", {"starts": start_indices.astype(np.int32), "values": subjects[order]}
        ),
        **add_prefix(
            "spellings", PackedStrings.pack_strings([spellings[index] for index in order.tolist()])
        ),
    }


def _build_bag_index(
    attributes: Array,
    variant_indices: Ints,
    subjects: Ints,
    subject_count: int,
    encoder: WordEncoder,
) -> NamedArrays:
    """Return the loose-match index: a bag of stems per variant, listed under its rarest stem.

    `attributes` and `variant_indices` are [tokens], and `subjects` is [variants].
    """
    stems, stem_indices = np.unique(attributes["stem"], return_inverse=True)
    # Rarity is the IDF in English papers, or for an unknown word is estimated from the labels.
    frequencies = np.zeros(len(stems))
    np.maximum.at(
        frequencies,
        stem_indices,
        encoder.shares[attributes["vector"]] * (attributes["vector"] >= 0),
    )
    frequencies = np.where(
        frequencies > 0,
        frequencies,
        _UNKNOWN_WORD_FREQUENCY * np.bincount(stem_indices, None, len(stems)),
    )
    rarity = np.append(-np.log(frequencies.clip(max=0.5)), 0).astype(np.float32)  # 0 for padding
    by_rarity = np.argsort(-rarity, kind="stable")
    pairs = np.unique(variant_indices * len(rarity) + by_rarity.argsort()[stem_indices])
    variant_indices, ranks = np.divmod(pairs, len(rarity))
    column = np.arange(len(variant_indices)) - variant_indices.searchsorted(variant_indices)
    bags = np.full((len(subjects) + 1, _BAG_SIZE), len(stems), np.int32)  # the last is empty
    is_kept = column < _BAG_SIZE
    bags[variant_indices[is_kept], column[is_kept]] = by_rarity[ranks[is_kept]]
    preferred = np.full(subject_count, -1)
    preferred[subjects[::-1]] = np.arange(len(subjects))[::-1]
    entries = np.unique(np.column_stack([bags[:-1], subjects]), axis=0)
    start_indices = entries[:, 0].searchsorted(np.arange(len(stems) + 1))
    return {
        "stems": stems,
        "rarity": rarity,
        "preferred_bags": bags[preferred],
        "bags": np.ascontiguousarray(entries[:, :-1]),
        **add_prefix("by_rarest", {"starts": start_indices, "values": entries[:, -1].copy()}),
    }


def _embed_labels(labels: list[list[str]], language: str, encoder: WordEncoder) -> Floats:
    """Return unit embeddings [subjects, dimensions] of `labels`; no dimensions outside English.

    A subject's synonyms together have the same weight as its preferred label.
    """
    vectors = np.zeros((len(labels), encoder.dimensions * (language == words.ENGLISH)), np.float32)
    weighted = [
        (subject, 1 / (len(concept_labels) - 1) if index else 1, label)
        for subject, concept_labels in enumerate(labels if language == words.ENGLISH else ())
        for index, label in enumerate(concept_labels)
    ]
    for start in range(0, len(weighted), _LABEL_BATCH_SIZE):
        subjects, weights, texts = zip(*weighted[start : start + _LABEL_BATCH_SIZE], strict=True)
        label_vectors = embed_phrases(texts, encoder) * np.array(weights, np.float32)[:, None]
        distinct, start_indices = np.unique(subjects, return_index=True)
        vectors[distinct] += np.add.reduceat(label_vectors, start_indices)
    return normalise_rows(vectors)


def embed_phrases(phrases: Sequence[str], encoder: WordEncoder) -> Floats:
    """Return unit embeddings [phrases, dimensions] of `phrases`; zero if no word has a vector."""
    tokens = [[".", *words.TOKEN.findall(phrase)] for phrase in phrases]
    rows = encoder.describe_tokens(list(chain.from_iterable(tokens)), words.ENGLISH)["vector"]
    word_vectors = encoder.get_vectors(rows) * (rows >= 0)[:, None]
    return normalise_rows(np.add.reduceat(word_vectors, compute_offsets(map(len, tokens))[:-1]))
