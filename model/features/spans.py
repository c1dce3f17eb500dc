"""Find the token spans in a batch of papers that are candidate keyphrases."""

from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array, Hashes, Ints, compute_prefix_sums, divide_with_remainder
from keyphrase.model.bundle.phrase_table import EMPTY_TABLE, PhraseTable
from keyphrase.model.bundle.vocabulary import hash_ranges, hash_stem
from keyphrase.model.text import words

_ROW_SALT = np.uint64(0xD1B54A32D192ED03)
_AND, _OF = (np.uint64(hash_stem(word)) for word in ("and", "of"))
_CANNOT_START = words.NEVER_FIRST | words.BOUND_TO_PREVIOUS | words.PUNCTUATION
_STOP_WORD = words.NEVER_FIRST | words.NEVER_LAST  # excludes the "A" of "vitamin A"
_JOINED = words.JOINS_PREVIOUS | words.JOINS_NEXT
_MAX_LINKED_WORDS = 5  # for an unknown span that contains "and" or "of"


class Spans(NamedTuple):
    """Every occurrence, ordered by paper, start and length. All arrays are [spans]."""

    rows: Ints
    starts: Ints
    tokens: Ints  # the start as an index into the flattened, padded batch
    last_tokens: Ints  # the last token, indexed likewise
    lengths: Ints
    hashes: Hashes
    table_rows: Ints
    first_indices: Ints  # the index of the phrase's first occurrence in its paper
    counts: Ints  # the phrase's number of occurrences in its paper


def find_spans(
    hashes: Hashes,
    flags: Ints,
    max_words: int,
    table: PhraseTable = EMPTY_TABLE,
    prune: bool = False,
) -> Spans:
    """Return every candidate span of up to `max_words` tokens, with its row in `table`.

    `hashes` and `flags` are [papers, tokens]; padding is flagged as punctuation.

    Pruning drops a span with an inner stop word, unless it is in `table`, or is short and has only
    one "and" or "of". That drops half of all spans, and one present label in a thousand.
    """
    width, hashes, flags = hashes.shape[1], hashes.ravel(), flags.ravel()
    is_break = np.empty(len(flags) + 1, dtype=bool)  # before each token
    # Neither punctuation nor a repeated word can be inside a span.
    is_break[1:-1] = (flags[1:] & words.PUNCTUATION != 0) | (hashes[1:] == hashes[:-1])
    is_break[::width] = True
    can_end = flags & words.NEVER_LAST == 0
    can_end[:-1] &= flags[1:] & words.BOUND_TO_PREVIOUS == 0
    # Pair each start token with every valid end token up to the next break or `max_words`.
    start_tokens, end_tokens = (flags & _CANNOT_START == 0).nonzero()[0], can_end.nonzero()[0]
    next_breaks = is_break.nonzero()[0].take(is_break.cumsum().take(start_tokens))
    end_counts = compute_prefix_sums(can_end)
    first_ends = end_counts.take(start_tokens)
    span_counts = end_counts.take(np.minimum(next_breaks, start_tokens + max_words)) - first_ends
    tokens = start_tokens.repeat(span_counts)
    last_tokens = end_tokens.take(
        np.arange(len(tokens))
        - (span_counts.cumsum() - span_counts - first_ends).repeat(span_counts)
    )
    ends = last_tokens + 1

    def sum_over_spans(values: Array) -> Ints:
        """Return the sum of the per-token `values` over each span."""
        sums = compute_prefix_sums(values)
        return np.asarray(sums.take(ends) - sums.take(tokens))

    lengths, span_hashes = ends - tokens, hash_ranges(hashes, tokens, ends)
    is_valid, table_rows = (
        sum_over_spans(flags & words.NEVER_ALONE == 0) > 0,
        table.find_rows(span_hashes),
    )
    if prune:
        is_link = (hashes == _AND) | (hashes == _OF)
        inner_stop_words = sum_over_spans(
            (flags & (_STOP_WORD | _JOINED) == _STOP_WORD) * (2 - is_link)
        )
        is_valid &= (inner_stop_words <= (lengths <= _MAX_LINKED_WORDS)) | (table_rows > 0)
    kept = is_valid.nonzero()[0]
    tokens, last_tokens, lengths = tokens.take(kept), last_tokens.take(kept), lengths.take(kept)
    span_hashes, table_rows = span_hashes.take(kept), table_rows.take(kept)
    rows, starts = divide_with_remainder(tokens, width)
    grouped = group_within_rows(span_hashes, rows)
    return Spans(rows, starts, tokens, last_tokens, lengths, span_hashes, table_rows, *grouped)


def group_within_rows(hashes: Hashes, rows: Ints) -> tuple[Ints, Ints]:
    """Return each item's first duplicate's index and its duplicate count, itself included.

    Items are duplicates if they have equal `hashes` and equal `rows`.
    """
    # Sorting values is several times faster than argsort, so each index is packed into the low bits
    # of its hash. In the rare batch where that misorders two hashes, argsort is used.
    count, salted = len(hashes), salt_by_row(hashes, rows)
    bits = count.bit_length()
    keys = salted >> bits << bits | np.arange(count, dtype=np.uint64)
    keys.sort()
    order = keys.view(np.int64) & 2**bits - 1
    sorted_hashes = salted.take(order)
    if np.count_nonzero(sorted_hashes[1:] < sorted_hashes[:-1]):
        order = salted.argsort(kind="stable")
        sorted_hashes = salted.take(order)
    is_group_start = np.empty(count + 1, dtype=bool)
    is_group_start[0] = is_group_start[-1] = True
    np.not_equal(sorted_hashes[1:], sorted_hashes[:-1], out=is_group_start[1:-1])
    bounds, first_indices = is_group_start.nonzero()[0], np.empty(count, np.int64)
    first_indices[order] = order.take(bounds[:-1]).repeat(bounds[1:] - bounds[:-1])
    return first_indices, np.bincount(first_indices).take(first_indices)


def salt_by_row(hashes: Hashes, rows: Array) -> Hashes:
    """Return `hashes` salted by `rows`, so that one sort groups a whole batch by row and hash."""
    return hashes + rows.astype(np.uint64) * _ROW_SALT
