"""Absent candidates made by joining two nearby spans.

"wireless sensor networks" yields "wireless networks", and "analysis of images" "image analysis".
"""

from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Hashes, Ints, pad_columns
from keyphrase.model.bundle.phrase_table import PhraseTable
from keyphrase.model.bundle.vocabulary import join_hashes
from keyphrase.model.features.spans import Spans, group_within_rows
from keyphrase.model.text import words

MAX_GAP_TOKENS = 3
# A short span's partners are a bit mask: per gap length, one bit for a right span of one word and
# one for a right span of two.
_ONE_WORD_BITS = int("01" * MAX_GAP_TOKENS, 2)
_PARTNERS_BY_LENGTH = np.array([0, 3 * _ONE_WORD_BITS, _ONE_WORD_BITS], dtype=np.uint8)


class Combinations(NamedTuple):
    """Every pair of spans that forms a combination, ordered by paper.

    Arrays are [combinations] unless a shape is given.
    """

    rows: Ints
    parts: Ints  # [2, combinations] indices of spans, in the phrase's order
    tokens: Ints  # [3, combinations] as in `Spans`; a two-word phrase repeats its last
    lengths: Ints
    hashes: Hashes
    table_rows: Ints
    first_indices: Ints  # the index of the first pair that forms the same phrase in the paper
    counts: Ints


def find_combinations(
    spans: Spans, hashes: Hashes, flags: Ints, table: PhraseTable, prune: bool
) -> Combinations:
    """Return the combinations of nearby `spans` that do not occur in the text.

    `hashes` and `flags` are [papers, tokens]. With `prune`, a combination is kept only if it is in
    `table`, or if each of its parts is repeated or in the title.
    """
    heads, tails = _pair_nearby_spans(spans, flags)
    phrase_hashes = join_hashes(
        spans.hashes.take(heads), spans.hashes.take(tails), spans.lengths.take(tails)
    )
    table_rows = table.find_rows(phrase_hashes)
    indices = np.arange(len(phrase_hashes))
    if prune:
        is_prominent = (spans.counts > 1) | (flags.take(spans.tokens) & words.IN_TITLE != 0)
        indices = (
            is_prominent.take(heads) & is_prominent.take(tails) | (table_rows > 0)
        ).nonzero()[0]
    parts = np.array([heads.take(indices), tails.take(indices)])
    (head, tail), (head_end, last) = spans.tokens.take(parts), spans.last_tokens.take(parts)
    tokens = np.array([head, np.where(head_end > head, head_end, tail), last])
    rows, phrase_hashes = spans.rows.take(parts[0]), phrase_hashes.take(indices)
    # The spans come first in the grouping, so a phrase that occurs in the text gets a negative
    # first index below.
    comparable_spans = (spans.lengths >> 1 == 1).nonzero()[0]  # spans of two or three words
    first_indices, counts = group_within_rows(
        np.concatenate([spans.hashes.take(comparable_spans), phrase_hashes]),
        np.concatenate([spans.rows.take(comparable_spans), rows]),
    )
    first_indices, counts = (
        first_indices[len(comparable_spans) :] - len(comparable_spans),
        counts[len(comparable_spans) :],
    )
    first, second, third = hashes.take(tokens)
    is_pair = tokens[1] == last
    is_kept = (
        (first_indices >= 0) & (first != second) & (first != third) & ((second != third) | is_pair)
    )
    kept = is_kept.nonzero()[0]
    return Combinations(
        rows.take(kept),
        parts.take(kept, axis=1),
        tokens.take(kept, axis=1),
        3 - is_pair.take(kept),
        phrase_hashes.take(kept),
        table_rows.take(indices.take(kept)),
        kept.searchsorted(first_indices.take(kept)),
        counts.take(kept),
    )


def _pair_nearby_spans(spans: Spans, flags: Ints) -> tuple[Ints, Ints]:
    """Return the indices of the first and second span of each pair within `MAX_GAP_TOKENS`.

    A pair whose gap starts with a stop word is also returned in reverse order.
    """
    margin = MAX_GAP_TOKENS + 1
    flags = pad_columns(flags, margin, words.PUNCTUATION).ravel()
    short_spans = (spans.lengths <= 2).nonzero()[0]
    lengths, ends = (
        spans.lengths.take(short_spans),
        (spans.last_tokens + spans.rows * margin).take(short_spans) + 1,
    )
    # Indexed by start and length: a span's index plus one, or 0 for none.
    span_by_cell = np.zeros(2 * len(flags), dtype=np.int64)
    span_by_cell[2 * ends - lengths - 1] = short_spans + 1
    exists, is_word = (span_by_cell > 0).view(np.uint8), flags & words.PUNCTUATION == 0
    span_start_bits, partners = (
        exists[2::2] | exists[3::2] << 1,
        np.zeros(len(flags), dtype=np.uint8),
    )
    for _ in range(MAX_GAP_TOKENS):  # indexed by the gap's first token; a gap has no punctuation
        partners[:-1] = (span_start_bits | partners[1:] << 2) * is_word[:-1]
    pair_masks = np.empty((len(short_spans), 2), dtype=np.uint8)  # in text order, and reversed
    pair_masks[:, 0] = partner_masks = partners.take(ends) & _PARTNERS_BY_LENGTH.take(lengths)
    pair_masks[:, 1] = partner_masks * (flags.take(ends) & words.NEVER_FIRST != 0)
    bits = np.unpackbits(pair_masks, bitorder="little").view(bool).nonzero()[0]
    lefts = short_spans.take(items := bits >> 4)
    rights = span_by_cell[2:].take(2 * ends.take(items) + (bits & 7)) - 1
    swap = (bits >> 3 & 1) * (rights - lefts)
    return lefts + swap, rights - swap
