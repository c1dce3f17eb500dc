"""Count-based features of each word, span, combination and phrase in a batch.

A trained model reads these columns by position, so their order must never change.
"""

from collections.abc import Sequence

import numpy as np

from keyphrase.model.arrays import Array, Floats, Hashes, Ints
from keyphrase.model.bundle.phrase_table import PRIOR_COLUMNS
from keyphrase.model.bundle.vocabulary import MAX_PHRASE_WORDS, hash_stem
from keyphrase.model.features.combinations import MAX_GAP_TOKENS, Combinations
from keyphrase.model.features.spans import Spans
from keyphrase.model.text import words

_LENGTH_COLUMNS = [f"length_{n + 1}" for n in range(MAX_PHRASE_WORDS)]
_GAP_COLUMNS = [f"gap_{n + 1}" for n in range(MAX_GAP_TOKENS)]
# One column per length.
_ONE_HOT = np.eye(MAX_PHRASE_WORDS, MAX_PHRASE_WORDS + 1, 1, dtype=np.float32)
WORD_COLUMNS = "count earliness in_title best_rate_as_first best_rate_as_last".split()
SPAN_COLUMNS = [
    *PRIOR_COLUMNS,
    *_LENGTH_COLUMNS,
    *"count first_earliness earliness in_title left_share right_share left_rate right_rate".split(),
]
SPAN_NAME_COLUMNS = "is_long_form is_ever_long_form words_over_five".split()
COMBINATION_COLUMNS = [
    *PRIOR_COLUMNS,
    *_GAP_COLUMNS,
    *"is_reversed first_is_pair second_is_pair count earliness in_title gap_opens_with_stop_word "
    "gap_ends_with_stop_word gap_is_hyphenated gap_is_conjunction gap_is_preposition".split(),
]
PHRASE_COLUMNS = [
    *"is_present length share_in_text max_word_count min_word_count".split(),
    *PRIOR_COLUMNS,
]
IS_PRESENT = PHRASE_COLUMNS.index("is_present")
_LABEL_RATE = PRIOR_COLUMNS.index("label_rate")
_LINK_WORD_HASHES = np.array(
    [[hash_stem(word)] for word in ("and", "or", "of", "for")], dtype=np.uint64
)
_GAP_FLAGS = np.array([[words.IN_TITLE], [words.NEVER_FIRST], [words.JOINS_PREVIOUS]], np.uint16)
# Look-up tables by count and by position. Both are capped, so that a long document's features stay
# in the range seen in training on abstracts.
_SCALED_COUNTS = (np.log(np.arange(21).clip(min=1)) / 2).astype(np.float32)
_EARLINESS = (1 - np.log1p(np.arange(401)) / 4).astype(np.float32)


def compute_word_features(
    first_indices: Ints, positions: Ints, counts: Ints, flags: Ints, spans: Spans, priors: Floats
) -> Floats:
    """Return the features [WORD_COLUMNS, papers, tokens] of each token.

    `first_indices` and `positions` locate the word's first occurrence in the flattened batch and in
    its paper, and `counts` are its occurrence counts. `flags` are per token, and `priors` per span
    in `spans`.
    """
    as_first, as_last = np.zeros((2, flags.size), dtype=np.float32)
    rates = np.ascontiguousarray(priors[_LABEL_RATE])
    np.maximum.at(as_first, spans.tokens, rates)
    np.maximum.at(as_last, spans.last_tokens, rates)
    return _stack_columns(
        WORD_COLUMNS,
        count=_scale_counts(counts),
        earliness=_scale_positions(positions.ravel()),
        in_title=flags.take(first_indices) & words.IN_TITLE != 0,
        best_rate_as_first=as_first,
        best_rate_as_last=as_last,
    ).reshape(-1, *flags.shape)


def compute_span_features(spans: Spans, flags: Ints, priors: Floats) -> Floats:
    """Return the features [SPAN_COLUMNS, spans] of `spans`, from token `flags` and their `priors`.

    The "left" and "right" columns describe the span extended by one word on that side.
    """
    # A span is probably a fragment if an extension of it is as frequent or has a higher label rate.
    span_count, stride = len(spans.rows), int(spans.lengths.max(initial=0)) + 2
    # Each paper is preceded by one empty position.
    cells = (spans.tokens + spans.rows + 1) * stride + spans.lengths
    span_by_cell = np.zeros((flags.size + len(flags)) * stride, dtype=np.int32)
    span_by_cell[cells] = np.arange(1, span_count + 1)
    statistics = np.zeros((2, span_count + 1), dtype=np.float32)
    statistics[0, 1:], statistics[1, 1:] = spans.counts, priors[_LABEL_RATE]
    extensions = span_by_cell.take(cells + np.array([[1 - stride], [1]]))  # [left and right, spans]
    counts, rates = statistics.take(extensions, axis=1)
    shares, earliness = counts / statistics[0, 1:], _scale_positions(spans.starts)
    return _stack_columns(
        SPAN_COLUMNS,
        priors,
        _ONE_HOT.take(spans.lengths, axis=1, mode="clip"),
        count=_scale_counts(spans.counts),
        first_earliness=earliness.take(spans.first_indices),
        earliness=earliness,
        in_title=flags.take(spans.tokens.take(spans.first_indices)) & words.IN_TITLE != 0,
        left_share=shares[0],
        right_share=shares[1],
        left_rate=rates[0],
        right_rate=rates[1],
    )


