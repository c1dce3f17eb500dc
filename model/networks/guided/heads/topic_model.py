"""The candidate head for topics: a bag-of-words classifier over the most frequent absent labels.

It has separate embeddings, because a head on the shared encoder learns far more slowly. Only a
transformer's mean state is added to them.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.bundle.vocabulary import PAD
from keyphrase.model.features.columns import WORD_COLUMNS
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.encoding.encoder import EMBEDDING_STD, sample_word_dropout_mask
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors, mask_logits

_INITIAL_FEATURE_WEIGHTS = {"count": 2, "in_title": 0.7}
MAX_MATCHED_WORDS = 3  # few topics are longer, and each word costs a pass over them all


class Topics(NamedTuple):
    """The topic model's output for a batch."""

    paper: Tensor  # [papers, topic_embedding]
    label_log_probabilities: (
        Tensor  # [papers, topics] log-probabilities of being a label, present or absent
    )
    word_bonuses: Tensor  # [papers, output words] masked for words that are not in the text


class TopicModel(nn.Module):
    """Classifies a weighted mean of the embeddings of a paper's distinct words."""

    topic_words: Tensor  # [topics, words] ids, all of which the decoder can generate

    def __init__(self, config: NetworkConfig, lexicon: Lexicon, topic_words: Tensor) -> None:
        super().__init__()
        width, vocabulary_size = config.topic_embedding, lexicon.vocabulary.size
        topic_words = topic_words[: (lexicon.classified_topics or len(topic_words)) + 1]
        label_counts = torch.from_numpy(lexicon.topic_absent_counts[: len(topic_words)])
        self.output_size = lexicon.vocabulary.output_size
        self.register_buffer("topic_words", topic_words.int())
        self.words = nn.Embedding(vocabulary_size, width)
        self.word_weights = nn.Embedding(vocabulary_size, 1)
        self.feature_weights = nn.Linear(len(WORD_COLUMNS), 1, bias=False)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)
        self.residual = nn.Sequential(
            nn.Linear(width, config.topic_hidden), nn.ReLU(), nn.Linear(config.topic_hidden, width)
        )
        self.topics = nn.Linear(width, len(topic_words))
        self.share_bonus = nn.Parameter(torch.tensor([2.0, 1.0]))
        self.word_bonuses = nn.Embedding(vocabulary_size, 1)
        self.use_bonus = nn.Sequential(
            nn.Linear(len(WORD_COLUMNS) + 3, 32), nn.ReLU(), nn.Linear(32, 1)
        )
        self.phrase_query = nn.Linear(width, width) if config.voted_topics else None
        self.summary_projection = (
            nn.Linear(config.memory, width) if config.transformer_layers else None
        )
        nn.init.normal_(self.words.weight, std=EMBEDDING_STD)
        nn.init.zeros_(self.word_weights.weight)
        nn.init.zeros_(self.word_bonuses.weight)
        self.feature_weights.weight.data = torch.tensor(
            [[_INITIAL_FEATURE_WEIGHTS.get(name, 0) for name in WORD_COLUMNS]]
        )
        self.topics.bias.data = 0.7 * label_counts.float().log1p()

    def forward(self, inputs: NamedTensors, summary: Tensor | None = None) -> Topics:
        """Return the topics of `inputs`.

        A transformer encoder must pass `summary` [papers, memory].
        """
        word_ids = inputs["distinct_word_ids"]  # [papers, words]
        token_features, is_word = inputs["word_features"].flatten(0, 1), (word_ids > PAD).float()
        features = functional.embedding(inputs["distinct_word_tokens"], token_features)
        word_mask = (
            is_word * sample_word_dropout_mask(word_ids, self.dropout.p)
            if self.training
            else is_word
        )
        word_weights = self.word_weights(word_ids)
        weights = (word_weights + self.feature_weights(features)).flatten(1)
        weights = (weights + MASKED_LOGIT * (1 - word_mask)).softmax(-1)
        paper = self.dropout(self.norm((weights[:, None] @ self.words(word_ids)).flatten(1)))
        if (projection := self.summary_projection) is not None:
            assert summary is not None
            paper = paper / 2 + projection(functional.layer_norm(summary, [projection.in_features]))
        paper = paper + self.residual(paper)
        logits = self.topics(self.dropout(paper))

        # A topic gets a bonus for each of its words in the text, larger for an important word.
        rarity = word_ids.float().log1p() / 5 - 1
        importance = torch.stack([(20 * weights.detach()).sqrt(), rarity], -1)
        bonuses = self.use_bonus(torch.cat([features, word_weights, importance], -1).flatten(0, 1))
        bonuses = bonuses.view_as(weights) + self.word_bonuses(word_ids).flatten(1)
        return Topics(paper, logits.log_softmax(-1), self._scatter_by_word(word_ids, bonuses))

    def score_absent_topics(self, inputs: NamedTensors, topics: Topics) -> Tensor:
        """Return log-probabilities [papers, topics] that each of `topics` is an absent label.

        Topics that occur in the text of `inputs` are masked.
        """
        word_counts = (self.topic_words[:, :MAX_MATCHED_WORDS] > PAD).float().sum(1)
        match_counts, bonus = self._sum_by_topic(
            torch.cat(split_word_bonuses(topics.word_bonuses))
        ).unbind()
        logits = topics.label_log_probabilities + self.compute_overlap_bonus(
            match_counts / word_counts.clamp(min=1), bonus
        )
        # This includes NO_TOPIC, so that is masked too.
        in_text = self.mask_unclassified(inputs["span_topics"])
        return logits.scatter(1, in_text, MASKED_LOGIT).log_softmax(-1)

    def compute_overlap_bonus(self, overlap: Tensor, word_bonuses: Tensor) -> Tensor:
        """Return a topic's logit bonus: `word_bonuses` plus a learned quadratic in `overlap`.

        `overlap` is the fraction of the topic's words in the text, and `word_bonuses` is the sum of
        those words' bonuses.
        """
        linear, square = self.share_bonus.unbind()
        return word_bonuses + overlap * (linear + square * overlap)

    def mask_unclassified(self, topics: Tensor) -> Tensor:
        """Return the ids `topics`, with NO_TOPIC for those that this classifier does not score."""
        return torch.where(topics < self.topics.out_features, topics, NO_TOPIC)

    def compute_similarity(
        self, paper: Tensor, word_ids: Tensor, norms: Tensor | None = None
    ) -> Tensor:
        """Return the similarity [papers, phrases] of each phrase to its `paper` embedding.

        `word_ids` is [papers, phrases, words]. Passing the `norms` from `embed_phrases` is faster.
        """
        assert self.phrase_query is not None
        query = self.phrase_query(paper)[:, None]  # [papers, 1, topic_embedding]
        if norms is None:
            vectors, norms = self.embed_phrases(word_ids)
            return torch.flatten(query @ vectors.transpose(1, 2), 1) / norms
        word_scores = (query @ self.words(word_ids.flatten(1)).transpose(1, 2)).view_as(word_ids)
        return torch.sum(word_scores * (word_ids > PAD).float(), 2) / norms

    def embed_phrases(self, word_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the sums [..., topic_embedding] of the embeddings of `word_ids`, and their norms.

        `word_ids` is [..., words].
        """
        total: Tensor = ((word_ids > PAD).float().unsqueeze(-2) @ self.words(word_ids)).squeeze(-2)
        return total, ((total * total).sum(-1) + 1e-6).sqrt()

    def _scatter_by_word(self, word_ids: Tensor, bonuses: Tensor) -> Tensor:
        """Return `bonuses` [papers, words] scattered by `word_ids` into [papers, output words]."""
        columns = torch.where(word_ids < self.output_size, word_ids, PAD)
        shape = word_ids.shape[0], self.output_size
        by_word = torch.full(shape, MASKED_LOGIT, device=word_ids.device)
        return by_word.scatter(1, columns, mask_logits(bonuses.float(), columns > PAD))

    def _sum_by_topic(self, word_values: Tensor) -> Tensor:
        """Return the sums [2, papers, topics] of `word_values` over each topic's leading words.

        `word_values` is [2 * papers, output words].
        """
        by_word = word_values.T.contiguous()  # rows gather far faster than columns
        total = by_word.index_select(0, self.topic_words[:, 0])
        for column in range(1, MAX_MATCHED_WORDS):
            total = total + by_word.index_select(0, self.topic_words[:, column])
        return total.T.reshape(2, -1, self.topics.out_features)


def split_word_bonuses(word_bonuses: Tensor) -> tuple[Tensor, Tensor]:
    """Return a mask of the words that are in the text, and `word_bonuses` with 0 for the others.

    `word_bonuses` holds entries of `Topics.word_bonuses`.
    """
    is_in_text = (word_bonuses > MASKED_LOGIT / 2).float()
    return is_in_text, word_bonuses * is_in_text
