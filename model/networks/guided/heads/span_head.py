"""The candidate head for present phrases, which scores every eligible span of the text."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.vocabulary import MAX_PHRASE_WORDS, PAD
from keyphrase.model.features.columns import SPAN_COLUMNS, SPAN_NAME_COLUMNS
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors, mask_logits, stack_columns

_RERANK_COUNT = 24
_RERANK_FEATURE_COUNT = 7


class SpanHead(nn.Module):
    """Scores each span from its boundary states and features, then reranks the top spans."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        size = config.span_hidden
        self.reads = ["span_features", "span_name_features"][: 1 + config.name_features]
        self.first_word = nn.Linear(config.memory, size, bias=False)
        self.last_word = nn.Linear(config.memory, size, bias=False)
        self.paper = nn.Linear(config.memory, size, bias=False)
        self.features = nn.Linear(
            len(SPAN_COLUMNS + SPAN_NAME_COLUMNS * config.name_features), size
        )
        self.logit = nn.Linear(size, 1)
        self.compare = nn.Sequential(
            nn.Linear(2 * size + _RERANK_FEATURE_COUNT, size),
            nn.ReLU(),
            nn.Linear(size, size),
            nn.ReLU(),
        )
        self.correction = nn.Linear(size, 1)
        nn.init.constant_(self.logit.bias, -4.5)  # about one span in a hundred is a keyphrase
        nn.init.normal_(self.correction.weight, std=0.01)

    def forward(
        self, inputs: NamedTensors, memory: Tensor, summary: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the logits [papers, spans] and states [items, span_hidden] of the spans.

        `memory` and `summary` are the encoder's states for `inputs` and their mean. Logits are
        masked except at each phrase's first occurrence.
        """
        start_states = self.first_word(memory) + (self.paper(summary) + self.features.bias)[:, None]
        start_states, end_states = start_states.flatten(0, 1), self.last_word(memory).flatten(0, 1)
        states = start_states.index_select(0, inputs["span_edges"][1])
        states = states + end_states.index_select(0, inputs["span_edges"][2])
        features = torch.cat([inputs[name] for name in self.reads])
        states = states.addmm(features.T, self.features.weight.T).relu()
        logits = self.logit(states).reshape(-1)[inputs["span_items"]]
        is_valid = (inputs["span_lengths"] > 0).float()
        logits = pool_occurrences(logits, is_valid, inputs["span_firsts"])
        return self._rerank_spans(inputs, logits, states), states

    def _rerank_spans(self, inputs: NamedTensors, logits: Tensor, states: Tensor) -> Tensor:
        """Return `logits` with a learned correction to the top spans, based on their overlap.

        Authors seldom list two keyphrases that share words.
        """
        scores, indices, words = select_top_spans(
            inputs, logits.detach(), _RERANK_COUNT, MAX_PHRASE_WORDS
        )
        is_word = (words > PAD).float()  # [papers, top spans, words]
        # The word axis comes early, where reductions are fast. Padding matches nothing.
        words_by_position = words.transpose(1, 2).flatten(1).float()
        matches = (
            words_by_position[..., None]
            == (words_by_position - (words_by_position < 1).float())[:, None]
        )
        matches = (
            matches.float()
            .view(-1, MAX_PHRASE_WORDS, _RERANK_COUNT * MAX_PHRASE_WORDS * _RERANK_COUNT)
            .amax(1)
        )
        shared_counts = (
            matches.view(-1, _RERANK_COUNT, MAX_PHRASE_WORDS, _RERANK_COUNT).sum(2).transpose(1, 2)
        )
        off_diagonal = 1 - torch.eye(_RERANK_COUNT, device=words.device)
        # [papers, top spans, top spans] the fraction of the first span's words in the second
        overlap = shared_counts / is_word.sum(2, keepdim=True).clamp(min=1) * off_diagonal
        probabilities, scores = scores.sigmoid()[:, None], scores.clamp(min=-12) / 3
        overlaps = overlap, overlap.transpose(1, 2)
        features = [
            *(((matrix > 0.99).float() * probabilities).sum(2) for matrix in overlaps),
            *((matrix * probabilities).amax(2) for matrix in overlaps),
            probabilities.sum(2).expand(-1, _RERANK_COUNT) / 3,
            scores - scores[:, :1],
            scores / 2,
        ]
        top_states = gather_span_states(inputs, states, indices)
        compared = torch.cat(
            [top_states, (overlap * probabilities) @ top_states, 4 * stack_columns(features)], -1
        )
        corrections = self.correction(self.compare(compared)).squeeze(-1) * is_word[..., 0]
        return logits.scatter_add(1, indices, corrections)


def gather_span_states(inputs: NamedTensors, states: Tensor, indices: Tensor) -> Tensor:
    """Return the `states` [items, span_hidden] of the spans of `inputs` at `indices`.

    `indices` is [papers, count], and the result is [papers, count, span_hidden].
    """
    return functional.embedding(inputs["span_items"].gather(1, indices), states)


def pool_occurrences(logits: Tensor, is_valid: Tensor, first_indices: Tensor) -> Tensor:
    """Return `logits` [papers, items] pooled by log-sum-exp over each phrase's occurrences.

    The result is stored at `first_indices` and masked elsewhere. `is_valid` is 0 at padding.
    """
    odds = logits.clamp(-25, 25).exp() * is_valid
    pooled = (0 * odds.detach()).scatter_add(1, first_indices, odds)
    return mask_logits(pooled.clamp(min=1e-12).log(), pooled > 0)


def select_top_spans(
    inputs: NamedTensors, logits: Tensor, count: int, width: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the logits, indices and tokens of the `count` spans with the highest `logits`.

    The first two are [papers, count], and the tokens are [papers, count, `width`]. A paper of
    `inputs` with fewer spans is padded.
    """
    scores, indices = functional.pad(logits, (0, count), value=MASKED_LOGIT).topk(count)
    is_valid = scores > MASKED_LOGIT / 2
    indices = torch.where(is_valid, indices, 0)
    lengths = torch.where(is_valid, inputs["span_lengths"].gather(1, indices), 0)
    offsets = torch.arange(width, device=indices.device)
    is_in_span = offsets < lengths[..., None]
    positions = torch.where(
        is_in_span, inputs["span_starts"].gather(1, indices)[..., None] + offsets, 0
    )
    words = inputs["copy_ids"].gather(1, positions.flatten(1)).view(-1, count, width) * is_in_span
    return scores, indices, words
