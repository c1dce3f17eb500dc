"""The two losses of an adversarial round. The encoder and the heads stay frozen in both."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import logsigmoid

from keyphrase.model.bundle.vocabulary import PAD
from keyphrase.model.features.batch import Batch, Phrases
from keyphrase.model.features.columns import IS_PRESENT, is_single_word
from keyphrase.model.inference.sequences import strip_separators
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.model.networks.layers import NamedTensors
from keyphrase.training.config.recipe import AdversarialRecipe
from keyphrase.training.data.examples import Examples
from keyphrase.training.systems.guided.likelihood import compute_decoder_loss
from keyphrase.training.systems.rewards import (
    compute_advantages,
    compute_policy_loss,
    compute_side_rewards,
    find_duplicates,
)
from keyphrase.training.systems.rollouts import generate_rollouts, repeat_decoder_inputs

_LIST_WEIGHT = 0.2
_MATCHING_WEIGHT = 0.05
_FIT_WEIGHT = 0.3
_MAX_WORD_PAIRS = 8


def compute_discriminator_losses(network: GuidedNetwork, examples: Examples) -> NamedTensors:
    """Return the discriminator's losses and metrics on `examples`.

    A phrase is real if it is a label, and a list is real if it is the authors'. Phrase scores are
    trained on the generator's candidates, so they are probabilities for its output.
    """
    batch, labels = examples.batch, examples.labels
    encoded = _encode_batch(network, batch)
    rollouts = generate_rollouts(network.generator, encoded, examples, sample_count=1)
    tokens = strip_separators(encoded["candidates"].cpu().numpy())
    word_pairs = _sample_word_pairs(examples)
    proposed = _concatenate_lists(batch.resolve_phrases(tokens), rollouts.phrases, word_pairs)

    # The generator rarely proposes a rare label, so labels are also scored against another paper.
    partners = np.minimum(np.arange(len(tokens)) ^ 1, len(tokens) - 1)  # pairs share a process
    swapped = Phrases(labels.word_ids[partners], labels.hashes[partners])
    fake_lists = rollouts.get_list(0), rollouts.get_list(1), word_pairs
    proposed_output, gold_output, *fakes, swapped_output = network.score_lists(
        encoded, batch, proposed, labels, *fake_lists, swapped
    )
    is_label = (proposed.hashes[:, :, None] == labels.hashes[:, None]).any(axis=2)
    mask = (proposed.hashes != 0) & ~find_duplicates(proposed.hashes)
    targets = network.to_tensors({"is_label": is_label, "mask": mask, "real": labels.hashes != 0})
    phrase_loss = cross_entropy(
        proposed_output.phrase_logits,
        targets["is_label"].float(),
        targets["mask"].float(),
        reduction="sum",
    ) / len(is_label)
    real_phrases, real = gold_output.phrase_logits, gold_output.list_logits
    fake = torch.cat([output.list_logits for output in fakes])
    list_loss = cross_entropy(real, torch.ones_like(real)) + cross_entropy(fake, 0 * fake.detach())
    margins = real_phrases - swapped_output.phrase_logits[torch.from_numpy(partners)]
    matching_loss = -(logsigmoid(margins) * targets["real"]).sum() / len(is_label)
    total = phrase_loss + _LIST_WEIGHT * list_loss + _MATCHING_WEIGHT * matching_loss
    if gold_output.on_topic_logits is not None and swapped_output.on_topic_logits is not None:
        # An absent label is on topic for its paper, and off topic for one that lacks that label.
        is_absent = (labels.hashes != 0) & ~examples.targets["label_present"]
        is_shared = (swapped.hashes[:, :, None] == labels.hashes[:, None]).any(axis=2)
        fit_masks = network.to_tensors(
            {"positive": is_absent, "negative": is_absent[partners] & ~is_shared}
        )
        on_topic = logsigmoid(gold_output.on_topic_logits) * fit_masks["positive"]
        off_topic = logsigmoid(-swapped_output.on_topic_logits) * fit_masks["negative"]
        total = total - _FIT_WEIGHT * (on_topic + off_topic).sum() / len(is_label)
    return {
        "loss": total,
        "phrase_loss": phrase_loss,
        "matching_loss": matching_loss,
        "list_accuracy": ((real > 0).float().mean() + (fake[: len(real)] < 0).float().mean()) / 2,
        "real_phrase_score": _compute_masked_mean(real_phrases.sigmoid(), targets["real"]),
    }


def compute_generator_losses(
    network: GuidedNetwork,
    recipe: AdversarialRecipe,
    examples: Examples,
    single_word_weight: float = 1,
) -> NamedTensors:
    """Return the decoder's policy-gradient and likelihood loss on `examples`, with metrics.

    The score of a one-word phrase is multiplied by `single_word_weight`.
    """
    batch, generator = examples.batch, network.generator
    encoded = _encode_batch(network, batch)
    rollouts = generate_rollouts(generator, encoded, examples, recipe.samples)
    inputs, shape = batch.build_phrase_inputs(rollouts.phrases), rollouts.after_tag.shape
    with torch.no_grad():
        scored = network.score_phrases(encoded, network.to_tensors(inputs))
        slots = torch.from_numpy(rollouts.phrases.slots).to(network.device).view(shape).unbind(1)
        lists = [
            network.discriminator.score_list(scored, list_slots, best_first=True)
            for list_slots in slots
        ]
        list_scores = torch.stack([output.list_logits for output in lists], 1).float().sigmoid()
    scores = scored["phrase_logits"].float().sigmoid().cpu().numpy().reshape(shape)
    scores[is_single_word(inputs["phrase_features"]).reshape(shape)] *= single_word_weight
    hashes = rollouts.phrases.hashes.reshape(shape)
    in_text = inputs["phrase_features"][..., IS_PRESENT].reshape(shape) > 0
    rewards = compute_side_rewards(scores, hashes, in_text, rollouts.after_tag, recipe)
    greedy = {"scores": scores, "is_phrase": hashes != 0, "repeats": find_duplicates(hashes)}
    tensors = network.to_tensors(
        {"rewards": rewards} | {name: values[:, 0] for name, values in greedy.items()}
    )

    rewards_with_list = tensors["rewards"] + recipe.list_weight * list_scores[..., None]
    samples = rollouts.sequences[:, 1:].flatten(0, 1)
    log_probabilities = generator.compute_log_probabilities(
        repeat_decoder_inputs(encoded, recipe.samples), samples
    )
    policy = compute_policy_loss(
        log_probabilities, samples, compute_advantages(rewards_with_list).flatten(0, 1)
    )
    likelihood = compute_decoder_loss(generator, encoded, network.to_tensors(examples.targets))
    return {
        "loss": policy + recipe.likelihood_weight * likelihood,
        "present_reward": tensors["rewards"][:, 0, 0].mean(),
        "absent_reward": tensors["rewards"][:, 0, 1].mean(),
        "generated_list_score": list_scores[:, 0].mean(),
        "generated_phrase_score": _compute_masked_mean(tensors["scores"], tensors["is_phrase"]),
        "repeated_share": _compute_masked_mean(tensors["repeats"], tensors["is_phrase"]),
    }


@torch.no_grad()
def _encode_batch(network: GuidedNetwork, batch: Batch) -> NamedTensors:
    """Return the generator's encoding of `batch`, without gradients."""
    return network.generator.encode(network.to_tensors(batch.inputs))


