"""Count the topic ranker's tables: how often each topic labels the papers that contain a phrase.

A paper's nearest neighbours share its key phrases, so this approximates a nearest-neighbour vote.
"""

import numpy as np
import torch
from joblib import Parallel, delayed

from keyphrase.model.arrays import Array, Ints, divide_with_remainder
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.features.spans import find_spans
from keyphrase.model.networks.guided.heads.topic_ranker import (
    ID_OFFSET,
    LABEL_COUNT_SCALE,
    MAX_STRENGTH,
    TopicRanker,
)
from keyphrase.model.text import words
from keyphrase.training.data.corpus import Corpus

_CHUNK_PAPERS, _PHRASES_PER_PAPER, _LABELS_PER_PAPER = 256, 12, 8
_SMOOTHING = 8  # added to a phrase's paper count, so that a rare phrase's votes are weaker
_PARTITION_SIZE = 2**18  # phrase occurrences per pass, which bounds memory


def count_associations(ranker: TopicRanker, corpus: Corpus, lexicon: Lexicon, papers: Ints) -> None:
    """Fill the tables of `ranker` from the papers of `corpus` at the indices `papers`.

    The ranker is then trained on other papers, whose labels these tables cannot leak.
    """
    chunks = np.array_split(np.sort(papers), -(-len(papers) // _CHUNK_PAPERS))
    jobs = (delayed(_find_table_rows)(corpus, lexicon, chunk) for chunk in chunks)
    table_rows = Parallel(prefer="threads")(jobs)  # numpy releases the GIL for most of this
    phrases, labels = map(np.concatenate, zip(*table_rows, strict=True))
    topics, topic_count = lexicon.table.topics[labels], len(lexicon.topics)
    is_absent = (labels[..., None] != phrases[:, None]).all(axis=2)
    ranker.listings[:] = _quantise_to_bytes(
        LABEL_COUNT_SCALE * np.log1p(np.bincount(topics[is_absent], minlength=topic_count))
    )
    # Drop topics that only the held-out papers' labels made frequent: they would look too reliable.
    label_counts = np.bincount(topics.ravel(), minlength=topic_count)
    topics *= (label_counts >= lexicon.topic_absent_counts[-1])[topics] & (topics < 2 * ID_OFFSET)
    voters = np.concatenate([phrases, labels * is_absent], axis=1)
    paper_counts = np.zeros(len(lexicon.table.hashes), dtype=np.int64)
    for column in voters.T:
        paper_counts += np.bincount(column, minlength=len(paper_counts))
    partition_count = -(-voters.size // _PARTITION_SIZE)
    partitions = (np.arange(len(paper_counts)) % partition_count).astype(np.int32)
    partitions[0] = -1
    for partition in range(partition_count):
        paper, column = (partitions[voters] == partition).nonzero()
        voter_rows, paper_topics = voters[paper, column, None].astype(np.int64), topics[paper]
        is_counted = (paper_topics != NO_TOPIC) & (paper_topics != lexicon.table.topics[voter_rows])
        pairs, pair_counts = np.unique(
            (voter_rows * topic_count + paper_topics)[is_counted], return_counts=True
        )
        rows, topic = divide_with_remainder(pairs, topic_count)
        order = np.lexsort((-pair_counts, rows))  # on a tie, the more frequent topic is first
        rank = np.arange(len(rows)) - rows.searchsorted(rows)
        is_kept = rank < ranker.associated.shape[1]
        best, rank = order[is_kept], rank[is_kept]
        shares = pair_counts[best] / (paper_counts[rows[best]] + _SMOOTHING)
        ranker.associated[rows[best], rank] = torch.from_numpy(topic[best] - ID_OFFSET).short()
        ranker.strengths[rows[best], rank] = _quantise_to_bytes(MAX_STRENGTH * np.sqrt(shares))


def _find_table_rows(corpus: Corpus, lexicon: Lexicon, papers: Ints) -> tuple[Ints, Ints]:
    """Return the phrase-table rows of the top phrases, and of the labels, of `papers`.

    The shapes are [papers, _PHRASES_PER_PAPER] and [papers, _LABELS_PER_PAPER].
    """
    table, (hashes, flags) = lexicon.table, corpus.pad_papers(papers)
    spans = find_spans(hashes, flags, lexicon.max_phrase_words, table, prune=True)
    first_indices = np.unique(spans.first_indices)
    rows, paper = spans.table_rows[first_indices], spans.rows[first_indices]
    _, present_counts, document_counts = table.counts[rows].T.astype(float)
    in_title = flags.take(spans.tokens[first_indices]) & words.IN_TITLE != 0
    rarity, rate = (
        np.log((len(corpus) + 2) / (document_counts + 1)),
        (present_counts + 0.2) / (document_counts + 2),
    )
    weights = (
        (1 + np.log(spans.counts[first_indices])) * (1 + in_title) * rarity * rate**0.3 * (rows > 0)
    )
    order, rank = np.lexsort((-weights, paper)), np.arange(len(paper)) - paper.searchsorted(paper)
    phrases, labels = (
        np.zeros((len(papers), width), np.int32)
        for width in (_PHRASES_PER_PAPER, _LABELS_PER_PAPER)
    )
    is_key = rank < _PHRASES_PER_PAPER
    phrases[paper[is_key], rank[is_key]] = rows[order[is_key]]
    label_indices = corpus.label_bounds[papers, None] + np.arange(_LABELS_PER_PAPER)
    is_label = label_indices < corpus.label_bounds[papers + 1, None]
    labels[is_label] = table.find_rows(corpus.label_hashes[label_indices[is_label]])
    return phrases, labels


def _quantise_to_bytes(values: Array) -> torch.Tensor:
    """Return `values` rounded and clipped to uint8."""
    return torch.from_numpy(values.round().clip(0, 255).astype(np.uint8))
