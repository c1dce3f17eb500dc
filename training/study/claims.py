"""Test the papers' claims, as differences between two runs on all test papers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Array
from keyphrase.training.evaluation import bootstrap
from keyphrase.training.study.measures import ALL_SETS, Results
from keyphrase.training.study.plan import BASELINE, EPOCHS_PREFIX, MAIN, RATE_PREFIX, SEED_PREFIX

_F1_METRICS = ("present_F1@M", "absent_F1@M")


class ClaimTest(NamedTuple):
    """The resampled difference in one metric between the two runs that a claim compares."""

    claim: str
    higher: str  # the run for which the claim predicts the higher value
    lower: str
    metric: str
    difference: Array
    seed_range: float | None  # of the metric, among runs of gan-mr that differ only in seed

    @property
    def verdict(self) -> str:
        """The outcome. A difference counts only beyond its 95% interval and `seed_range`."""
        low, high = bootstrap.compute_interval(self.difference)
        if low <= 0 <= high or abs(self.difference[0]) <= (self.seed_range or 0):
            return "cannot tell"
        return "seen" if low > 0 else "opposite"


def evaluate_claims(results: Results) -> Iterator[ClaimTest]:
    """Yield a test for every claim and metric for which `results` has both runs."""
    seed_runs = [run for run in results if run == MAIN or run.startswith(SEED_PREFIX)]
    for claim, higher, lower, metrics in _list_claims(list(results)):
        if higher in results and lower in results:
            for metric in metrics:
                values = [results[run][ALL_SETS][metric][0] for run in seed_runs]
                seed_range = float(np.ptp(values)) if len(seed_runs) > 1 else None
                difference = results[higher][ALL_SETS][metric] - results[lower][ALL_SETS][metric]
                yield ClaimTest(claim, higher, lower, metric, difference, seed_range)


def _list_claims(runs: list[str]) -> Iterator[tuple[str, str, str, tuple[str, ...]]]:
    """Yield every claim's text, higher run, lower run and metrics; `runs` supplies variants."""
    yield "GAN beats CatSeq on absent phrases", MAIN, BASELINE, ("absent_F1@5", "absent_F1@M")
    yield "MR beats SR", MAIN, "gan-sr", _F1_METRICS
    yield "The document helps", MAIN, "gan-no-document", _F1_METRICS
    yield "Attention helps", MAIN, "gan-no-attention", _F1_METRICS
    for run in runs:
        if run.startswith(EPOCHS_PREFIX):
            yield "A stronger discriminator helps", MAIN, run, _F1_METRICS
    for run in runs:
        if run.startswith(RATE_PREFIX):
            yield "High learning rates collapse", BASELINE, run, _F1_METRICS[:1]
    yield "GAN removes repeats", BASELINE, MAIN, ("repeated_share",)
    yield "GAN finds no new phrases", BASELINE, MAIN, ("new_count", "new_right_count")
