"""The hierarchical-attention discriminator of Swaminathan et al. (EMNLP 2020).

A bi-GRU reads each phrase, the phrase attends over the paper, and a top GRU reads the paper's mean
state and then the phrases. The paper's states and the heads' logits come from the generator.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.features.columns import IS_PRESENT, PHRASE_COLUMNS
from keyphrase.model.networks.bi_gru import BiGRU
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.generator import MIN_SCORE
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors, stack_columns
from keyphrase.model.networks.scorer import Scorer

_HEAD_LOGIT_COUNT = 7
_SIMILARITY_COUNT = 4
_RANKER_FEATURE_COUNT = 4
_OFF_TOPIC_LOG_ODDS = 2.2  # a prior of 9 to 1 for off-topic, whereas training is balanced


class Discriminator(Scorer):
    """Scores phrases and lists from the generator's encoding and its heads' logits."""

    learns_best_first = True

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        size, feature_count = (
            config.discriminator,
            _HEAD_LOGIT_COUNT + _SIMILARITY_COUNT + len(PHRASE_COLUMNS),
        )
        feature_count += _RANKER_FEATURE_COUNT * bool(config.voted_topics)
        self.phrase_gru = BiGRU(config.embedding, size // 2)
        self.attention_memory = nn.Linear(config.memory, config.attention, bias=False)
        self.attention_query = nn.Linear(size // 2 * 2, config.attention, bias=False)
        self.merge = nn.Linear(
            config.attention + size // 2 * 2 + config.span_hidden + feature_count, size
        )
        self.dropout = nn.Dropout(config.dropout)
        self.paper = nn.Linear(config.memory, size)
        self.top_gru = nn.GRU(size, size, batch_first=True)
        self.phrase_logit = nn.Linear(size, 1)
        self.list_logit = nn.Linear(size, 1)
        self.fit_logit = nn.Linear(size + 1, 1) if config.voted_topics else None
        # The weights of the heads' logits, to whose sum the network adds a learned correction.
        self.trust = nn.Parameter(torch.tensor([1.0, 1.0, 0.0, -9.0, 0.0, 1.0, 0.0]))

    def forward(self, paper: NamedTensors, phrases: NamedTensors) -> NamedTensors:
        """Return `phrase_logits` [papers, phrases], `phrase_states` and `list_start` for `phrases`.

        `paper` is the generator's encoding. With a topic ranker there are also `phrase_fits`, the
        probability that a phrase is on the paper's topic, and its uncalibrated `fit_logits`.
        """
        embedded = phrases["embedded"]  # [words, papers, phrases, embedding]
        paper_count, phrase_count = embedded.shape[1], embedded.shape[2]
        by_row = embedded.reshape(embedded.shape[0], -1, self.phrase_gru.onward.input_size)
        keys = self.phrase_gru(by_row, phrases["sizes"].view(-1).long())[1].view(
            paper_count, phrase_count, -1
        )
        # The projection is applied to the few phrases, and not to the many tokens.
        projection, memory = self.attention_memory.weight, paper["memory"]
        energies = self.attention_query(keys) @ projection @ memory.transpose(1, 2)
        attention = (energies + MASKED_LOGIT * (1 - paper["token_mask"][:, None])).softmax(-1)
        present = phrases["phrase_features"][..., IS_PRESENT, None]
        span_features = (
            functional.embedding(phrases["phrase_span_items"], paper["span_states"]) * present
        )
        head_logits, ranker_features = _gather_head_logits(
            paper, phrases, self.fit_logit is not None
        )
        learned_features = self.dropout(
            torch.cat([self.attention_memory(attention @ memory), keys, span_features], -1)
        )
        similarities = _compute_similarities(paper, phrases, embedded)
        features = [
            learned_features,
            head_logits / 4,
            similarities,
            phrases["phrase_features"],
            *ranker_features,
        ]
        merged = self.merge(torch.cat(features, -1)).relu()  # [papers, phrases, size]

        start = self.top_gru(torch.tanh(self.paper(paper["summary"]))[:, None])[1].transpose(0, 1)
        # Each phrase is scored as a list of one, so that its score depends on no other phrase.
        starts = start.expand(-1, phrase_count, -1).flatten(0, 1)[None].contiguous()
        singleton_states = self.top_gru(merged.flatten(0, 1)[:, None], starts)[0].view(
            paper_count, phrase_count, -1
        )
        logits = self.phrase_logit(singleton_states).flatten(1) + (head_logits * self.trust).sum(-1)
        scored = {"phrase_logits": logits, "phrase_states": merged, "list_start": start}
        if self.fit_logit is None:
            return scored
        similarity = phrases["similarity"]
        corrections = self.fit_logit(
            torch.cat([singleton_states, similarity[..., None]], -1)
        ).flatten(1)
        on_topic_logits = corrections + similarity / 2
        return scored | {
            "fit_logits": on_topic_logits,
            "phrase_fits": (on_topic_logits - _OFF_TOPIC_LOG_ODDS).sigmoid(),
        }

    def compute_step_logits(self, start: Tensor, phrases: Tensor, counts: Tensor) -> Tensor:
        """Return the logits of every prefix of the lists `phrases`, read from the state `start`."""
        states = torch.cat([start, self.top_gru(phrases, start.transpose(0, 1))[0]], 1)
        return torch.flatten(self.list_logit(states), 1)


def _gather_head_logits(
    paper: NamedTensors, phrases: NamedTensors, has_ranker: bool
) -> tuple[Tensor, list[Tensor]]:
    """Return the heads' logits for `phrases` [papers, phrases, _HEAD_LOGIT_COUNT], from `paper`.

    The second result is empty or, if `has_ranker`, has _RANKER_FEATURE_COUNT features in all.
    """
    topics, present = phrases["classified_topics"], phrases["phrase_features"][..., IS_PRESENT]
    span = paper["span_logits"].gather(1, phrases["phrase_spans"])
    label_logits = paper["topic_any"].gather(1, topics)
    absent = label_logits - 1 if has_ranker else paper["topic_absent"].gather(1, topics)
    combination = paper["combination_logits"].gather(1, phrases["phrase_combinations"])
    is_topic, is_combination = (topics > NO_TOPIC).float(), (combination > MASKED_LOGIT / 2).float()
    label_logits, ranker_features = label_logits.clamp(min=MIN_SCORE) * is_topic, []
    if has_ranker:
        topic_ids, shortlist = (
            phrases["phrase_topics"][..., None],
            paper["topic_shortlist"][:, None],
        )
        has_topic_id = (topic_ids > NO_TOPIC).float()
        matches = (topic_ids == shortlist).float() * (has_topic_id * (1 - present[..., None]))
        is_ranked = matches.sum(2)
        ranked = (matches * paper["topic_shortlist_logits"][:, None]).sum(2)
        absent, is_topic = ranked + absent * (1 - is_ranked), is_topic.maximum(is_ranked)
        vote_matches = (
            topic_ids.float() == paper["topic_voted"][:, None]
        ).float()  # [papers, phrases, votes]
        votes = (1 + 500 * (vote_matches @ paper["topic_votes"][..., None]) * has_topic_id).log()
        ranker_features = [
            torch.stack([is_ranked, phrases["similarity"] / 3], -1),
            votes,
            has_topic_id,
        ]
    combination, is_absent = combination.clamp(min=MIN_SCORE), 1 - present
    columns = [
        span.clamp(min=MIN_SCORE) * present,
        absent.clamp(min=MIN_SCORE) * is_topic * is_absent,
        label_logits,
        (1 - is_topic) * (1 - is_combination) * is_absent,
        is_topic,
        combination * is_combination * (1 - is_topic),
        (combination + 9) * is_combination * is_topic,
    ]
    return stack_columns(columns), ranker_features


def _compute_similarities(paper: NamedTensors, phrases: NamedTensors, embedded: Tensor) -> Tensor:
    """Return features [papers, phrases, _SIMILARITY_COUNT] that compare `phrases` with `paper`.

    Three are cosines between `embedded` and the centroid of the paper's present candidates: the
    whole phrase's, and the maximum and minimum over its words. The fourth is the text's log length.
    """
    is_word = phrases["is_word"]
    centroid = (paper["gist"] / _compute_norms(paper["gist"])[:, None])[
        ..., None
    ]  # [papers, embedding, 1]
    projections = (embedded @ centroid).squeeze(-1)  # [words, papers, phrases]
    phrase_cosines = (projections * is_word).sum(0) / _compute_norms(
        (embedded * is_word[..., None]).sum(0)
    )
    word_cosines, padding_offsets = projections / _compute_norms(embedded), 2 - 2 * is_word
    max_cosines, min_cosines = (
        (word_cosines - padding_offsets).amax(0),
        (word_cosines + padding_offsets).amin(0),
    )
    length = paper["token_mask"].sum(1, keepdim=True).clamp(max=400).log() - 5
    return stack_columns(
        [4 * phrase_cosines, 2 * max_cosines, 2 * min_cosines, length + 0 * phrase_cosines]
    )


def _compute_norms(vectors: Tensor) -> Tensor:
    """Return the L2 norms of `vectors`. ONNX Runtime's norm operator is several times slower."""
    return (vectors * vectors).sum(-1).clamp(min=1e-24).sqrt()
