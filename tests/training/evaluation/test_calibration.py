from dataclasses import replace

import numpy as np
import pytest
import torch
from papers import generate_synthetic_papers

from keyphrase.model.bundle.manifest import read_manifest
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.engine import Engine
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.model.networks.scorer import NO_CALIBRATION
from keyphrase.model.schema import GPU_MEMORY, ScoreRequest
from keyphrase.model.workers.worker import EngineSettings
from keyphrase.training.evaluation.calibration import (
    compute_auc,
    compute_calibration_error,
    fit_platt_scaling,
)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def test_platt_scaling_corrects_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(-1, 2, 20_000)
    hits = random.random(len(logits)) < sigmoid(0.5 * logits - 1)
    slope, bias = fit_platt_scaling(sigmoid(logits), hits)
    assert (slope, bias) == pytest.approx((0.5, -1), abs=0.05)
    assert compute_calibration_error(sigmoid(logits), hits) > 0.1
    assert compute_calibration_error(sigmoid(slope * logits + bias), hits) < 0.02


@pytest.mark.parametrize("hits", [[], [True, True], [False, False], [True, False]])
def test_the_slope_is_positive_for_degenerate_or_anticorrelated_data(hits):
    scores = np.array([0.0, 1.0][: len(hits)] * 50)
    slope, bias = fit_platt_scaling(scores, np.array(hits * 50, dtype=bool))
    assert slope > 0
    assert np.isfinite(bias)


def test_anticorrelated_scores_are_mapped_to_the_base_rate():
    random = np.random.default_rng(0)
    logits = random.normal(2, 1, 5000)
    hits = random.random(len(logits)) < sigmoid(-1 - 0.2 * logits)
    slope, bias = fit_platt_scaling(sigmoid(logits), hits)
    assert sigmoid(slope * logits + bias) == pytest.approx(hits.mean(), abs=0.05)


def test_auc_counts_pairs_and_a_tie_as_a_half():
    assert (
        compute_auc(np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False])) == 3.5 / 4
    )


def test_errors_in_opposite_directions_do_not_cancel():
    scores, hits = np.repeat([0.2, 0.8], 10), np.repeat([True, False], 10)
    assert compute_calibration_error(scores, hits) == pytest.approx(0.8)


def test_a_bundle_calibrates_present_and_absent_scores(tiny_run, tiny_network, tiny_bundle):
    parameters = tiny_network.discriminator.calibration.clone().numpy()
    assert not np.array_equal(parameters[0], parameters[1])
    tiny_network.discriminator.calibration.copy_(torch.tensor(NO_CALIBRATION))
    paper, keyphrases = generate_synthetic_papers(1, seed=2)[0], ["marine biology", "results"]
    paper = replace(paper, title=f"{paper.title} results")
    unadjusted = Thresholds(fit_weight=0)
    raw, served = (
        replace(engine, thresholds=unadjusted).score(paper, ScoreRequest(keyphrases))
        for engine in (
            Engine(TorchRuntime(tiny_network), tiny_run.load_lexicon()),
            EngineSettings(
                tiny_bundle, read_manifest(tiny_bundle), "cpu", GPU_MEMORY
            ).open_engine(),
        )
    )
    for (slope, bias), before, after in zip(
        parameters, raw.keyphrases, served.keyphrases, strict=True
    ):
        bounds = np.clip(before.score + np.array([-1e-4, 1e-4]), 1e-9, 1 - 1e-9)  # of its rounding
        low, high = sigmoid(slope * np.log(bounds / (1 - bounds)) + bias)
        assert low - 1e-4 <= after.score <= high + 1e-4
