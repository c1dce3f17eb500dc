"""The second stage for topics: a shortlist from three sources, ranked by a small network.

The sources are the topic model's top topics, votes, and combinations that are topics. The paper's
most probable present phrases vote for the labels of other papers with those phrases, which
retrieves topics that are too rare for a classifier to learn.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.bundle.vocabulary import PAD
from keyphrase.model.features.columns import SPAN_COLUMNS
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.heads.topic_model import (
    MAX_MATCHED_WORDS,
    TopicModel,
    Topics,
    split_word_bonuses,
)
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors, mask_logits, stack_columns

ID_OFFSET = 2**15  # so that 16 signed bits hold an id; PyTorch's unsigned types lack operators
MAX_STRENGTH, LABEL_COUNT_SCALE = 255, 16
RANKER_HIDDEN_SIZE = 32
# The input features of a topic, each with the offset and scale that standardise it.
_FEATURES = {
    "absent_log_probability": (-5, 2),
    "label_log_probability": (-6, 2),
    "is_classified": (0.5, 0.5),
    "log_votes": (-5, 2),
    "fraction_of_max_votes": (0.2, 0.25),
    "log_label_count": (4 * LABEL_COUNT_SCALE, 2 * LABEL_COUNT_SCALE),
    "words_in_text": (0.5, 0.7),
    "words": (2, 0.7),
    "word_bonus": (0, 1),
    "similarity": (4, 2),
    "log_combination_probability": (-8, 2),
}
_MIN_LOG_PROBABILITY, _UNCLASSIFIED_LOG_PROBABILITY = -14.0, -8.0


class Ranking(NamedTuple):
    """The topic ranker's output for a batch."""

    topics: Tensor  # [papers, shortlist] ids
    logits: Tensor  # [papers, shortlist]
    states: Tensor  # [papers, shortlist, HIDDEN]
    # For the discriminator, which also uses the votes for present phrases:
    voted_topics: Tensor  # [papers, votes] each vote's topic id
    votes: Tensor  # [papers, votes]


