"""Evaluate a network on validation papers, calibrate its scores, and select a checkpoint."""

from collections.abc import Mapping, Sequence

import torch

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.engine import Engine
from keyphrase.model.networks.graphs import AnyNetwork, TorchRuntime
from keyphrase.model.networks.scorer import NO_CALIBRATION
from keyphrase.model.schema import Paper
from keyphrase.model.workers.pool import Pool
from keyphrase.model.workers.worker import LocalWorker
from keyphrase.training.evaluation.calibration import fit_platt_scaling
from keyphrase.training.evaluation.metrics import (
    TOP_5,
    Metrics,
    collect_scores_and_hits,
    evaluate_model,
    predict_labelled_papers,
)

_SELECTION_METRICS = ("present_F1@M", "absent_F1@M")


def evaluate_network(
    network: AnyNetwork,
    lexicon: Lexicon,
    thresholds: Thresholds,
    papers: Sequence[Paper],
    language: str | None = None,
) -> Metrics:
    """Return the metrics of `network`, run with `lexicon` and `thresholds`, on labelled `papers`.

    `language` is that of the papers, or None to detect it.
    """
    with _open_pool(network, lexicon, thresholds) as pool:
        return evaluate_model(papers, pool.map, language)


def calibrate_scores(
    network: AnyNetwork, lexicon: Lexicon, thresholds: Thresholds, papers: Sequence[Paper]
) -> None:
    """Fit the score calibration of `network`, run with `lexicon` and `thresholds`, to `papers`.

    It is fitted to the top five phrases of each kind, where users set their thresholds.
    """
    calibration = network.discriminator.calibration
    calibration.copy_(torch.tensor(NO_CALIBRATION))
    with _open_pool(network, lexicon, thresholds) as pool:
        results = predict_labelled_papers(papers, pool.map, TOP_5)
    coefficients = [
        fit_platt_scaling(*collect_scores_and_hits(papers, results, kind))
        for kind in ("absent", "present")
    ]
    calibration.copy_(torch.tensor(coefficients).half())


def select_best_checkpoint(validations: Mapping[str, Metrics]) -> str:
    """Return the name in `validations` with the highest sum of present and absent F1@M.

    A checkpoint that is worse than the first in either metric is excluded. The earliest wins a tie.
    """
    first = next(iter(validations.values()))
    totals = {
        name: sum_f1(metrics)
        for name, metrics in validations.items()
        if all(metrics[key] >= first[key] for key in _SELECTION_METRICS)
    }
    return max(totals, key=totals.__getitem__)


def sum_f1(metrics: Metrics) -> float:
    """Return the sum of the present and absent F1@M in `metrics`."""
    return sum(metrics[key] for key in _SELECTION_METRICS)


def _open_pool(network: AnyNetwork, lexicon: Lexicon, thresholds: Thresholds) -> Pool:
    """Return a pool whose one worker runs the current weights of `network` in this process."""
    return Pool([LocalWorker(Engine(TorchRuntime(network), lexicon, thresholds=thresholds))])
