"""The three published rewards. The greedy list's reward is the baseline for a sampled list's."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from keyphrase.model.arrays import Array, Floats, Hashes
from keyphrase.model.bundle.vocabulary import FIRST_WORD
from keyphrase.model.networks.layers import compute_masked_mean, make_length_mask
from keyphrase.model.networks.scorer import DiscriminatorOutput
from keyphrase.training.systems.rewards import find_duplicates


def average_over_phrases(output: DiscriminatorOutput, values: Tensor) -> Tensor:
    """Return the mean [papers] of `values` [papers, 1 + phrases] over the phrases in `output`.

    An empty list gets the value in column 0.
    """
    by_phrase = compute_masked_mean(
        values[:, 1:, None], make_length_mask(output.counts, values.shape[1] - 1)
    )
    return by_phrase[:, 0].where(output.counts > 0, values[:, 0])


def compute_mean_scores(output: DiscriminatorOutput) -> Tensor:
    """Return the mean phrase score [papers] of each list in `output`."""
    return average_over_phrases(output, output.step_logits.sigmoid())


def compute_phrase_advantages(
    greedy: DiscriminatorOutput, sample: DiscriminatorOutput, sequences: Tensor
) -> Tensor:
    """Return GAN-MR's advantages [papers, steps] for the sampled `sequences`.

    A token gets its phrase's score in `sample`, minus the mean score in `greedy`. The tag and END
    count with the preceding phrase.
    """
    is_word = sequences >= FIRST_WORD
    starts_phrase = is_word & ~functional.pad(is_word[:, :-1], (1, 0))
    phrase_indices = starts_phrase.cumsum(1).clamp(min=1).minimum(sample.counts[:, None])
    return (
        sample.step_logits.gather(1, phrase_indices).sigmoid()
        - compute_mean_scores(greedy)[:, None]
    )


def compute_list_advantages(
    greedy: DiscriminatorOutput, sample: DiscriminatorOutput, sequences: Tensor
) -> Tensor:
    """Return GAN-SR's advantages [papers, steps]: the list score of `sample` minus `greedy`'s."""
    return (sample.list_logits.sigmoid() - greedy.list_logits.sigmoid())[:, None].expand_as(
        sequences
    )


def compute_adaptive_rewards(
    hashes: Hashes, after_tag: Array, gold: Hashes, is_present: Array
) -> Floats:
    """Return CatSeq-RL's rewards [papers, lists, 2], before and after the tag.

    The reward is recall while a side has fewer phrases than `gold`, and F1 otherwise. A duplicate
    is incorrect. `hashes` and `after_tag` are [papers, lists, phrases]; the others are [papers,
    labels].
    """
    rewards = []
    for side, label_mask in ((~after_tag, is_present), (after_tag, ~is_present)):
        generated, expected = hashes * side, (gold * label_mask)[:, None, None]
        is_correct = (
            (generated[..., None] == expected).any(axis=3)
            & (generated != 0)
            & ~find_duplicates(generated)
        )
        generated_count, label_count = (
            np.count_nonzero(generated, axis=2),
            np.count_nonzero(expected, axis=(2, 3)),
        )
        rewards.append(
            2
            * is_correct.sum(axis=2)
            / (np.maximum(generated_count, label_count) + label_count).clip(1)
        )
    return np.stack(rewards, axis=2, dtype=np.float32)
