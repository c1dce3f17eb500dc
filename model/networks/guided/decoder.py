"""CatSeq's decoder: a GRU with attention and a copy mechanism.

At each step a gate distributes the probability over the actions: copy a word from the text,
generate a word, emit a special token (SEPARATOR, TAG or END), or follow one of the heads'
candidates. With the span head enabled, only its candidates can be emitted before TAG, so present
phrases always occur in the text.

A shape [.., x] is [papers, x] for one step, and [papers, steps, x] for whole sequences.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.vocabulary import FIRST_WORD, PAD
from keyphrase.model.networks.constraints import SPECIAL_TOKENS, DecodingConstraints
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.layers import (
    MASKED_LOGIT,
    NamedTensors,
    run_gru_step,
    sum_word_probabilities,
)

FIXED_ACTION_COUNT = 2 + len(SPECIAL_TOKENS)  # copy, generate, and one for each special token
_ACTION_STATE_KEYS = ("hidden", "stage", "offers")


class ActionDistribution(NamedTuple):
    """The probabilities of the actions that can produce the next token."""

    tokens: Tensor  # [.., special tokens + candidates] the token that each action emits
    probabilities: Tensor  # [.., special tokens + candidates]
    copy_probability: Tensor  # [.., 1] distributed over the text by `attention`
    attention: Tensor  # [.., text tokens]
    generate_probability: Tensor  # [.., 1] distributed by the vocabulary softmax
    features: Tensor  # [.., decoder]


class Decoder(nn.Module):
    """A decoder whose candidates are `config.span_candidates` spans and `absent_slots` others."""

    def __init__(self, config: NetworkConfig, lexicon: Lexicon, absent_slots: int) -> None:
        super().__init__()
        self.output_size = lexicon.vocabulary.output_size
        self.span_slots = max(config.span_candidates, 1)
        self.slots = self.span_slots + absent_slots
        self.free_before_tag = config.span_candidates == 0
        self.constraints = DecodingConstraints(
            self.span_slots,
            self.slots,
            self.free_before_tag,
            lexicon.max_phrase_words,
            config.phrase_pointer,
        )
        self.gru = nn.GRU(config.embedding, config.decoder)
        self.attention_query = nn.Linear(config.decoder, config.attention + 1)
        self.combine = nn.Linear(config.decoder + config.attention, config.decoder)
        self.stages = nn.Embedding(self.constraints.stages, config.decoder)
        self.gate = nn.Linear(config.decoder, FIXED_ACTION_COUNT)
        self.candidate_query = nn.Linear(config.decoder, 1 + config.candidate_key)
        self.to_output = nn.Linear(config.decoder, config.output_embedding)
        self.output_words = nn.Linear(config.output_embedding, self.output_size)
        key_size = 1 + config.candidate_key
        self.pointed = (
            nn.Linear(key_size, config.embedding, bias=False) if config.phrase_pointer else None
        )
        nn.init.normal_(self.stages.weight, std=0.3)
        nn.init.zeros_(self.candidate_query.weight)  # start by trusting the candidate heads

    def forward(
        self, paper: NamedTensors, tokens: Tensor, word_ids: Tensor, embedded: Tensor
    ) -> ActionDistribution:
        """Return the action distribution after each of `tokens` [papers, steps] (teacher forcing).

        `word_ids` and `embedded` are the tokens' vocabulary ids and embeddings, and `paper` is the
        encoded batch.
        """
        inputs = self.build_inputs(paper, tokens, embedded).transpose(0, 1)
        states = self.gru(inputs, paper["hidden"][None])[0].transpose(0, 1)
        history = [paper]
        for token, word_id in zip(tokens.T, word_ids.T, strict=True):
            history.append(paper | self.constraints(history[-1], token, word_id))
        stage, offers = (
            torch.stack([state[key] for state in history[1:]], 1) for key in ("stage", "offers")
        )
        return self._predict_actions(paper, tokens, states, stage, offers)

    def step(
        self, paper: NamedTensors, word_id: Tensor, embedded: Tensor
    ) -> tuple[ActionDistribution, NamedTensors]:
        """Return the action distribution and the state updates after `paper["token"]` [papers].

        `word_id` and `embedded` are that token's vocabulary id and embedding.
        """
        tokens = paper["token"][:, None]
        inputs = self.build_inputs(paper, tokens, embedded[:, None]).flatten(1)
        hidden = run_gru_step(self.gru, inputs, paper["hidden"])
        updates = {"hidden": hidden, **self.constraints(paper, paper["token"], word_id)}
        actions = self._predict_actions(
            paper, tokens, *(updates[key][:, None] for key in _ACTION_STATE_KEYS)
        )
        return ActionDistribution(*(tensor.flatten(1) for tensor in actions)), updates

    def compute_distribution(self, actions: ActionDistribution, source_tokens: Tensor) -> Tensor:
        """Return one step's `actions` as token probabilities [papers, extended vocabulary].

        `source_tokens` [papers, text tokens] are the tokens that copying emits.
        """
        generated = actions.generate_probability * self._compute_vocabulary_softmax(
            actions.features
        )
        copied = torch.cat([actions.probabilities, actions.copy_probability * actions.attention], 1)
        return sum_word_probabilities(
            generated, copied, torch.cat([actions.tokens, source_tokens], 1)
        )

    def select_greedy_token(self, actions: ActionDistribution, source_tokens: Tensor) -> Tensor:
        """Return the greedy token [papers] for `actions`, with copies from `source_tokens`.

        It is the top special token or candidate, unless copying and generating together are more
        probable. Only then is it the argmax of `compute_distribution`, whose vocabulary softmax
        costs more than the rest of a step.
        """
        max_probability, action = actions.probabilities.max(1, keepdim=True)
        rows = (
            (actions.copy_probability + actions.generate_probability > max_probability)
            .view(-1)
            .nonzero()
            .view(-1)
        )
        undecided = ActionDistribution(*(tensor.index_select(0, rows) for tensor in actions))
        words = self.compute_distribution(undecided, source_tokens.index_select(0, rows)).argmax(1)
        return actions.tokens.gather(1, action).view(-1).scatter(0, rows, words)

    def score_targets(
        self, actions: ActionDistribution, source_tokens: Tensor, targets: Tensor
    ) -> Tensor:
        """Return the log-probabilities [papers, steps] of `targets` under `actions`.

        Copying emits `source_tokens`. The vocabulary softmax runs only at steps whose target can be
        generated.
        """
        followed = (actions.probabilities * (actions.tokens == targets[..., None])).sum(-1)
        is_copy = source_tokens[:, None] == targets[..., None]
        copied = (actions.copy_probability * actions.attention * is_copy).sum(-1)
        total, gate = followed + copied, actions.generate_probability[..., 0]
        needs_softmax = (gate > 0) & (targets >= FIRST_WORD) & (targets < self.output_size)
        generated = self._compute_vocabulary_softmax(actions.features[needs_softmax]).gather(
            1, targets[needs_softmax][:, None]
        )
        total = total.index_put(
            (needs_softmax,), total[needs_softmax] + gate[needs_softmax] * generated[:, 0]
        )
        return (total + 1e-12).log()

    def build_inputs(self, paper: NamedTensors, tokens: Tensor, embedded: Tensor) -> Tensor:
        """Return the GRU's inputs [papers, steps, embedding] for `tokens`.

        They are `embedded`, plus the projected key of the candidate in `paper` wherever a token is
        a pointer.
        """
        if self.pointed is None:
            return embedded
        is_selected = (paper["pointers"][:, None] == tokens[..., None]).float()
        return torch.add(
            embedded, self.pointed(is_selected @ paper["candidate_keys"].transpose(1, 2))
        )

    def attend(
        self, paper: NamedTensors, states: Tensor, biases: Tensor, follows_token: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the attention weights over the text of `paper`, and the output features.

        `states` and their stages' `biases` are [papers, steps, decoder]. `follows_token` is 1 at
        the text's tokens that come directly after the decoder's input token.
        """
        memory = paper["attention_memory"]  # [papers, text tokens, attention]
        weight, bias = self.attention_query.weight, self.attention_query.bias
        energies = functional.linear(states, weight[:-1], bias[:-1]) @ memory.transpose(1, 2)
        if follows_token is not None:
            energies = energies + functional.linear(states, weight[-1:], bias[-1:]) * follows_token
        attention = (energies + paper["source_bans"]).softmax(-1)
        context = torch.cat([states, attention @ memory], -1)
        return attention, torch.tanh(functional.linear(context, self.combine.weight) + biases)

    def compute_stage_biases(self) -> Tensor:
        """Return the bias [stages, decoder] that each stage adds to the output features."""
        return self.stages.weight + self.combine.bias

    def compute_action_logits(self, paper: NamedTensors, features: Tensor) -> Tensor:
        """Return action logits [papers, steps, FIXED_ACTION_COUNT + candidates] for `features`.

        The candidates' keys come from `paper`. The caller adds the result of `compute_priors`.
        """
        candidate_logits = self.candidate_query(features) @ paper["candidate_keys"]
        return torch.cat([functional.linear(features, self.gate.weight), candidate_logits], -1)

    def compute_priors(self, paper: NamedTensors, offers: Tensor) -> Tensor:
        """Return the prior action logits: the gate's biases and the candidate scores in `paper`.

        A candidate is masked where `offers` is PAD. The shape is that of `compute_action_logits`.
        """
        scores = torch.where(offers == PAD, MASKED_LOGIT, paper["candidate_scores"][:, None])
        biases = functional.pad(self.gate.bias, (0, self.slots))
        return functional.pad(scores, (FIXED_ACTION_COUNT, 0)) + biases

    def _predict_actions(
        self, paper: NamedTensors, tokens: Tensor, states: Tensor, stage: Tensor, offers: Tensor
    ) -> ActionDistribution:
        """Return the action distribution for the GRU's `states` after `tokens`.

        `stage` and `offers` are the state of the constraints at each step.
        """
        follows_token = (paper["previous_tokens"][:, None] == tokens[..., None]).float()
        attention, features = self.attend(
            paper, states, self.compute_stage_biases()[stage], follows_token
        )
        priors = self.compute_priors(paper, offers) + self.constraints.bans[stage]
        gate = (self.compute_action_logits(paper, features) + priors).softmax(-1)
        copy_probability, generate_probability, probabilities = torch.split(
            gate, [1, 1, len(SPECIAL_TOKENS) + self.slots], -1
        )
        action_tokens = torch.cat([self.constraints.marks[stage], offers], -1)
        return ActionDistribution(
            action_tokens,
            probabilities,
            copy_probability,
            attention,
            generate_probability,
            features,
        )

    def _compute_vocabulary_softmax(self, features: Tensor) -> Tensor:
        """Return the distribution over output words for `features`, with special tokens masked."""
        is_special = torch.arange(self.output_size, device=features.device) < FIRST_WORD
        bias = self.output_words.bias + MASKED_LOGIT * is_special.float()
        logits = functional.linear(self.to_output(features), self.output_words.weight, bias)
        return logits.softmax(-1)
