"""The published adversarial losses: the discriminator's, and the generator's policy gradient."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from keyphrase.model.features.batch import Batch
from keyphrase.model.inference.sequences import split_phrases
from keyphrase.model.networks.layers import NamedTensors
from keyphrase.model.networks.published.network import PublishedNetwork
from keyphrase.training.config.published import Reward
from keyphrase.training.data.examples import Examples
from keyphrase.training.systems.published.rewards import (
    average_over_phrases,
    compute_adaptive_rewards,
    compute_list_advantages,
    compute_mean_scores,
    compute_phrase_advantages,
)
from keyphrase.training.systems.rewards import compute_advantages, expand_to_tokens
from keyphrase.training.systems.rollouts import Rollouts, generate_rollouts
from keyphrase.training.systems.targets import build_plain_sequences


def compute_discriminator_losses(network: PublishedNetwork, examples: Examples) -> NamedTensors:
    """Return the cross-entropy of classifying authors' lists against greedy ones, with metrics.

    Every step of a list has that list's label.
    """
    batch = examples.batch
    with torch.no_grad():
        encoded = network.generator.encode(network.to_tensors(batch.text_inputs))
    generated = generate_rollouts(network.generator, encoded, examples, sample_count=0).get_list(0)
    # In the order of the generator's targets, so that order alone does not identify a real list.
    targets = build_plain_sequences(network.to_tensors(examples.targets))
    candidates = encoded["candidates"].cpu().numpy()
    gold = batch.resolve_phrases(
        split_phrases(targets.cpu().numpy(), candidates, batch.first_pointer)
    )
    real, fake = network.score_lists(encoded, batch, gold, generated)
    loss = average_over_phrases(real, softplus(-real.step_logits))
    loss = loss + average_over_phrases(fake, softplus(fake.step_logits))
    is_correct = torch.cat([real.list_logits > 0, fake.list_logits <= 0])
    return {
        "loss": loss.mean(),
        "list_accuracy": is_correct.float().mean(),
        "real_phrase_score": compute_mean_scores(real).mean(),
        "generated_phrase_score": compute_mean_scores(fake).mean(),
    }


def compute_generator_losses(
    network: PublishedNetwork, reward: Reward, examples: Examples
) -> NamedTensors:
    """Return the policy-gradient loss for `reward`, with metrics. The whole generator trains.

    Each paper of `examples` has one sample, whose baseline is the greedy list.
    """
    encoded = network.generator.encode(network.to_tensors(examples.batch.text_inputs))
    rollouts = generate_rollouts(network.generator, encoded, examples, sample_count=1)
    with torch.no_grad():
        advantage, metrics = (
            _compute_label_advantages(network, examples, rollouts)
            if reward == "f1"
            else _compute_discriminator_advantages(
                network, encoded, reward, examples.batch, rollouts
            )
        )
    decoder_output = network.generator.run_teacher_forcing(encoded, rollouts.sequences[:, 1])
    return metrics | {"loss": -(advantage * decoder_output.log_probabilities).sum(1).mean()}


def _compute_discriminator_advantages(
    network: PublishedNetwork,
    encoded: NamedTensors,
    reward: Reward,
    batch: Batch,
    rollouts: Rollouts,
) -> tuple[Tensor, NamedTensors]:
    """Return the sample's advantages [papers, steps] from discriminator scores, and metrics."""
    greedy, sample = network.score_lists(encoded, batch, rollouts.get_list(0), rollouts.get_list(1))
    compute = compute_phrase_advantages if reward == "phrase" else compute_list_advantages
    metrics = {
        "generated_phrase_score": compute_mean_scores(greedy).mean(),
        "sampled_phrase_score": compute_mean_scores(sample).mean(),
    }
    return compute(greedy, sample, rollouts.sequences[:, 1]), metrics


def _compute_label_advantages(
    network: PublishedNetwork, examples: Examples, rollouts: Rollouts
) -> tuple[Tensor, NamedTensors]:
    """Return the sample's advantages [papers, steps] from the gold labels, and metrics."""
    hashes, gold = rollouts.phrases.hashes.reshape(rollouts.after_tag.shape), examples.labels.hashes
    side_rewards = torch.from_numpy(
        compute_adaptive_rewards(
            hashes, rollouts.after_tag, gold, examples.targets["label_present"]
        )
    ).to(network.device)
    metrics = {
        "present_reward": side_rewards[:, 0, 0].mean(),
        "absent_reward": side_rewards[:, 0, 1].mean(),
    }
    return expand_to_tokens(
        compute_advantages(side_rewards)[:, 0], rollouts.sequences[:, 1]
    ), metrics
