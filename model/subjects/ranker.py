"""A multilayer perceptron that predicts the probability that an indexer assigns a candidate."""

from collections.abc import Mapping

import numpy as np

from keyphrase.model.arrays import Array, Floats

LAYER_COUNT = 3
_MIN_DEFAULT_SCORE = 0.08


def compute_activations(weights: Mapping[str, Array], features: Floats) -> list[Floats]:
    """Return the standardised `features`, the hidden layers, and the logits [candidates, 1]."""
    outputs = [(features - weights["means"]) * weights["scales"]]
    for layer in range(LAYER_COUNT):
        output = outputs[-1] @ weights[f"weights{layer}"]
        output += weights[f"biases{layer}"]
        outputs.append(output if layer == LAYER_COUNT - 1 else np.maximum(output, 0, out=output))
    return outputs


def predict_probabilities(weights: Mapping[str, Array], features: Floats) -> Floats:
    """Return the probabilities [candidates] that the ranker with `weights` gives `features`."""
    return sigmoid(compute_activations(weights, features)[-1][:, 0])


def sigmoid(logits: Floats) -> Floats:
    """Return the logistic function of `logits`, in a form that cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def choose_default_length(probabilities: Array) -> int:
    """Return the list length with the highest expected F1, for descending `probabilities`."""
    expected_f1 = probabilities.cumsum() / (
        np.arange(1, len(probabilities) + 1) + max(float(probabilities.sum()), 1)
    )
    max_length = int((probabilities >= _MIN_DEFAULT_SCORE).sum())
    return min(int(expected_f1.argmax()) + 1, max_length) if max_length else 0