def _sample_word_pairs(examples: Examples) -> Phrases:
    """Return negative lists of random adjacent word pairs from the texts of `examples`.

    Without them, any unusual list would be classified as real. Half of the lists have only pairs
    that could be phrases, so that stop words are not the only signal.
    """
    batch, inputs = examples.batch, examples.batch.inputs
    copy_ids, papers = inputs["copy_ids"], np.arange(len(batch.word_ids))[:, None]
    is_pair = (copy_ids != PAD) & (np.pad(copy_ids, ((0, 0), (0, 1)))[:, 1:] != PAD)
    rows, spans = np.nonzero(inputs["span_lengths"] == 2)
    is_span = np.zeros_like(is_pair)
    is_span[rows, inputs["span_starts"][rows, spans]] = True
    allowed = np.where(examples.sample_uniform(1) < 0.5, is_span, is_pair)
    sizes = 2 + (examples.sample_uniform(1) * (_MAX_WORD_PAIRS - 1)).astype(int)
    starts = np.argsort(-examples.sample_uniform(allowed.shape[1]) * allowed, axis=1)[
        :, :_MAX_WORD_PAIRS
    ]
    is_kept = allowed[papers, starts] & (np.arange(starts.shape[1]) < sizes)
    tokens = np.zeros((*starts.shape, batch.lexicon.max_phrase_words), dtype=np.int64)
    for word in range(2):
        tokens[..., word] = copy_ids[papers, (starts + word) * is_kept] * is_kept
    return batch.resolve_phrases(tokens)


def _concatenate_lists(*lists: Phrases) -> Phrases:
    """Return each paper's phrases from all `lists`, in order."""
    return Phrases(
        np.concatenate([phrases.word_ids for phrases in lists], axis=1),
        np.concatenate([phrases.hashes for phrases in lists], axis=1),
    )


def _compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of `values` where `mask` is set, or 0 if it is empty."""
    return (values * mask).sum() / mask.sum().clamp(min=1)