def compute_span_name_features(spans: Spans, flags: Ints) -> Floats:
    """Return the features [SPAN_NAME_COLUMNS, spans] of `spans`, from token `flags`.

    A long form is a span followed by its abbreviation in brackets.
    """
    initials = flags >> words.INITIAL_SHIFT
    is_bracketed = (initials[:, 1:-2] == words.OPENS_BRACKET) & (
        initials[:, 3:] == words.CLOSES_BRACKET
    )
    next_initials = np.full(flags.shape, -1)  # initial of the abbreviation after each token
    np.copyto(next_initials[:, :-3], initials[:, 2:-1], where=is_bracketed)
    is_long_form = next_initials.take(spans.last_tokens) == initials.take(spans.tokens)
    return _stack_columns(
        SPAN_NAME_COLUMNS,
        is_long_form=is_long_form,
        is_ever_long_form=np.bincount(spans.first_indices, is_long_form).take(spans.first_indices)
        > 0,
        words_over_five=np.maximum(spans.lengths - MAX_PHRASE_WORDS, 0),
    )


def compute_combination_features(
    combinations: Combinations, spans: Spans, hashes: Hashes, flags: Ints, priors: Floats
) -> Floats:
    """Return the features [COMBINATION_COLUMNS, combinations] of `combinations` of `spans`.

    `hashes` and `flags` are [papers, tokens], and `priors` are the combinations' prior features.
    """
    starts, last_tokens = (
        spans.tokens.take(combinations.parts),
        spans.last_tokens.take(combinations.parts),
    )
    before, after = np.minimum(last_tokens[0], last_tokens[1]), np.maximum(starts[0], starts[1])
    gap_start, gap_last, is_pair = before + 1, after - 1, last_tokens > starts
    gap_flags, is_link = (
        flags.take(gap_start) & _GAP_FLAGS != 0,
        hashes.take(gap_start) == _LINK_WORD_HASHES,
    )
    return _stack_columns(
        COMBINATION_COLUMNS,
        priors,
        _ONE_HOT[:MAX_GAP_TOKENS].take(gap_last - before, axis=1),
        is_reversed=starts[0] > starts[1],
        first_is_pair=is_pair[0],
        second_is_pair=is_pair[1],
        count=_scale_counts(combinations.counts),
        earliness=_scale_positions(gap_start - combinations.rows * flags.shape[1]),
        in_title=gap_flags[0],
        gap_opens_with_stop_word=gap_flags[1],
        gap_ends_with_stop_word=flags.take(gap_last) & words.NEVER_FIRST != 0,
        gap_is_hyphenated=gap_flags[2],
        gap_is_conjunction=is_link[0] | is_link[1],
        gap_is_preposition=is_link[2] | is_link[3],
    )


def compute_phrase_features(
    is_present: Array, is_word: Array, counts: Ints, priors: Floats
) -> Floats:
    """Return the features [papers, phrases, PHRASE_COLUMNS] of phrases with these `priors`.

    `is_present` is [papers, phrases]. `is_word` masks padding, and `counts` are each word's
    occurrences in the paper; both are [words, papers, phrases].
    """
    lengths = is_word.sum(axis=0)
    return _stack_columns(
        PHRASE_COLUMNS,
        priors.reshape(-1, *is_present.shape),
        is_present=is_present,
        length=lengths / MAX_PHRASE_WORDS,
        share_in_text=(counts > 0).sum(axis=0) / np.maximum(lengths, 1),
        max_word_count=_scale_counts(counts.max(axis=0) + 1),
        min_word_count=_scale_counts(np.where(is_word, counts, counts[0]).min(axis=0) + 1),
    ).transpose(1, 2, 0)


def is_single_word(phrase_features: Floats) -> Array:
    """Return a mask [papers, phrases] of the one-word present phrases in `phrase_features`."""
    is_short = phrase_features[..., PHRASE_COLUMNS.index("length")] * MAX_PHRASE_WORDS < 1.5
    return np.asarray(is_short & (phrase_features[..., IS_PRESENT] > 0))


def _stack_columns(names: Sequence[str], *blocks: Floats, **columns: Array) -> Floats:
    """Return `columns` and `blocks` stacked as [names, ...], in the order of `names`.

    `blocks` are the priors, and then any consecutive columns that follow them.
    """
    stacked = np.empty((len(names), *next(iter(columns.values())).shape), dtype=np.float32)
    for name, column in columns.items():
        stacked[names.index(name)] = column
    if blocks:
        start = names.index(PRIOR_COLUMNS[0])
        for block in blocks:
            stacked[start : (start := start + len(block))] = block
    return stacked


def _scale_counts(counts: Ints) -> Floats:
    """Return `counts` on a capped logarithmic scale."""
    return np.asarray(_SCALED_COUNTS.take(counts, mode="clip"))


def _scale_positions(positions: Ints) -> Floats:
    """Return the earliness of token `positions`: 1 at the start, then falling logarithmically."""
    return _EARLINESS.take(positions, mode="clip")
