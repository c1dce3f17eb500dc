"""Generate keyphrase lists for a batch, greedily and by sampling."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from keyphrase.model.arrays import Array, Ints
from keyphrase.model.bundle.vocabulary import START
from keyphrase.model.features.batch import Phrases
from keyphrase.model.inference.sequences import (
    MAX_STEPS,
    are_after_tag,
    decode_sequences,
    split_phrases,
)
from keyphrase.model.networks.graphs import AnyGenerator
from keyphrase.model.networks.layers import NamedTensors, select_rows
from keyphrase.training.data.examples import Examples

_DISCRIMINATOR_ONLY_PREFIXES = ("memory", "span_", "topic_", "combination_")


@dataclass(frozen=True)
class Rollouts:
    """Several lists for each paper. The first is the greedy one."""

    sequences: Tensor  # [papers, lists, steps]
    phrases: Phrases  # [papers, lists * phrases]
    after_tag: Array  # [papers, lists, phrases]

    def get_list(self, index: int) -> Phrases:
        """Return the phrases of every paper's list at `index`."""
        width = self.after_tag.shape[2]
        columns = np.s_[:, index * width : (index + 1) * width]
        return Phrases(self.phrases.word_ids[columns], self.phrases.hashes[columns])


@torch.no_grad()
def generate_rollouts(
    generator: AnyGenerator, encoded: NamedTensors, examples: Examples, sample_count: int
) -> Rollouts:
    """Return one greedy list and `sample_count` sampled lists for each paper of `examples`.

    `encoded` is the output of the encoder of `generator` for those papers.
    """
    paper_count, list_count, device = (
        len(examples.rngs),
        sample_count + 1,
        encoded["source_tokens"].device,
    )
    draws = (
        torch.from_numpy(examples.sample_uniform(list_count, MAX_STEPS)).flatten(0, 1).to(device)
    )

    def decode_step(state: NamedTensors, open_rows: Ints, step: int) -> tuple[NamedTensors, Ints]:
        probabilities, token, changed = generator.next_tokens(state)
        if sample_count:
            rows = torch.as_tensor(open_rows, device=device)
            token = token.where(
                rows % list_count == 0, _sample_tokens(probabilities, draws[rows, step])
            )
        return changed | {"token": token}, token[:, None].cpu().numpy()

    start = {"token": torch.full((paper_count * list_count,), START, device=device)}
    sequences = decode_sequences(
        repeat_decoder_inputs(encoded, list_count) | start, decode_step, select_rows
    )
    candidates, batch = encoded["candidates"].cpu().numpy().repeat(list_count, 0), examples.batch
    phrase_tokens = split_phrases(sequences, candidates, batch.first_pointer)
    return Rollouts(
        torch.from_numpy(sequences).view(paper_count, list_count, -1).to(device),
        batch.resolve_phrases(phrase_tokens.reshape(paper_count, -1, phrase_tokens.shape[2])),
        are_after_tag(sequences, batch.first_pointer).reshape(paper_count, list_count, -1),
    )


def repeat_decoder_inputs(encoded: NamedTensors, list_count: int) -> NamedTensors:
    """Return the decoder's inputs in `encoded`, with each paper's row `list_count` times."""
    return {
        name: tensor.repeat_interleave(list_count, 0)
        for name, tensor in encoded.items()
        if not name.startswith(_DISCRIMINATOR_ONLY_PREFIXES)
    }


def _sample_tokens(probabilities: Tensor, draws: Tensor) -> Tensor:
    """Return a token for each row of `probabilities`, by inverse transform of uniform `draws`."""
    # This needs one random number per row; torch.multinomial draws one per token.
    cumulative = probabilities.float().cumsum(1)
    return torch.searchsorted(cumulative, (1 - draws[:, None]) * cumulative[:, -1:])[:, 0]
