"""The candidate head for absent phrases that combine two spans of the text."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.features.columns import COMBINATION_COLUMNS
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.heads.span_head import pool_occurrences
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors, mask_logits


class CombinationHead(nn.Module):
    """Scores each combination from its words' states, its features and its spans' logits."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.size = size = config.combination_hidden
        self.memory = config.memory
        # A word has separate projections as a phrase's first, second and last word.
        self.roles = nn.Linear(config.memory + 2, 3 * size, bias=False)
        self.features = nn.Linear(len(COMBINATION_COLUMNS) + 2, size)
        self.hidden = nn.Linear(size, size)
        self.logit = nn.Linear(size, 1)
        nn.init.constant_(self.logit.bias, -7.5)  # about one in two thousand is a keyphrase

    def forward(self, inputs: NamedTensors, memory: Tensor, span_logits: Tensor) -> Tensor:
        """Return logits [papers, combinations], masked except at each phrase's first combination.

        `memory` holds the encoder's states for `inputs`, and `span_logits` the span head's output.
        """
        span_logits = span_logits.clamp(min=-12).gather(1, inputs["span_firsts"])
        state_weights, boundary_weights = torch.split(self.roles.weight.T, [self.memory, 2])
        boundaries = self._compute_boundary_features(inputs, span_logits).flatten(0, 1)
        roles = (
            (memory.flatten(0, 1) @ state_weights)
            .addmm(boundaries, boundary_weights)
            .view(-1, self.size)
        )
        part_logits = span_logits.reshape(-1)[inputs["combination_parts"]] / 3 + 2
        states = self.features(torch.cat([inputs["combination_features"], part_logits]).T)
        tokens = inputs["combination_tokens"]
        for rows in 3 * tokens + torch.arange(3, device=tokens.device)[:, None]:
            states = states + roles.index_select(0, rows)  # [items, size]
        item_logits = self.logit(self.hidden(states.relu()).relu()).reshape(-1)
        logits = item_logits[inputs["combination_items"]]
        is_valid = (inputs["combination_lengths"] > 0).float()
        return pool_occurrences(logits, is_valid, inputs["combination_firsts"])

    def _compute_boundary_features(self, inputs: NamedTensors, span_logits: Tensor) -> Tensor:
        """Return scaled probabilities [papers, tokens, 2] that a keyphrase starts or ends there."""
        starts, lengths = inputs["span_starts"], inputs["span_lengths"]
        probabilities = span_logits.sigmoid() * (lengths > 0).float()
        boundaries = starts, starts + (lengths - 1).clamp(min=0)
        zeros = 0 * inputs["word_is_new"]
        return (
            4
            * torch.stack(
                [zeros.scatter_add(1, indices, probabilities) for indices in boundaries], -1
            ).sqrt()
        )


def select_top_combinations(
    inputs: NamedTensors, logits: Tensor, count: int, width: int
) -> tuple[Tensor, Tensor]:
    """Return logits [papers, count] and tokens [papers, count, width] of the top combinations.

    The `count` highest `logits` are selected, excluding combinations that are topics in `inputs`.
    """
    logits = mask_logits(logits, inputs["combination_topics"] == NO_TOPIC)
    scores, indices = functional.pad(logits, (0, count), value=MASKED_LOGIT).topk(count)
    indices = indices * (scores > MASKED_LOGIT / 2).long()
    tokens = inputs["combination_tokens"][:, inputs["combination_items"].gather(1, indices)]
    words = inputs["copy_ids"].reshape(-1)[tokens.permute(1, 2, 0)]
    lengths = inputs["combination_lengths"].gather(1, indices)[..., None]
    words = words * (torch.arange(3, device=indices.device) < lengths).long()
    return scores, torch.cat([words, 0 * words[..., :1].expand(-1, -1, width - 3)], -1)
