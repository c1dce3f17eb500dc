"""A batch of windows on the device: encode it, decode greedily, and score phrases under it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array, Ints, pad_rows
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import GraphName
from keyphrase.model.bundle.phrase_table import decode_label_counts
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.bundle.vocabulary import PAD, START, Stems, hash_phrases
from keyphrase.model.features.batch import Batch, Phrases
from keyphrase.model.features.columns import IS_PRESENT, PHRASE_COLUMNS, is_single_word
from keyphrase.model.features.layout import Layout
from keyphrase.model.features.windows import Window
from keyphrase.model.inference.runtime import NEXT_PREFIX, Runtime, Tensors
from keyphrase.model.inference.sequences import decode_sequences, split_phrases, strip_separators

_SCORE_DECIMALS = 4
_LABEL_COUNT, _SHARE_IN_TEXT = map(PHRASE_COLUMNS.index, ("label_count", "share_in_text"))


class ScoredCandidate(NamedTuple):
    stems: Stems
    topic: int
    score: float
    is_span: bool = False  # known to be present, which saves a search
    label_count: int = 0  # training papers that have it as a label; 0 if below the table's minimum
    has_all_words_in_text: bool = False
    fit_probability: float = 1  # the probability that it is on topic, if the model estimates that
    is_guided: bool = True  # False from a model with no candidate heads


class _ScoredPhrases(NamedTuple):
    """The outputs of `score_candidates`, cached so that `score_lists` need not rescore them."""

    scored: Tensors
    rows: Ints  # [candidates]
    slots: Ints
    stems: list[Stems]

    def find_slots(self, phrase_lists: Sequence[Sequence[Stems]]) -> Ints | None:
        """Return the slots [windows, phrases] of `phrase_lists`, padded with -1.

        Returns None if any phrase was not scored in this batch.
        """
        slot_by_phrase = dict(
            zip(zip(self.rows.tolist(), self.stems, strict=True), self.slots.tolist(), strict=True)
        )
        slots = [
            slot_by_phrase.get((row, stems), -1)
            for row, phrases in enumerate(phrase_lists)
            for stems in phrases
        ]
        if -1 in slots:
            return None
        return Layout(np.fromiter(map(len, phrase_lists), int))(np.array(slots, dtype=np.int64), -1)


class EncodedBatch:
    """A batch of `windows` after the `encode` graph has run; it keeps the encoder's tensors."""

    def __init__(
        self, windows: Sequence[Window], runtime: Runtime, lexicon: Lexicon, thresholds: Thresholds
    ) -> None:
        self._thresholds = thresholds
        self._windows, self._runtime, self._vocabulary = windows, runtime, lexicon.vocabulary
        self._batch = Batch([window.text for window in windows], lexicon)
        # A window with no candidate span gets the weight zero.
        weights = np.array([window.weight for window in windows]) * (self._batch.span_counts > 0)
        self._weights = weights[:, None]  # [windows, 1]
        self._encoded = self._run_graph("encode", self._batch.inputs)
        self._scored_phrases: _ScoredPhrases | None = None

    @property
    def candidates(self) -> Ints:
        """The candidate heads' phrases, as tokens [windows, phrases, words]."""
        return strip_separators(self._encoded["candidates"])

    def run_decoder(self) -> Ints:
        """Return the phrases that the decoder generates, as tokens [windows, phrases, words]."""
        sequences = self._encoded.get("written")
        if sequences is None:
            sequences = decode_sequences(
                _add_start_tokens(self._encoded, len(self._windows)),
                self._decode_step,
                self._select_rows,
            )
        elif np.count_nonzero(sequences) < sequences.size:
            # The fast path did not finish these rows.
            rows = np.flatnonzero((sequences == PAD).any(axis=1))
            state = self._select_rows(_add_start_tokens(self._encoded, len(self._windows)), rows)
            decoded = decode_sequences(
                _add_start_tokens(state, len(rows)), self._decode_step, self._select_rows
            )
            by_row = dict(zip(rows.tolist(), decoded, strict=True))
            sequences = pad_rows(
                [by_row.get(row, sequence) for row, sequence in enumerate(sequences)], PAD
            )
        return split_phrases(sequences, self._encoded["candidates"], self._batch.first_pointer)

    def decode_candidates(self, is_ranked: Sequence[bool]) -> Ints:
        """Return the decoder's phrases, plus the heads' for each window that `is_ranked`.

        The result is tokens [windows, phrases, words].
        """
        tokens = self.run_decoder()
        return (
            _append_candidates(tokens, self.candidates, np.array(is_ranked)[:, None])
            if any(is_ranked)
            else tokens
        )

    def generate_candidates(self, is_ranked: Sequence[bool]) -> list[list[ScoredCandidate]]:
        """Decode and score, and return each window's candidates; see `decode_candidates`."""
        return self.score_candidates(self.decode_candidates(is_ranked), is_ranked)

    def score_candidates(
        self, tokens: Ints, is_ranked: Sequence[bool], min_absent_score: float = 0
    ) -> list[list[ScoredCandidate]]:
        """Return each window's scored phrases from `tokens` [windows, phrases, words].

        Absent phrases that score below `min_absent_score` are dropped, except in a window that
        `is_ranked` or if the model has no candidate heads.
        """
        scored = self._run_scorer(phrases := self._batch.resolve_phrases(tokens))
        features, scores = scored["phrase_features"], self._compute_final_scores(scored)
        is_guided = self._encoded["candidates"][..., 0].any(axis=1, keepdims=True)
        passes_threshold = (scores >= min_absent_score) | (features[..., IS_PRESENT] > 0)
        is_phrase = (phrases.hashes != 0) & (self._weights > 0)
        indices = (
            (passes_threshold | np.array(is_ranked)[:, None] | ~is_guided) & is_phrase
        ).nonzero()
        rows, features, fits = indices[0], features[indices], scored.get("phrase_fits")
        fields = (
            scored["phrase_topics"][indices],
            scores[indices],
            features[:, IS_PRESENT] == 1,
            decode_label_counts(features[:, _LABEL_COUNT]),
            features[:, _SHARE_IN_TEXT] == 1,
            np.ones(len(rows)) if fits is None else _round_scores(fits[indices]),
            is_guided.take(rows),
        )
        stems = self._look_up_stems(rows, tokens[indices], phrases.word_ids[indices])
        self._scored_phrases = _ScoredPhrases(scored, rows, indices[1], stems)
        candidates = map(ScoredCandidate, stems, *(field.tolist() for field in fields), strict=True)
        counts = np.bincount(rows, minlength=len(tokens)).tolist()
        return [list(islice(candidates, count)) for count in counts]

    def score_phrases(self, phrase_lists: Sequence[Sequence[Stems]]) -> list[list[float]]:
        """Return the scores of `phrase_lists`, one list per window, padded to equal length."""
        return list(
            self._compute_final_scores(
                self._run_scorer(self._batch.index_phrases(phrase_lists))
            ).tolist()
        )

    def score_lists(self, phrase_lists: Sequence[Sequence[Stems]]) -> list[float]:
        """Return the sequence score of each of `phrase_lists`, one list per window."""
        if (
            self._scored_phrases
            and (slots := self._scored_phrases.find_slots(phrase_lists)) is not None
        ):
            scored = self._scored_phrases.scored
        else:
            phrases = self._batch.index_phrases(phrase_lists)
            scored, slots = self._run_scorer(phrases), phrases.slots
        scored = self._run_graph("score_list", scored | {"list_slots": slots})
        return list(_round_scores(scored["sequence_score"]).tolist())

    def _decode_step(self, state: Tensors, _rows: Ints, _step_count: int) -> tuple[Tensors, Ints]:
        """Run the `step` graph on `state`, and return the updated tensors and the new tokens."""
        updates = self._run_graph("step", state)
        return updates, updates.pop("written")

    def _select_rows(self, state: Tensors, rows: Ints) -> Tensors:
        """Return the decoder `state` of `rows` only."""
        return self._run_graph("keep", state | {"rows": rows})

    def _run_scorer(self, phrases: Phrases) -> Tensors:
        """Return the inputs and outputs of the `score` graph for `phrases`."""
        inputs = self._batch.build_phrase_inputs(phrases)
        return inputs | self._run_graph("score", self._encoded | inputs)

    def _compute_final_scores(self, scored: Tensors) -> Array:
        """Return the rounded scores [windows, phrases] in `scored`, weighted by length and window.

        Authors seldom choose any one rare wording, so an absent phrase's score has a floor in
        proportion to its fit probability.
        """
        is_single = is_single_word(scored["phrase_features"])
        scores = scored["phrase_scores"] * np.where(
            is_single, self._thresholds.single_word_weight, 1
        )
        if (fits := scored.get("phrase_fits")) is not None:
            is_absent = scored["phrase_features"][..., IS_PRESENT] == 0
            scores = np.maximum(scores, self._thresholds.fit_weight * fits * is_absent)
        return _round_scores(scores * self._weights)

    def _run_graph(self, graph: GraphName, inputs: Tensors) -> Tensors:
        """Return the outputs of `graph` for `inputs`, without `NEXT_PREFIX` in their names."""
        outputs = self._runtime.run(graph, inputs)
        return {name.removeprefix(NEXT_PREFIX): tensor for name, tensor in outputs.items()}

    def _look_up_stems(self, rows: Ints, tokens: Ints, word_ids: Ints) -> list[Stems]:
        """Return the stems of the phrases given as `tokens` and `word_ids` [phrases, words].

        `rows` are the indices of their windows.
        """
        known_stems, copy_offset = self._vocabulary.stems, self._vocabulary.output_size
        phrase_indices, word_indices = word_ids.nonzero()
        ids = word_ids[phrase_indices, word_indices]
        words = list(map(known_stems.__getitem__, np.minimum(ids, len(known_stems) - 1).tolist()))
        for index in (ids >= len(known_stems)).nonzero()[0].tolist():  # copied, unknown words
            phrase = phrase_indices.item(index)
            position = tokens.item(phrase, word_indices.item(index)) - copy_offset
            words[index] = self._windows[rows.item(phrase)].get_stem(position)
        remaining_words = iter(words)
        return [
            tuple(islice(remaining_words, size)) for size in np.bincount(phrase_indices).tolist()
        ]


