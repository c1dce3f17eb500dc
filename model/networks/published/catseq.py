"""CatSeq (Yuan et al.) and its variants, as Chan et al. (ACL 2019) compare them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.arrays import Ints
from keyphrase.model.bundle.vocabulary import (
    END,
    FIRST_WORD,
    MAX_PHRASE_WORDS,
    PAD,
    SEPARATOR,
    START,
)
from keyphrase.model.inference.sequences import decode_sequences
from keyphrase.model.networks.bi_gru import BiGRU
from keyphrase.model.networks.guided.encoding.encoder import EMBEDDING_STD
from keyphrase.model.networks.layers import (
    MASKED_LOGIT,
    NamedTensors,
    make_length_mask,
    map_tokens_to_word_ids,
    select_rows,
)
from keyphrase.model.networks.published.config import CatSeqConfig
from keyphrase.model.networks.published.decoder import CopyDecoder, DecoderStep
from keyphrase.model.text.words import IN_TITLE


class TeacherForcingOutput(NamedTuple):
    """The decoder's output when it is fed the target sequences."""

    log_probabilities: Tensor  # [papers, steps], zero at padding
    states: Tensor  # [papers, steps, decoder] the state that predicts each token
    target_states: Tensor  # [papers, steps, target_encoder] the encoding of each prefix


