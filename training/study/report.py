"""Write a finished study's metrics, tables and plots."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from keyphrase.model.atomic import write_atomically
from keyphrase.training.evaluation.bootstrap import compute_interval
from keyphrase.training.study.measures import Results, Row, evaluate_rounds, evaluate_test_sets
from keyphrase.training.study.plots import plot_f1, plot_rewards
from keyphrase.training.study.runs import FinishedRun, StudyContext
from keyphrase.training.study.tables import format_tables, write_page


def write_report(
    finished_runs: Sequence[FinishedRun], context: StudyContext, output_directory: Path, page: Path
) -> None:
    """Evaluate `finished_runs` on the data in `context`, and write the report.

    CSV files and plots go to `output_directory`, and the tables into the Markdown file `page`.
    """
    results, rounds = (
        evaluate_test_sets(finished_runs, context),
        evaluate_rounds(finished_runs, context),
    )
    _write_csv(
        list(_generate_result_rows(finished_runs, results, context)),
        output_directory / "results.csv",
    )
    write_page(format_tables(results), page)
    if rounds:
        _write_csv(rounds, output_directory / "rounds.csv")
        plot_rewards(rounds, output_directory / "rewards.png")
        plot_f1(rounds, output_directory / "f1.png")


def _generate_result_rows(
    finished_runs: Sequence[FinishedRun], results: Results, context: StudyContext
) -> Iterator[Row]:
    """Yield the row of results.csv for every run in `finished_runs` and test set in `context`."""
    for finished_run in finished_runs:
        recipe = finished_run.run.recipe
        for set_name, papers in context.tests.items():
            metrics = results[recipe.name][set_name]
            row: Row = {"recipe": recipe.name, "set": set_name, "documents": len(papers)}
            row |= {
                metric_name: round(float(metric[0]), 3) for metric_name, metric in metrics.items()
            }
            for metric_name in (metric_name for metric_name in metrics if "F1" in metric_name):
                low, high = compute_interval(metrics[metric_name])
                row |= {f"{metric_name}_low": round(low, 3), f"{metric_name}_high": round(high, 3)}
            yield row | {
                "rounds": recipe.rounds.count,
                "discriminator_epochs": recipe.judging.epochs,
                "learning_rate": recipe.rounds.learning_rate if recipe.rounds.count else None,
                "training_seconds": round(sum(finished_run.progress.seconds.values())),
            }


def _write_csv(rows: Sequence[Row], path: Path) -> None:
    """Write `rows` to `path` atomically, with the first row's keys as the header."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
