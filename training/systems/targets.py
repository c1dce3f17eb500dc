"""The decoder's target sequences: present labels, the tag, absent labels, and END."""

import torch
from torch import Tensor

from keyphrase.model.bundle.vocabulary import END, PAD, TAG
from keyphrase.model.inference.sequences import MAX_STEPS
from keyphrase.model.networks.guided.generator import Generator, append_separators
from keyphrase.model.networks.layers import NamedTensors


def build_plain_sequences(targets: NamedTensors) -> Tensor:
    """Return the sequences [papers, steps] of `targets`, with present labels in text order."""
    labels, present = _sort_labels(targets)
    return _concatenate_sequence([labels * present], [labels * ~present])


def build_guided_sequences(
    generator: Generator, encoded: NamedTensors, targets: NamedTensors
) -> Tensor:
    """Return the sequences [papers, steps] of `targets` for the guided `generator`.

    On each side of the tag, the labels among the candidates in `encoded` come first, in order of
    the heads' confidence, so that greedy decoding stops where the confidence is low.
    """
    labels, present = _sort_labels(targets)
    candidates = encoded["candidates"]
    is_match = (candidates[:, :, None] == labels[:, None]).all(3)  # [papers, candidates, labels]
    tokens = encoded["offers"][..., None] if generator.config.phrase_pointer else candidates
    proposed, remaining = tokens * is_match.any(2)[..., None], labels * ~is_match.any(1)[..., None]
    slots = generator.decoder.span_slots
    return _concatenate_sequence(
        [proposed[:, :slots], remaining * (present & generator.decoder.free_before_tag)],
        [proposed[:, slots:], remaining * ~present],
    )


def _sort_labels(targets: NamedTensors) -> tuple[Tensor, Tensor]:
    """Return labels [papers, labels, words + 1] in text order, and which are present [..., 1]."""
    order = targets["label_position"].argsort(dim=1, stable=True)
    labels = append_separators(targets["label_tokens"].take_along_dim(order[..., None], 1))
    return labels, targets["label_present"].gather(1, order)[..., None]


def _concatenate_sequence(before_tag: list[Tensor], after_tag: list[Tensor]) -> Tensor:
    """Return `before_tag`, the tag, `after_tag` and END, with padding moved to the right."""
    zeros = torch.zeros_like(after_tag[-1][:, :1, :1])
    parts = [*before_tag, zeros + TAG, *after_tag, zeros + END]
    tokens = torch.cat([part.flatten(1) for part in parts], 1)
    step_count = min(MAX_STEPS, int((tokens != PAD).sum(1).max()))
    return tokens.gather(1, (tokens == PAD).argsort(dim=1, stable=True)[:, :step_count])
