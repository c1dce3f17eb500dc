"""The published pre-training loss, with CatSeq-D's two diversity terms."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.vocabulary import SEPARATOR
from keyphrase.model.networks.layers import NamedTensors
from keyphrase.model.networks.published.network import PublishedNetwork
from keyphrase.training.config.published import PretrainingRecipe
from keyphrase.training.data.examples import Examples
from keyphrase.training.distributed import BatchShard
from keyphrase.training.systems.targets import build_plain_sequences

_NEGATIVE_COUNT = 32


def compute_likelihood_losses(
    network: PublishedNetwork, recipe: PretrainingRecipe, examples: Examples
) -> NamedTensors:
    """Return the negative log-likelihood on `examples`, with the terms that `recipe` enables."""
    generator = network.generator
    encoded = generator.encode(network.to_tensors(examples.batch.text_inputs))
    sequences = build_plain_sequences(network.to_tensors(examples.targets))
    decoder_output = generator.run_teacher_forcing(encoded, sequences, recipe.dropout)
    losses = {"decoder_loss": -decoder_output.log_probabilities.sum(1).mean()}
    total, is_separator = losses["decoder_loss"], sequences == SEPARATOR
    if recipe.orthogonality_weight:
        losses["orthogonality_loss"] = compute_orthogonality_loss(
            decoder_output.states, is_separator
        )
        total = total + recipe.orthogonality_weight * losses["orthogonality_loss"]
    if generator.paper_match is not None:
        losses["target_encoder_loss"] = compute_target_encoder_loss(
            generator.paper_match,
            decoder_output.target_states[:, 1:],
            is_separator[:, :-1],
            encoded["hidden"],
            examples.shard,
        )
        total = total + recipe.target_encoder_weight * losses["target_encoder_loss"]
    return losses | {"loss": total}


def compute_orthogonality_loss(states: Tensor, is_separator: Tensor) -> Tensor:
    """Return the mean ‖HᵀH − I‖, where H is the `states` [papers, steps, width] at separators."""
    separator_states = states * is_separator[..., None]
    residuals = separator_states @ separator_states.transpose(1, 2) - torch.diag_embed(
        is_separator.float()
    )
    return torch.mean(torch.linalg.matrix_norm(residuals))


def compute_target_encoder_loss(
    projection: nn.Linear, states: Tensor, mask: Tensor, summaries: Tensor, shard: BatchShard
) -> Tensor:
    """Return the contrastive loss of matching `states` to their paper's row of `summaries`.

    `states` is [papers, steps, width], and only those in `mask` count. The negatives are the next
    papers in the global batch, whichever process has them.
    """
    all_summaries = projection(shard.gather(summaries.detach()))
    offsets = torch.arange(min(1 + _NEGATIVE_COUNT, shard.total))
    choices = all_summaries[(torch.from_numpy(shard.indices)[:, None] + offsets) % shard.total]
    log_probabilities = functional.log_softmax(states @ choices.transpose(1, 2), -1)[..., 0]
    return -(log_probabilities * mask).sum(1).mean()
