"""Rewards, advantages and the policy-gradient loss, from the discriminator's scores."""

import numpy as np
import torch
from torch import Tensor

from keyphrase.model.arrays import Array, Floats, Hashes
from keyphrase.model.bundle.vocabulary import TAG
from keyphrase.training.config.recipe import AdversarialRecipe


def find_duplicates(hashes: Hashes) -> Array:
    """Return a mask [..., phrases] of the `hashes` that occur earlier in the same list."""
    earlier = np.tril(hashes[..., :, None] == hashes[..., None, :], k=-1)
    return np.asarray(earlier.any(axis=-1) & (hashes != 0))


def compute_side_rewards(
    scores: Floats, hashes: Hashes, in_text: Array, after_tag: Array, recipe: AdversarialRecipe
) -> Floats:
    """Return each list's rewards before and after the tag, [papers, lists, 2].

    The arrays are [papers, lists, phrases]. A phrase's reward is its score minus a cost, so it is
    positive only if the phrase is likely enough. A duplicate, or a phrase on the wrong side of the
    tag, gets only the cost. With `recipe.expected_labels`, the present side's reward is
    proportional to its list's expected F1.
    """
    gains = scores * ~find_duplicates(hashes) * (in_text != after_tag)
    costs = np.where(after_tag, recipe.absent_cost, recipe.present_cost)
    rewards = (gains - costs) * (hashes != 0)
    present_total, absent_total = (
        (rewards * ~after_tag).sum(axis=2),
        (rewards * after_tag).sum(axis=2),
    )
    if expected_labels := recipe.expected_labels:
        present_total = (
            present_total
            * 2
            * expected_labels
            / (expected_labels + ((hashes != 0) & ~after_tag).sum(axis=2))
        )
    return np.stack([present_total, recipe.absent_weight * absent_total], axis=2, dtype=np.float32)


def compute_advantages(rewards: Tensor) -> Tensor:
    """Return the advantages [papers, samples, 2] for `rewards` [papers, 1 + samples, 2].

    The baseline is self-critical: the mean over the greedy list and the paper's other samples.
    """
    baselines = (rewards.sum(1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    return (rewards - baselines)[:, 1:]


def expand_to_tokens(advantage: Tensor, sequences: Tensor) -> Tensor:
    """Return for each token of `sequences` [lists, steps] its side's `advantage` [lists, 2]."""
    is_tag = (sequences == TAG).long()
    side = is_tag.cumsum(1) - is_tag  # emitting the tag is the present side's last action
    return advantage.gather(1, side)


def compute_policy_loss(log_probabilities: Tensor, sequences: Tensor, advantage: Tensor) -> Tensor:
    """Return the REINFORCE loss, averaged over lists.

    `log_probabilities` and `sequences` are [lists, steps], and `advantage` is [lists, 2].
    """
    return -torch.sum(expand_to_tokens(advantage, sequences) * log_probabilities) / len(sequences)
