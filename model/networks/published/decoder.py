"""The published decoder: a gate mixes a vocabulary softmax with the attention over the text."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.vocabulary import FIRST_WORD
from keyphrase.model.inference.sequences import MAX_STEPS
from keyphrase.model.networks.constraints import SPECIAL_TOKENS, DecodingConstraints
from keyphrase.model.networks.layers import (
    MASKED_LOGIT,
    NamedTensors,
    run_gru_step,
    sum_word_probabilities,
)
from keyphrase.model.networks.published.config import CatSeqConfig


class DecoderStep(NamedTuple):
    """The tensors that determine the distribution of the next token."""

    features: Tensor  # [papers, features] the input of the vocabulary softmax
    generate_probability: Tensor  # [papers, 1] the gate
    attention: Tensor  # [papers, text tokens]
    stage: Tensor  # [papers]


class AdditiveAttention(nn.Module):
    """Attention v · tanh(Wh + Us + b) of hidden size `size`, over states of width `width`."""

    def __init__(self, width: int, size: int, has_coverage: bool = False) -> None:
        super().__init__()
        self.keys = nn.Linear(width, size, bias=False)  # callers apply it once to each state
        self.query = nn.Linear(width, size)
        self.energy = nn.Linear(size, 1, bias=False)
        self.coverage = nn.Parameter(0.3 * torch.randn(size)) if has_coverage else None

    def forward(
        self, state: Tensor, keys: Tensor, values: Tensor, mask: Tensor, coverage: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the weights [papers, items] and context [papers, width] for the query `state`.

        `keys` are the projected `values`, and `mask` is added to the logits. `coverage` [papers,
        items] is the sum of the earlier steps' weights.
        """
        hidden = keys + self.query(state)[:, None]  # [papers, items, size]
        if self.coverage is not None and coverage is not None:
            hidden = hidden + coverage[..., None] * self.coverage
        weights = (self.energy(hidden.tanh()).flatten(1) + mask).softmax(-1)
        return weights, (weights[:, None] @ values).flatten(1)


class CopyDecoder(nn.Module):
    """A GRU decoder with a copy mechanism, and optional coverage, review and target encoder."""

    def __init__(self, config: CatSeqConfig, output_size: int) -> None:
        super().__init__()
        width, self.output_size = config.decoder, output_size
        self.constraints = DecodingConstraints(span_slots=0, slots=0, free_before_tag=True)
        self.target_encoder = (
            nn.GRU(config.embedding, config.target_encoder) if config.target_encoder else None
        )
        self.gru = nn.GRU(config.embedding + config.target_encoder, width)
        self.attention = AdditiveAttention(width, config.attention, config.coverage)
        self.review = AdditiveAttention(width, config.attention) if config.review else None
        self.gate = nn.Linear(2 * width + config.embedding, 1)
        self.to_output = nn.Linear((2 + config.review) * width, config.embedding)
        self.output_marks = nn.Linear(config.embedding, len(SPECIAL_TOKENS))
        self.output_words = nn.Linear(config.embedding, output_size - FIRST_WORD)

    def initialise_state(self, memory: Tensor, hidden: Tensor) -> NamedTensors:
        """Return the decoder's initial state.

        `memory` [papers, tokens, decoder] and `hidden` [papers, decoder] are the encoder's states
        and final states.
        """
        zeros = torch.zeros_like(hidden[:, :1])
        state = {
            "attention_memory": memory,
            "attention_keys": self.attention.keys(memory),
            "hidden": hidden,
            "stage": zeros[:, 0].long(),
        }
        if self.target_encoder is not None:
            state["target_state"] = zeros.repeat(1, self.target_encoder.hidden_size)
        if self.attention.coverage is not None:
            state["covered"] = torch.zeros_like(memory[..., 0])
        if self.review is not None:
            # The exported loop needs fixed shapes. The newest state comes last.
            state["past_states"] = torch.zeros_like(hidden)[:, None].repeat(1, MAX_STEPS, 1)
            state["past_keys"] = self.review.keys(0 * hidden)[:, None].repeat(1, MAX_STEPS, 1)
            state["past_bans"] = zeros.repeat(1, MAX_STEPS) + MASKED_LOGIT
        return state

    def forward(
        self, state: NamedTensors, token: Tensor, embedded: Tensor
    ) -> tuple[DecoderStep, NamedTensors]:
        """Return the step and the updates to `state` after `token` [papers].

        `embedded` is the token's embedding.
        """
        updates, inputs = {"stage": self.constraints.advance_stage(state["stage"], token)}, embedded
        if self.target_encoder is not None:
            updates["target_state"] = run_gru_step(
                self.target_encoder, embedded, state["target_state"]
            )
            inputs = torch.cat([embedded, updates["target_state"].detach()], -1)
        hidden = updates["hidden"] = run_gru_step(self.gru, inputs, state["hidden"])
        source = state["attention_keys"], state["attention_memory"], state["source_bans"]
        attention, context = self.attention(hidden, *source, state.get("covered"))
        features = [context, hidden]
        if self.attention.coverage is not None:
            updates["covered"] = state["covered"] + attention
        if self.review is not None:
            previous = state["hidden"]
            newest = {
                "past_keys": self.review.keys(previous),
                "past_states": previous,
                "past_bans": 0 * previous[:, 0],
            }
            past = {
                name: torch.cat([state[name][:, 1:], value[:, None]], 1)
                for name, value in newest.items()
            }
            features.append(self.review(hidden, *past.values(), None)[1])
            updates |= past
        word_mask, _ = self.constraints.get_logit_masks(updates["stage"])
        gate = torch.sigmoid(self.gate(torch.cat([context, hidden, embedded], -1)) - word_mask)
        return DecoderStep(torch.cat(features, -1), gate, attention, updates["stage"]), updates

    def compute_distribution(self, step: DecoderStep, source_tokens: Tensor) -> Tensor:
        """Return the token probabilities [papers, output_size + text tokens] of `step`.

        `source_tokens` are the tokens that copying emits.
        """
        generated = step.generate_probability * self.compute_vocabulary_logits(
            step.features, step.stage
        ).softmax(-1)
        return sum_word_probabilities(
            generated, (1 - step.generate_probability) * step.attention, source_tokens
        )

    def compute_vocabulary_logits(self, features: Tensor, stage: Tensor) -> Tensor:
        """Return the logits [rows, output_size] for `features`, constrained by `stage`.

        A phrase of the maximum length is always followed by SEPARATOR.
        """
        word_mask, special_masks = self.constraints.get_logit_masks(stage)
        output = self.to_output(features)
        special_logits = self.output_marks(output) + torch.where(
            special_masks < 0, special_masks, -word_mask
        )
        return torch.cat(
            [functional.pad(special_logits, (1, 0), value=MASKED_LOGIT), self.output_words(output)],
            1,
        )
