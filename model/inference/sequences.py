"""Run a decoder until every row has ended, and split its token sequences into phrases."""

from collections.abc import Callable

import numpy as np

from keyphrase.model.arrays import Array, Ints
from keyphrase.model.bundle.vocabulary import END, FIRST_WORD, PAD, SEPARATOR, TAG
from keyphrase.model.features.layout import Layout
from keyphrase.model.inference.runtime import Tensors

MAX_STEPS = 60
# Dropping finished rows copies the state, so it happens only once the share of active rows has
# fallen to this value.
COMPACTION_THRESHOLD = 0.7


def decode_sequences(
    state: Tensors,
    advance: Callable[[Tensors, Ints, int], tuple[Tensors, Ints]],
    select_rows: Callable[[Tensors, Ints], Tensors],
) -> Ints:
    """Return the tokens [rows, steps] decoded from the initial `state`, padded after END.

    Serving, sampling and teacher forcing all use this loop. `advance(state, rows, step_count)`
    receives the original indices of the rows in `state`, and returns the updated state tensors and
    one or more tokens per row. `select_rows(state, rows)` returns the state of `rows` only.
    """
    rows, step_count = np.arange(len(state["token"])), 0
    sequences, is_active = np.full((len(rows), MAX_STEPS), PAD), np.ones(len(rows), dtype=bool)
    while step_count < MAX_STEPS and (active_count := np.count_nonzero(is_active)):
        if active_count <= COMPACTION_THRESHOLD * len(rows):
            state = select_rows(state, active_rows := np.flatnonzero(is_active))
            rows, is_active = rows[active_rows], is_active[active_rows]
        updates, tokens = advance(state, rows, step_count)
        state, tokens = state | updates, tokens[:, : MAX_STEPS - step_count]
        sequences[rows, step_count : step_count + tokens.shape[1]] = tokens
        step_count += tokens.shape[1]
        is_active &= (tokens != END).all(axis=1)
    is_end = sequences[:, :step_count] == END
    return np.asarray(sequences[:, :step_count] * (is_end.cumsum(axis=1) - is_end == 0))


def split_phrases(sequences: Ints, candidates: Ints, first_pointer: int) -> Ints:
    """Return the phrases [papers, phrases, words] in `sequences` [papers, steps].

    A token from `first_pointer` upwards stands for one of `candidates` [papers, slots, words + 1].
    A phrase with no closing separator is dropped.
    """
    rows = (is_phrase_end := _mask_phrase_ends(sequences, first_pointer)).nonzero()[0]
    slots = sequences[is_phrase_end] - first_pointer
    tokens = strip_separators(candidates[rows, np.maximum(slots, 0)])
    if np.count_nonzero(slots < 0):
        tokens[slots < 0] = PAD
        is_word, steps = (sequences >= FIRST_WORD) & ~is_phrase_end, np.arange(sequences.shape[1])
        phrase_counts = is_phrase_end.cumsum(axis=1)
        is_kept = is_word & (phrase_counts < phrase_counts[:, -1:])
        word_indices = steps - np.maximum.accumulate(np.where(is_word, -1, steps), axis=1) - 1
        tokens[is_phrase_end.cumsum()[is_kept.ravel()], word_indices[is_kept]] = sequences[is_kept]
    return Layout.from_rows(rows, len(sequences))(tokens)


def are_after_tag(sequences: Ints, first_pointer: int) -> Array:
    """Return whether each phrase [papers, phrases] of `split_phrases(sequences)` follows TAG.

    Tokens from `first_pointer` upwards are whole phrases.
    """
    is_phrase_end = _mask_phrase_ends(sequences, first_pointer)
    return Layout(is_phrase_end.sum(axis=1))((sequences == TAG).cumsum(axis=1)[is_phrase_end] > 0)


def _mask_phrase_ends(sequences: Ints, first_pointer: int) -> Array:
    """Return a mask of the tokens in `sequences` that end a phrase: pointers and separators."""
    return np.asarray((sequences >= first_pointer) | (sequences == SEPARATOR))


def strip_separators(candidates: Ints) -> Ints:
    """Return `candidates` [..., words + 1] without their closing separators, as [..., words]."""
    tokens = candidates[..., :-1]
    return tokens * (tokens >= FIRST_WORD)
