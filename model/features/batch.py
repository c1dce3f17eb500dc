"""Build the graphs' inputs for a batch of papers, for both training and serving.

The wide tensors of spans and combinations are not padded: they are [features, items] over the whole
batch. `span_items` and `combination_items` [papers, items] are each paper's column indices into
them.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array, Floats, Hashes, Ints, NamedArrays, pad_columns
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.bundle.vocabulary import (
    PAD,
    IndexedText,
    Stems,
    hash_phrases,
)
from keyphrase.model.features import columns
from keyphrase.model.features.combinations import Combinations, find_combinations
from keyphrase.model.features.counted import CountedPapers
from keyphrase.model.features.layout import Layout
from keyphrase.model.features.spans import find_spans, group_within_rows
from keyphrase.model.text import words


class Phrases(NamedTuple):
    word_ids: Ints  # [papers, phrases, words]
    hashes: Hashes  # [papers, phrases]; zero marks padding

    @property
    def slots(self) -> Ints:
        """Each phrase's index [papers, phrases] in its paper's row, or -1 for padding."""
        return np.where(self.hashes != 0, np.arange(self.hashes.shape[1]), -1)


class Batch:
    """The input features of `texts`.

    Pass `counted_papers` if the texts are training papers that the phrase table has counted.
    """

    def __init__(
        self,
        texts: Sequence[IndexedText],
        lexicon: Lexicon,
        counted_papers: CountedPapers | None = None,
    ) -> None:
        self.lexicon, self._counted_papers = lexicon, counted_papers
        self._paper_count, lengths = len(texts), np.array([len(text.flags) for text in texts])
        token_layout = Layout(lengths)
        word_ids, hashes, flags = map(np.concatenate, zip(*texts, strict=True))
        self.word_ids, self.word_hashes = (
            token_layout(word_ids),
            token_layout(hashes),
        )  # [papers, tokens]
        self._flags = flags = token_layout(flags, words.PUNCTUATION)
        self.first_pointer = lexicon.vocabulary.output_size + flags.shape[1]
        self._spans = spans = find_spans(
            self.word_hashes, flags, lexicon.max_phrase_words, lexicon.table, lexicon.prune_spans
        )
        self._span_layout = layout = Layout.from_rows(spans.rows, self._paper_count)
        self.span_counts, self.span_hashes = layout.counts, layout(spans.hashes)
        priors = self._compute_priors(spans.table_rows, spans.hashes, spans.rows, in_text=True)
        edges = np.array([spans.rows, spans.tokens, spans.last_tokens])
        self.text_inputs: NamedArrays = {
            **self._build_word_inputs(priors),
            "lengths": lengths,
            "span_items": layout(layout.items),
            "span_starts": layout(spans.starts),
            "span_lengths": layout(spans.lengths),
            "span_firsts": layout(layout.columns.take(spans.first_indices)),
            "span_table_rows": layout(spans.table_rows),
            "span_topics": self._find_present_topics(),
            "span_name_features": _ensure_one_column(
                columns.compute_span_name_features(spans, flags)
            ),
            "span_edges": _ensure_one_column(edges),
            "span_features": _ensure_one_column(
                columns.compute_span_features(spans, flags, priors)
            ),
        }

    @cached_property
    def inputs(self) -> NamedArrays:
        """All inputs of `encode`. The span head and the topic model need only `text_inputs`."""
        (combinations, layout), spans = self._combinations, self._spans
        priors = self._compute_priors(
            combinations.table_rows, combinations.hashes, combinations.rows, in_text=False
        )
        features = columns.compute_combination_features(
            combinations, spans, self.word_hashes, self._flags, priors
        )
        return self.text_inputs | {
            "combination_items": layout(layout.items),
            "combination_lengths": layout(combinations.lengths),
            "combination_firsts": layout(layout.columns.take(combinations.first_indices)),
            "combination_topics": layout(self._get_topic_ids(combinations.table_rows)),
            "combination_tokens": _ensure_one_column(combinations.tokens),
            "combination_parts": _ensure_one_column(
                self._span_layout.cells.take(combinations.parts)
            ),
            "combination_features": _ensure_one_column(features),
        }

    @cached_property
    def combination_hashes(self) -> Hashes:
        """The hashes [papers, combinations] of each paper's combinations."""
        combinations, layout = self._combinations
        return layout(combinations.hashes)

    def resolve_phrases(self, tokens: Ints) -> Phrases:
        """Return the word ids and hashes of the decoder `tokens` [papers, phrases, words]."""
        vocabulary = self.lexicon.vocabulary
        is_copied = tokens >= vocabulary.output_size
        source = (
            np.arange(len(tokens))[:, None, None],
            (tokens - vocabulary.output_size) * is_copied,
        )
        hashes = np.where(
            is_copied, self.word_hashes[source], vocabulary.hashes[tokens * ~is_copied]
        )
        word_ids: Array = np.where(is_copied, self.word_ids[source], tokens)
        return Phrases(word_ids, hash_phrases(hashes))

    def index_phrases(self, phrase_lists: Sequence[Sequence[Stems]]) -> Phrases:
        """Return the word ids and hashes of `phrase_lists`, one list of stem tuples per paper.

        Only the last `max_phrase_words` word ids of a longer phrase are kept.
        """
        phrases = list(chain.from_iterable(phrase_lists))
        ids, hashes = self.lexicon.vocabulary.index_stems(list(chain.from_iterable(phrases)))
        word_layout, phrase_layout = (
            Layout(np.fromiter(map(len, sequences), int)) for sequences in (phrases, phrase_lists)
        )
        width = self.lexicon.max_phrase_words
        is_kept = word_layout.counts.repeat(word_layout.counts) - word_layout.columns <= width
        truncated_layout = Layout(word_layout.counts.clip(max=width), width)
        return Phrases(
            phrase_layout(truncated_layout(ids[is_kept])),
            phrase_layout(hash_phrases(word_layout(hashes))),
        )

    def build_phrase_inputs(self, phrases: Phrases) -> NamedArrays:
        """Return the discriminator's input tensors for `phrases`."""
        is_present, spans = _find_hashes(phrases.hashes, self.span_hashes)
        is_combination, combinations = _find_hashes(phrases.hashes, self.combination_hashes)
        rows = np.arange(len(is_present))[:, None]
        table_rows = self.lexicon.table.find_rows(phrases.hashes)
        hashes, papers = phrases.hashes.ravel(), rows.repeat(is_present.shape[1])
        priors = self._compute_priors(table_rows.ravel(), hashes, papers, is_present.ravel())
        word_ids = np.ascontiguousarray(phrases.word_ids.transpose(2, 0, 1))
        is_word = word_ids != PAD
        counts = self._word_counts[rows, word_ids] * is_word
        return {
            "phrase_word_ids": phrases.word_ids,
            "phrase_spans": spans,
            "phrase_span_items": self.text_inputs["span_items"][rows, spans],
            "phrase_combinations": (combinations + 1) * is_combination,  # 0 for none
            "phrase_topics": self._get_topic_ids(table_rows),
            "phrase_features": columns.compute_phrase_features(is_present, is_word, counts, priors),
        }

    @cached_property
    def _combinations(self) -> tuple[Combinations, Layout]:
        """The batch's combinations, and their layout by paper."""
        table, prunes = self.lexicon.table, self.lexicon.prune_spans
        combinations = find_combinations(self._spans, self.word_hashes, self._flags, table, prunes)
        return combinations, Layout.from_rows(combinations.rows, self._paper_count)

    def _compute_priors(
        self, table_rows: Ints, hashes: Hashes, rows: Ints, in_text: Array | bool
    ) -> Floats:
        """Return the prior features of phrases, excluding each training paper's contribution.

        `rows` are the phrases' paper indices, and `in_text` says whether each occurs in its paper.
        """
        table, contributions = self.lexicon.table, None
        if self._counted_papers:
            contributions = self._counted_papers.compute_contributions(
                hashes, rows, in_text, table.counts[table_rows, 0]
            )
        return table.get_priors(table_rows, contributions)

    def _get_topic_ids(self, table_rows: Ints) -> Ints:
        """Return the topic id of each of the phrase table's `table_rows`."""
        return self.lexicon.table.topics.take(table_rows).astype(np.int64)

    def _find_present_topics(self) -> Ints:
        """Return the topics [papers, topics] of each paper's spans, then one or more NO_TOPIC."""
        topics = self._get_topic_ids(self._spans.table_rows)
        span_indices = topics.nonzero()[0]
        layout = Layout.from_rows(self._spans.rows.take(span_indices), self._paper_count)
        return pad_columns(layout(topics.take(span_indices)), 1, NO_TOPIC)

    def _build_word_inputs(self, priors: Floats) -> NamedArrays:
        """Return the per-token inputs, given the spans' `priors`. Features are zero at padding."""
        (paper_count, width), word_ids, flags = self.word_ids.shape, self.word_ids, self._flags
        rows = np.arange(paper_count).repeat(width)
        first_indices, counts = group_within_rows(self.word_hashes.ravel(), rows)
        vocabulary_size, output_size = (
            self.lexicon.vocabulary.size,
            self.lexicon.vocabulary.output_size,
        )
        self._word_counts = np.zeros((paper_count, vocabulary_size), dtype=np.uint8)
        self._word_counts.ravel()[rows * vocabulary_size + word_ids.ravel()] = np.minimum(
            counts, 100
        )
        positions = (first_indices - rows * width).reshape(paper_count, width)
        features = columns.compute_word_features(
            first_indices, positions, counts, flags, self._spans, priors
        )
        features *= word_ids != PAD
        is_word = flags & words.PUNCTUATION == 0
        is_new = is_word & (positions == np.arange(width))
        layout = Layout.from_rows(rows.take(distinct := is_new.ravel().nonzero()[0]), paper_count)
        return {
            "word_ids": word_ids,
            "shapes": (flags & words.SHAPES - 1).astype(np.int64),
            "word_features": np.ascontiguousarray(features.transpose(1, 2, 0)),
            "word_is_new": is_new.astype(np.float32),
            "distinct_word_ids": layout(word_ids.take(distinct)),
            "distinct_word_tokens": layout(distinct),
            "copy_ids": np.where(word_ids < output_size, word_ids, output_size + positions)
            * is_word,
        }


def _ensure_one_column(items: Array) -> Array:
    """Return `items`, with a zero column if it has none, because padding indexes column 0."""
    return items if items.shape[1] else pad_columns(items, 1, 0)


def _find_hashes(phrases: Hashes, items: Hashes) -> tuple[Array, Ints]:
    """Return whether each of `phrases` is in its paper's `items`, and its first index there.

    Both results are [papers, phrases].
    """
    is_equal = phrases[:, :, None] == items[:, None]
    first_indices = is_equal.argmax(axis=2)
    return (items[np.arange(len(items))[:, None], first_indices] == phrases) & (
        phrases != 0
    ), first_indices