class TitleGuide(nn.Module):
    """CatSeq-TG's layer, which merges each token's state with its attention over the title."""

    def __init__(self, config: CatSeqConfig) -> None:
        super().__init__()
        self.title_gru = BiGRU(config.embedding, config.encoder)
        self.match = nn.Linear(config.decoder, config.decoder, bias=False)
        self.merging_gru = BiGRU(2 * config.decoder, config.encoder)

    def forward(
        self, embedded: Tensor, memory: Tensor, lengths: Tensor, title_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the title-guided `memory` and the final states.

        `embedded` is [tokens, papers, embedding]. Of each paper's `lengths` tokens, the first
        `title_lengths` are its title.
        """
        title_lengths = title_lengths.clamp(min=1)  # with no title, the first word is used
        title, _ = self.title_gru(embedded[: title_lengths.max()], title_lengths)
        energies = memory @ self.match(title).transpose(1, 2)  # [papers, tokens, title tokens]
        mask = MASKED_LOGIT * (1 - make_length_mask(title_lengths, title.shape[1]))
        context = (energies + mask[:, None]).softmax(-1) @ title
        merged, final_states = self.merging_gru(
            torch.cat([memory, context], -1).transpose(0, 1), lengths
        )
        return (memory + merged) / 2, final_states


class CatSeq(nn.Module):
    """A bi-GRU encoder and a copy decoder, with the extensions that the config enables."""

    def __init__(self, config: CatSeqConfig, vocabulary_size: int, output_size: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary_size, config.embedding)
        self.encoder = BiGRU(config.embedding, config.encoder)
        self.title_guide = TitleGuide(config) if config.title_guided else None
        self.decoder = CopyDecoder(config, output_size)
        # The projection for CatSeq-D's contrastive loss, which matches a target to its paper.
        self.paper_match = (
            nn.Linear(config.decoder, config.target_encoder, bias=False)
            if config.target_encoder
            else None
        )
        nn.init.normal_(self.words.weight, std=EMBEDDING_STD)

    def encode(self, inputs: NamedTensors) -> NamedTensors:
        """Return the encoding of the batch `inputs`, and the decoder's initial state."""
        embedded, lengths = self.words(inputs["word_ids"].T), inputs["lengths"]
        memory, final_states = self.encoder(embedded, lengths)
        if self.title_guide is not None:
            title_lengths = (inputs["shapes"] >= IN_TITLE).long().sum(1)
            memory, final_states = self.title_guide(embedded, memory, lengths, title_lengths)
        return {
            "source_ids": inputs["word_ids"].clone(),
            "source_lengths": lengths.clone(),
            "source_tokens": inputs["copy_ids"].clone(),
            "source_bans": MASKED_LOGIT * (inputs["copy_ids"] == PAD).float(),
            # There are no candidate heads, so each paper has one padding candidate.
            "candidates": (0 * lengths)[:, None, None].repeat(1, 1, MAX_PHRASE_WORDS + 1),
            **self.decoder.initialise_state(memory, final_states),
        }

    def next_tokens(self, state: NamedTensors) -> tuple[Tensor, Tensor, NamedTensors]:
        """Return the probabilities, greedy token and state updates after `state["token"]`."""
        token = state["token"]
        embedded = self._embed_tokens(state["source_ids"], token[:, None]).flatten(1)
        step, updates = self.decoder(state, token, embedded)
        probabilities = self.decoder.compute_distribution(step, state["source_tokens"])
        return probabilities, select_greedy_token(probabilities, token), updates

    def greedy_step(self, state: NamedTensors) -> NamedTensors:
        """Return the entries of `state`, `token` included, that one greedy step changes."""
        _, token, updates = self.next_tokens(state)
        return updates | {"token": token}

    def run_teacher_forcing(
        self, encoded: NamedTensors, sequences: Tensor, dropout: float = 0
    ) -> TeacherForcingOutput:
        """Return the output of teacher forcing on `sequences` [papers, steps], given `encoded`.

        In training, `dropout` applies to the input of the vocabulary softmax.
        """
        flat_indices, step, states = self._decode_targets(encoded, sequences)
        targets, size = sequences.flatten()[flat_indices], self.decoder.output_size
        sources = encoded["source_tokens"][flat_indices // sequences.shape[1]]
        copied = (step.attention * (sources == targets[:, None])).sum(1)
        logits = self.decoder.compute_vocabulary_logits(
            functional.dropout(step.features, dropout, self.training), step.stage
        )
        cross_entropy = functional.cross_entropy(
            logits, targets.clamp(max=size - 1), reduction="none"
        )
        gate = step.generate_probability[:, 0]
        total = gate * (-cross_entropy).exp() * (targets < size) + (1 - gate) * copied

        def scatter_to_sequences(values: Tensor) -> Tensor:
            """Return per-token `values` as [papers, steps, ...], with zeros at padding."""
            zeros = values.new_zeros(sequences.numel(), *values.shape[1:])
            return torch.unflatten(zeros.index_copy(0, flat_indices, values), 0, sequences.shape)

        log_probabilities = scatter_to_sequences((total + 1e-12).log()) * (sequences != PAD)
        return TeacherForcingOutput(log_probabilities, *map(scatter_to_sequences, states))

    def _decode_targets(
        self, state: NamedTensors, sequences: Tensor
    ) -> tuple[Tensor, DecoderStep, tuple[Tensor, Tensor]]:
        """Run the decoder from `state` along `sequences`, skipping each row's padding.

        Return the tokens' indices in the flattened `sequences`, the decoder's step at each, and the
        states of the decoder and the target encoder there.
        """
        tokens = functional.pad(sequences[:, :-1], (1, 0), value=START)
        lengths = (sequences != PAD).cumsum(1).argmax(1).cpu().numpy() + 1
        embedded, step_outputs = self._embed_tokens(state["source_ids"], tokens).unbind(1), []

        def advance(
            state: NamedTensors, active_rows: Ints, position: int
        ) -> tuple[NamedTensors, Ints]:
            """Record the step at `position`; return the updates, and END for finished rows."""
            rows = torch.as_tensor(active_rows, device=sequences.device)
            step, updates = self.decoder(
                state, tokens[rows, position], embedded[position].index_select(0, rows)
            )
            target_state = updates.get("target_state", updates["hidden"][:, :0])
            step_outputs.append(
                (rows * sequences.shape[1] + position, *step, updates["hidden"], target_state)
            )
            return updates, END * (lengths[active_rows, None] <= position + 1)

        decode_sequences(state | {"token": tokens[:, 0]}, advance, select_rows)
        flat_indices, *steps, hidden, target_states = map(
            torch.cat, zip(*step_outputs, strict=True)
        )
        return flat_indices, DecoderStep(*steps), (hidden, target_states)

    def _embed_tokens(self, source_ids: Tensor, tokens: Tensor) -> Tensor:
        """Return the embeddings of `tokens`; copied ones are looked up in `source_ids`."""
        embedded: Tensor = self.words(
            map_tokens_to_word_ids(tokens, source_ids, self.decoder.output_size)
        )
        return embedded


def select_greedy_token(probabilities: Tensor, previous: Tensor) -> Tensor:
    """Return the greedy token [papers] for `probabilities`, given the `previous` token.

    In the published models a separator occurs only between phrases, so one token has the whole
    probability of continuing. Here it terminates every phrase, so after it the total probability of
    all words is compared with that of stopping.
    """
    special_probability, special_token = probabilities[:, :FIRST_WORD].max(1)
    word_probability, word = probabilities[:, FIRST_WORD:].max(1)
    word_probability = torch.where(previous == SEPARATOR, 1 - special_probability, word_probability)
    return torch.where(word_probability > special_probability, word + FIRST_WORD, special_token)
