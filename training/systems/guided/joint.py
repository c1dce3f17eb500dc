"""The loss that trains the span head and the topic model together, optionally from a teacher."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import find_bundle, read_manifest
from keyphrase.model.errors import BundleError, KeyphraseError
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.generator import Generator
from keyphrase.model.networks.guided.heads.topic_model import Topics
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors
from keyphrase.model.networks.weights import read_weights
from keyphrase.training.data.examples import Examples
from keyphrase.training.systems.guided.likelihood import (
    SIMILARITY_WEIGHT,
    compute_candidate_loss,
    compute_topic_losses,
)

_TOPIC_WEIGHT = 0.4  # relative to the span loss
_SOFT_LABEL_COUNT = 1.5  # each topic distribution of the teacher weighs as this many labels


class HeadOutputs(NamedTuple):
    span_logits: Tensor  # [papers, spans]
    topics: Topics
    absent: Tensor  # [papers, topics] log-probabilities of being an absent label


@dataclass(frozen=True)
class Teacher:
    """A trained bundle, loaded at first use: a finished student needs no teacher."""

    bundle: str
    weight: float
    student_lexicon: Lexicon

    @torch.no_grad()
    def predict_heads(self, inputs: NamedTensors) -> HeadOutputs:
        """Return the outputs of the teacher's heads for the student's `inputs`."""
        return _run_heads(self._generator.to(inputs["word_ids"].device), inputs)

    def load_lexicon(self) -> Lexicon:
        """Return the teacher's lexicon. Raise unless it has the student's words and topics."""
        lexicon, student = Lexicon.load(find_bundle(self.bundle)), self.student_lexicon
        if (lexicon.vocabulary.stems, lexicon.topics) != (student.vocabulary.stems, student.topics):
            raise KeyphraseError(
                f"spans.teacher: {self.bundle} has another vocabulary or other topics; expected a "
                "model trained on the same papers, with the same words, output_words and topics"
            )
        return lexicon

    @cached_property
    def _generator(self) -> Generator:
        network = GuidedNetwork(read_teacher_config(self.bundle), self.load_lexicon())
        network.load_state_dict(read_weights(find_bundle(self.bundle)))
        return network.generator.eval()


def read_teacher_config(bundle: str) -> NetworkConfig:
    """Return the network settings of `bundle`. Raise unless it is a model with both heads."""
    try:
        settings = read_manifest(find_bundle(bundle)).recipe.get("network", {})
    except BundleError as error:
        raise KeyphraseError(t"spans.teacher: {error}") from error
    if not (settings.get("span_candidates") and settings.get("topic_candidates")):
        raise KeyphraseError(f"spans.teacher: {bundle} lacks a span head or a topic model")
    return NetworkConfig(**settings)


def compute_joint_losses(
    network: GuidedNetwork, teacher: Teacher | None, examples: Examples
) -> NamedTensors:
    """Return the losses of both heads of `network` on `examples`.

    With a `teacher`, "loss" mixes its probabilities into the targets. The other values are always
    measured on the authors' labels.
    """
    inputs, topic_model = (
        network.to_tensors(examples.batch.text_inputs),
        network.generator.topic_model,
    )
    assert topic_model
    outputs = _run_heads(network.generator, inputs)
    span_labels = network.to_tensors(examples.targets)["span_is_label"]
    losses = compute_topic_losses(network, topic_model, examples, outputs.topics, outputs.absent)
    losses["span_loss"] = compute_candidate_loss(outputs.span_logits, span_labels)
    loss = losses["span_loss"] + _TOPIC_WEIGHT * losses["loss"]
    if teacher:
        soft = teacher.predict_heads(inputs)
        topic_loss = SIMILARITY_WEIGHT * losses.get("similarity_loss", 0) + _SOFT_LABEL_COUNT * (
            _compute_cross_entropy(outputs.absent, soft.absent)
            + _compute_cross_entropy(
                outputs.topics.label_log_probabilities, soft.topics.label_log_probabilities
            )
        )
        span_loss = compute_candidate_loss(outputs.span_logits, soft.span_logits.sigmoid())
        loss = loss.lerp(span_loss + _TOPIC_WEIGHT * topic_loss, teacher.weight)
    return losses | {"loss": loss}


def _run_heads(generator: Generator, inputs: NamedTensors) -> HeadOutputs:
    """Return the outputs of both heads of `generator` for `inputs`."""
    assert generator.span_head and generator.topic_model
    memory, summary, _ = generator.encoder(inputs)
    span_logits, _ = generator.span_head(inputs, memory, summary)
    topics = generator.topic_model(inputs, summary)
    return HeadOutputs(
        span_logits, topics, generator.topic_model.score_absent_topics(inputs, topics)
    )


def _compute_cross_entropy(student: Tensor, teacher: Tensor) -> Tensor:
    """Return the mean cross-entropy of log-probabilities [papers, topics], on shared topics."""
    topic_count = min(student.shape[1], teacher.shape[1])
    student, teacher = student[:, :topic_count], teacher[:, :topic_count]
    return -(teacher.exp() * student * (student > MASKED_LOGIT / 2)).sum(1).mean()
