"""Fit the ranker to labelled candidates, by backpropagation in NumPy, so that it needs no torch."""

from collections.abc import Mapping

import numpy as np

from keyphrase.model.arrays import Array, Floats, NamedArrays
from keyphrase.model.subjects.ranker import LAYER_COUNT, compute_activations, sigmoid

BATCH_SIZE, _WEIGHT_DECAY = 512, 0.05
_BETA_1, _BETA_2 = 0.9, 0.99  # Adam's decay rates


def fit_ranker(
    initial_weights: Mapping[str, Array],
    features: Floats,
    targets: Array,
    step_count: int,
    learning_rate: float,
) -> NamedArrays:
    """Return the ranker's weights after `step_count` Adam steps from `initial_weights`.

    `features` is [candidates, features] and `targets` is boolean [candidates]. `learning_rate` is
    the peak of a schedule with linear warm-up and decay.
    """
    weights = {name: np.array(array) for name, array in initial_weights.items()}
    random = np.random.default_rng(0)
    features = np.ascontiguousarray(features)  # or each `take` would copy them all
    optimisers = {name: _Adam(array) for name, array in weights.items()}
    for step in range(step_count):
        rows = random.integers(len(targets), size=BATCH_SIZE)
        *inputs, logits = compute_activations(weights, features.take(rows, axis=0))
        errors = (sigmoid(logits) - targets[rows, None]) / BATCH_SIZE
        scheduled_rate = learning_rate * min((step + 1) / 20, 1 - step / step_count)
        for layer in reversed(range(LAYER_COUNT)):
            gradients = {
                f"weights{layer}": inputs[layer].T @ errors,
                f"biases{layer}": errors.sum(0),
            }
            if layer:
                errors = (errors @ weights[f"weights{layer}"].T) * (inputs[layer] > 0)
            for name, gradient in gradients.items():
                optimisers[name].step(gradient, scheduled_rate)
            weights[f"weights{layer}"] *= 1 - scheduled_rate * _WEIGHT_DECAY
    return weights


class _Adam:
    """The Adam optimiser in NumPy. It updates one array, `parameters`, in place."""

    def __init__(self, parameters: Floats) -> None:
        self._parameters, self._step_count = parameters, 0
        self._first_moment, self._second_moment = (
            np.zeros_like(parameters),
            np.zeros_like(parameters),
        )

    def step(self, gradient: Floats, learning_rate: float) -> None:
        """Apply one bias-corrected update for `gradient` at `learning_rate`."""
        self._step_count += 1
        self._first_moment += (1 - _BETA_1) * (gradient - self._first_moment)
        self._second_moment += (1 - _BETA_2) * (gradient * gradient - self._second_moment)
        learning_rate *= (1 - _BETA_2**self._step_count) ** 0.5 / (1 - _BETA_1**self._step_count)
        self._parameters -= (
            learning_rate * self._first_moment / (np.sqrt(self._second_moment) + 1e-8)
        )
