"""Plots of rewards and F1 by adversarial round."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from keyphrase.training.study.measures import Row
from keyphrase.training.study.plan import EPOCHS_PREFIX, MAIN, RATE_PREFIX, SEED_PREFIX

_REWARD_LABELS = {
    "real_reward": "Authors' phrases",
    "generated_reward_before": "Generated, after the generator's turn",
    "generated_reward": "Generated, after the discriminator's turn",
}
_GROUPS = {
    "Discriminator epochs": (EPOCHS_PREFIX,),
    "Learning rates and seeds": (RATE_PREFIX, SEED_PREFIX),
}
_METRIC_TITLES = {
    "present_F1@M": "Present F1@M",
    "absent_F1@M": "Absent F1@M",
    "repeated_share": "Repeated share",
}
_COLUMN_COUNT = 4


def plot_rewards(rows: Sequence[Row], path: Path) -> None:
    """Plot the rewards in `rows` to the image `path`, with a panel per run that has them."""
    runs = {
        n: r for n, r in _group_by_run(rows).items() if r[-1]["generated_reward_before"] is not None
    }
    row_count = max(1, math.ceil(len(runs) / _COLUMN_COUNT))
    figure = Figure((12, 0.5 + 2.4 * row_count), layout="constrained")
    for number, (run, rounds) in enumerate(runs.items(), start=1):
        axes = figure.add_subplot(row_count, _COLUMN_COUNT, number, title=run, ylim=(0, 1))
        for column, label in _REWARD_LABELS.items():
            _plot_column(axes, rounds, column, label)
        if number == 1:
            figure.legend(loc="outside upper center", ncols=len(_REWARD_LABELS))
    figure.supylabel("Mean reward of a phrase")
    figure.supxlabel("Round")
    figure.savefig(path, dpi=90)


def plot_f1(rows: Sequence[Row], path: Path) -> None:
    """Plot F1 and the repeated share in `rows` to the image `path`, with a line per run."""
    runs = _group_by_run(rows)
    groups = {
        "Systems": [
            run for run in runs if not run.startswith((EPOCHS_PREFIX, RATE_PREFIX, SEED_PREFIX))
        ]
    }
    for title, prefixes in _GROUPS.items():
        groups[title] = [run for run in runs if run == MAIN or run.startswith(prefixes)]
    figure = Figure((13, 9), layout="constrained")
    grid = figure.subplots(len(groups), len(_METRIC_TITLES), squeeze=False)
    for panels, (title, names) in zip(grid, groups.items(), strict=True):
        for axes, (metric, label) in zip(panels, _METRIC_TITLES.items(), strict=True):
            axes.set_title(label)
            for run in names:
                _plot_column(axes, runs[run], metric, run)
        if names:
            panels[-1].legend(title=title, loc="upper left", bbox_to_anchor=(1, 1))
    figure.supxlabel("Round")
    figure.savefig(path, dpi=90)


def _plot_column(axes: Axes, rounds: Sequence[Row], column: str, label: str) -> None:
    """Plot `column` of `rounds` against the round number on `axes`, as a line named `label`."""
    axes.plot([row["round"] for row in rounds], [row[column] for row in rounds], "o-", label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _group_by_run(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Return `rows` grouped by recipe name."""
    runs = defaultdict(list)
    for row in rows:
        runs[row["recipe"]].append(row)
    return runs