def _add_start_tokens(state: Tensors, row_count: int) -> Tensors:
    """Return `state` with the START token as the decoder's input for `row_count` rows."""
    return state | {"token": np.full(row_count, START)}


def _append_candidates(decoded: Ints, candidates: Ints, is_ranked: Array) -> Ints:
    """Return `decoded` and, in rows that are `is_ranked`, `candidates`, without duplicates.

    Both inputs and the result are tokens [papers, phrases, words].
    """
    keys = [hash_phrases(tokens.astype(np.uint64)) for tokens in (decoded, candidates)]
    is_repeated = is_ranked & (keys[0][:, :, None] == keys[1][:, None]).any(axis=2)
    tokens = np.concatenate(
        [decoded * ~is_repeated[..., None], candidates * is_ranked[..., None]], 1
    )
    is_padding = tokens[..., 0] == 0
    order = is_padding.argsort(axis=1, kind="stable")[:, : max(1, (~is_padding).sum(axis=1).max())]
    return np.asarray(tokens[np.arange(len(tokens))[:, None], order])


def _round_scores(scores: Array) -> Array:
    """Return `scores` rounded to `_SCORE_DECIMALS` decimals."""
    # Further digits are floating-point noise that varies with the batch's shape.
    return scores.astype(np.float64).round(_SCORE_DECIMALS)
