"""Evaluate a vocabulary's subjects against those that indexers assigned."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from keyphrase.model.schema import Options, Paper
from keyphrase.training.evaluation.calibration import compute_calibration_error
from keyphrase.training.evaluation.metrics import Generate, Metrics
from keyphrase.training.evaluation.subject_metrics import compute_subject_metrics


def evaluate_subjects(
    papers: Sequence[Paper],
    gold_lists: Sequence[Collection[str]],
    generate: Generate,
    options: Options,
) -> Metrics:
    """Return the subject metrics of `generate` on `papers`, whose gold ids are `gold_lists`.

    `options` names the vocabulary.
    """
    top_10, default = (
        [result.subjects or [] for result in generate(papers, list_options)]
        for list_options in (replace(options, top_k=10, scores=True), options)
    )
    ids = (
        [[subject.id for subject in subjects] for subjects in lists] for lists in (top_10, default)
    )
    metrics = compute_subject_metrics(gold_lists, *ids)
    scores = np.array([subject.score for subjects in top_10 for subject in subjects])
    hits = [
        subject.id in gold
        for gold, subjects in zip(gold_lists, top_10, strict=True)
        for subject in subjects
    ]
    metrics["calibration_error"] = round(compute_calibration_error(scores, np.array(hits)), 4)
    return {f"subjects_{name}": value for name, value in metrics.items()}
