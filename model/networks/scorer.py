"""The base class of discriminators, which serves calibrated phrase scores and a list score."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from keyphrase.model.features.columns import IS_PRESENT
from keyphrase.model.networks.layers import NamedTensors, gather_rows, mask_logits

NO_CALIBRATION = (1.0, 0.0)


class DiscriminatorOutput(NamedTuple):
    """A discriminator's logits for one phrase list per paper."""

    phrase_logits: Tensor  # [papers, phrases] each phrase scored independently
    step_logits: Tensor  # [papers, 1 + phrases] for each prefix of the list
    counts: Tensor  # [papers] list lengths
    on_topic_logits: Tensor | None = None  # [papers, phrases] on-topic logits, if there are any

    @property
    def list_logits(self) -> Tensor:
        """The logits [papers] of the complete lists."""
        return self.step_logits.gather(1, self.counts[:, None]).reshape(-1)


class Scorer(nn.Module, ABC):
    """A discriminator that scores single phrases and phrase lists."""

    learns_best_first: bool  # whether training sorts lists by score, or keeps the decoded order
    calibration: Tensor  # [absent and present, slope and bias]

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("calibration", torch.tensor([NO_CALIBRATION] * 2))

    def encode_paper(self, encoded: NamedTensors) -> NamedTensors:
        """Return the paper representation for `encoded`, computed once for any number of lists."""
        return encoded

    @abstractmethod
    def compute_step_logits(self, start: Tensor, phrases: Tensor, counts: Tensor) -> Tensor:
        """Return logits [lists, 1 + phrases] for every prefix of each list, the empty one first.

        `start` is `list_start`, `phrases` [lists, phrases, width] are `phrase_states`, and `counts`
        [lists] are the lists' lengths.
        """

    def score_list(
        self, scored: NamedTensors, slots: Tensor, best_first: bool
    ) -> DiscriminatorOutput:
        """Return the logits of the lists that `slots` [papers, list length] selects from `scored`.

        A slot of -1 is padding. If `best_first`, each list is sorted by descending phrase logit.
        """
        is_valid, slots = (slots >= 0).float(), slots.clamp(min=0)
        if best_first:
            logits = mask_logits(scored["phrase_logits"].detach().gather(1, slots), is_valid > 0)
            slots = slots.gather(1, logits.sort(descending=True).indices)
        counts, states = is_valid.sum(1).long(), gather_rows(scored["phrase_states"], slots)
        steps = self.compute_step_logits(scored["list_start"], states, counts)
        return DiscriminatorOutput(scored["phrase_logits"], steps, counts, scored.get("fit_logits"))

    def calibrate_logits(self, logits: Tensor, phrases: NamedTensors) -> Tensor:
        """Return probabilities [papers, phrases] for the `logits` of `phrases`.

        Present and absent phrases are calibrated separately.
        """
        coefficients = self.calibration[phrases["phrase_features"][..., IS_PRESENT].long()]
        return torch.sigmoid(coefficients[..., 0] * logits + coefficients[..., 1])