class TopicRanker(nn.Module):
    """Builds a shortlist of topics for each paper, and scores it."""

    topic_words: Tensor  # [topics, words]
    centres: Tensor  # [features]
    spreads: Tensor
    # These are corpus statistics, not learned parameters.
    associated: Tensor  # [phrases in the table, associations] topic ids, less ID_OFFSET
    strengths: Tensor  # 255 * sqrt(the fraction of the phrase's papers labelled with the topic)
    listings: Tensor  # [topics] log1p of the topic's count as an absent label, in fixed point

    def __init__(self, config: NetworkConfig, lexicon: Lexicon, topic_words: Tensor) -> None:
        super().__init__()
        shape, count = (len(lexicon.table.hashes), config.associations), len(topic_words)
        self.register_buffer("topic_words", topic_words.int())
        self.register_buffer("associated", torch.full(shape, -ID_OFFSET, dtype=torch.int16))
        self.register_buffer("strengths", torch.zeros(shape, dtype=torch.uint8))
        self.register_buffer("listings", torch.zeros(count, dtype=torch.uint8))
        centres, spreads = map(torch.tensor, zip(*_FEATURES.values(), strict=True))
        self.register_buffer("centres", centres, persistent=False)
        self.register_buffer("spreads", spreads, persistent=False)
        self.count = count
        self.voted = min(config.voted_topics, count, config.span_candidates * config.associations)
        # Twice `topic_candidates`, since those that occur in the text are masked.
        self.offered = min(
            2 * config.topic_candidates, (lexicon.classified_topics or count) + 1, count
        )
        self.size = self.offered + self.voted
        self.vote_weight = nn.Linear(1 + len(SPAN_COLUMNS), 1, bias=False)
        self.hidden = nn.Sequential(
            nn.Linear(len(_FEATURES), RANKER_HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(RANKER_HIDDEN_SIZE, RANKER_HIDDEN_SIZE),
            nn.ReLU(),
        )
        self.logit = nn.Linear(RANKER_HIDDEN_SIZE, 1)
        # Initially, probable and rare phrases weigh most, and the topic model's order is kept.
        initial_weights = [0.3] + [{"uses": -0.7}.get(name, 0) for name in SPAN_COLUMNS]
        self.vote_weight.weight.data = torch.tensor([initial_weights])
        nn.init.normal_(self.logit.weight, std=0.01)

    def forward(
        self,
        inputs: NamedTensors,
        model: TopicModel,
        topics: Topics,
        voters: tuple[Tensor, Tensor],
        combination_logits: Tensor,
    ) -> Ranking:
        """Return the scored shortlist for `inputs`, given the `topics` that `model` predicted.

        `voters` are the top spans' logits and indices, both [papers, spans]. `combination_logits`
        is the combination head's output.
        """
        combination_scores, combination_topics = (
            combination_logits.detach().sigmoid(),
            inputs["combination_topics"],
        )
        voted_topics, votes = self._compute_votes(inputs, *voters)
        in_text = inputs["span_topics"]  # NO_TOPIC is among them, so it is masked too
        # Summing and ranking over all topics is slow, so each referenced topic gets a slot: one
        # of its indices in `referenced`. Slot 0 represents all other topics.
        referenced = torch.cat(
            [0 * in_text[:, :1] + self.count, voted_topics, combination_topics, in_text], 1
        )
        slots, zeros = self._assign_slots(referenced), 0 * referenced.float()
        slot_votes = zeros.scatter_add(1, _gather_slots(slots, voted_topics), votes)
        slot_combinations = zeros.scatter_add(
            1, _gather_slots(slots, combination_topics), combination_scores.float()
        )
        totals = (slot_votes.detach() + slot_combinations).scatter_add(
            1, _gather_slots(slots, in_text), 0 * in_text.float() + MASKED_LOGIT
        )
        classifier_topics = topics.label_log_probabilities.topk(self.offered).indices
        strengths, top_slots = totals.topk(self.voted)
        voted = referenced.gather(1, top_slots)
        is_new = (voted[..., None] == classifier_topics[:, None]).float().sum(2) < (
            strengths > 0
        ).float()
        shortlist = torch.cat([classifier_topics, voted * is_new.long()], 1)
        shortlist_slots = _gather_slots(slots, shortlist)
        is_valid, shortlist_combinations = (
            totals.gather(1, shortlist_slots) > MASKED_LOGIT / 2,
            slot_combinations.gather(1, shortlist_slots),
        )
        shortlist_votes = slot_votes.gather(1, shortlist_slots) * is_valid.float()

        classified = model.mask_unclassified(shortlist)
        is_classified = classified > NO_TOPIC
        label_scores = topics.label_log_probabilities.gather(1, classified).clamp(
            min=_MIN_LOG_PROBABILITY
        )
        label_scores = torch.where(is_classified, label_scores, _UNCLASSIFIED_LOG_PROBABILITY)
        words = self.topic_words[:, :MAX_MATCHED_WORDS][
            shortlist
        ].long()  # [papers, shortlist, words]
        word_bonuses = topics.word_bonuses.gather(1, words.flatten(1)).view(
            -1, self.size, MAX_MATCHED_WORDS
        )
        match_counts, bonus = (values.sum(2) for values in split_word_bonuses(word_bonuses))
        word_counts = (words > PAD).float().sum(2).clamp(min=1)
        absent = mask_logits(
            label_scores + model.compute_overlap_bonus(match_counts / word_counts, bonus), is_valid
        )
        absent = absent.log_softmax(1).clamp(min=_MIN_LOG_PROBABILITY)
        features = stack_columns(
            [
                absent,
                label_scores,
                is_classified.float(),
                (shortlist_votes + 1e-4).log(),
                shortlist_votes / (shortlist_votes.amax(1, keepdim=True) + 1e-3),
                self.listings[shortlist].float(),
                match_counts,
                word_counts,
                bonus,
                self._compute_similarity(model, topics.paper, shortlist, words),
                (shortlist_combinations + 1e-4).log(),
            ]
        )
        states = self.hidden((features - self.centres) / self.spreads)
        logits = absent - 1 + 2 * self.logit(states).flatten(1)
        return Ranking(shortlist, mask_logits(logits, is_valid), states, voted_topics, votes)

    def _compute_similarity(
        self, model: TopicModel, paper: Tensor, topics: Tensor, words: Tensor
    ) -> Tensor:
        """Return the similarity to `paper` of `topics`, whose word ids are `words`."""
        if not torch.onnx.is_in_onnx_export():
            return model.compute_similarity(paper, words)
        # At export the norms are constant; converting through NumPy hides them from the tracer.
        _, norms = model.embed_phrases(self.topic_words[:, :MAX_MATCHED_WORDS])
        return model.compute_similarity(paper, words, torch.from_numpy(norms.numpy())[topics])

    def _assign_slots(self, referenced: Tensor) -> Tensor:
        """Return a table [papers, topics + 1] from each topic to one of its indices in
        `referenced`.

        Other topics map to 0.
        """
        indices = (
            torch.arange(referenced.shape[1], device=referenced.device).expand_as(referenced).int()
        )
        return indices.new_zeros(referenced.shape[0], self.count + 1).scatter(
            1, referenced, indices
        )

    def _compute_votes(
        self, inputs: NamedTensors, logits: Tensor, spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the topic ids and weights, both [papers, votes], of the votes of `spans`.

        `logits` are the spans' logits. A padding span has no weight.
        """
        rows, items = (inputs[name].gather(1, spans) for name in ("span_table_rows", "span_items"))
        logit_weight, feature_weights = torch.split(
            self.vote_weight.weight, [1, len(SPAN_COLUMNS)], 1
        )
        item_weights = (feature_weights @ inputs["span_features"]).view(-1)
        weights = (logit_weight * logits.detach() + item_weights[items])[..., None]
        strengths = self.strengths[rows].float() / MAX_STRENGTH
        votes = (weights.clamp(max=5).exp() * strengths * strengths).flatten(1).float()
        return self.associated[rows].flatten(1).long() + ID_OFFSET, votes


def _gather_slots(slots: Tensor, topics: Tensor) -> Tensor:
    """Return the slots of `topics` [papers, count] in the table `slots`."""
    return slots.gather(1, topics).long()
