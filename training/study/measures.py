"""A study's metrics, with their bootstrap resamples."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from keyphrase.model.arrays import Array
from keyphrase.model.schema import Paper
from keyphrase.training.evaluation import bootstrap, protocol
from keyphrase.training.study.plan import BASELINE
from keyphrase.training.study.runs import DecodedLists, FinishedRun, StudyContext

ALL_SETS = "all"  # every test paper, as one set
ResampledMetrics = dict[str, Array]
Results = dict[str, dict[str, ResampledMetrics]]  # by run and set
Row = dict[str, Any]


def evaluate_test_sets(finished_runs: Sequence[FinishedRun], context: StudyContext) -> Results:
    """Return the metrics of `finished_runs` on every test set of `context`, and on their union."""
    comparisons = {}
    for finished_run in finished_runs:
        by_set = {
            name: _compare_lists(papers, finished_run.by_set[name])
            for name, papers in context.tests.items()
        }
        comparisons[finished_run.run.name] = by_set | {
            ALL_SETS: [
                comparison for set_comparisons in by_set.values() for comparison in set_comparisons
            ]
        }
    baseline = comparisons.get(BASELINE, {})
    return {
        run: {
            name: compute_metrics(set_comparisons, baseline.get(name))
            for name, set_comparisons in by_set.items()
        }
        for run, by_set in comparisons.items()
    }


def evaluate_rounds(finished_runs: Sequence[FinishedRun], context: StudyContext) -> list[Row]:
    """Return a row per adversarial round of `finished_runs`, with metrics and training rewards.

    The metrics are computed on the validation papers of `context`.
    """
    rows = []
    for finished_run in (r for r in finished_runs if r.run.recipe.rounds.count):
        for number, lists in enumerate(finished_run.by_round):
            metrics = compute_metrics(_compare_lists(context.valid, lists), None)
            row = {"recipe": finished_run.run.name, "round": number}
            row |= {name: round(float(metric[0]), 3) for name, metric in metrics.items()}
            for column, phase, logged in (
                ("real_reward", "discriminator", "real_phrase_score"),
                ("generated_reward", "discriminator", "generated_phrase_score"),
                ("generated_reward_before", "generator", "generated_phrase_score"),
            ):
                row[column] = _average_second_half(
                    finished_run.progress.log, f"{phase} {number}", logged
                )
            rows.append(row)
    return rows


def compute_metrics(
    comparisons: Sequence[protocol.Comparison], baseline: Sequence[protocol.Comparison] | None
) -> ResampledMetrics:
    """Return the resampled metrics of the per-paper `comparisons`.

    With `baseline`, also count the phrases per paper that it lacks, and the correct ones of those.
    """
    metrics: ResampledMetrics = {}
    for kind in protocol.KINDS:
        by_kind = [comparison.by_kind[kind] for comparison in comparisons]
        errors = [abs(len(lists.predicted) - len(lists.gold)) for lists in by_kind]
        metrics |= {
            f"{kind}_F1@5": bootstrap.resample_f1(protocol.CUTOFF, by_kind),
            f"{kind}_F1@M": bootstrap.resample_f1(None, by_kind),
            f"{kind}_count": bootstrap.resample_mean([len(lists.predicted) for lists in by_kind]),
            f"{kind}_count_error": bootstrap.resample_mean(errors),
        }
    metrics["alpha_nDCG@5"] = bootstrap.resample_mean(
        [
            protocol.compute_alpha_ndcg_at_5(comparison.predicted, comparison.gold)
            for comparison in comparisons
        ]
    )
    metrics["repeated_share"] = bootstrap.resample_mean(
        [comparison.repeated_share for comparison in comparisons]
    )
    if baseline:
        new_phrases = [
            set(a.predicted) - set(b.predicted) for a, b in zip(comparisons, baseline, strict=True)
        ]
        correct_counts = [
            len(phrases & set(comparison.gold))
            for phrases, comparison in zip(new_phrases, comparisons, strict=True)
        ]
        metrics["new_count"] = bootstrap.resample_mean([*map(len, new_phrases)])
        metrics["new_right_count"] = bootstrap.resample_mean(correct_counts)
    return metrics


def _compare_lists(papers: Sequence[Paper], lists: DecodedLists) -> list[protocol.Comparison]:
    """Return the protocol's comparison of each of `papers` with its predictions in `lists`."""
    tokenised = protocol.is_tokenised(papers)
    return [
        protocol.compare_predictions(*pair, tokenised) for pair in zip(papers, lists, strict=True)
    ]


def _average_second_half(log: list[dict[str, Any]], phase: str, name: str) -> float | None:
    """Return the mean of `name` in `log` over the second half of `phase`, or None if absent."""
    values = [entry[name] for entry in log if entry["phase"] == phase and name in entry]
    return round(fmean(values[len(values) // 2 :]), 3) if values else None
