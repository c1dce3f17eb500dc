"""Format a study's tables as Markdown, and write them into a page."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from keyphrase.model.atomic import write_atomically
from keyphrase.training.evaluation.bootstrap import compute_interval, format_with_margin
from keyphrase.training.study.claims import evaluate_claims
from keyphrase.training.study.measures import ALL_SETS, Results
from keyphrase.training.study.published import get_published_metrics

_NDCG = "alpha_nDCG@5"
_LIST_COLUMNS = {
    "repeated_share": "Repeated share",
    "present_count": "Present",
    "absent_count": "Absent",
    "present_count_error": "Present count error",
    "absent_count_error": "Absent count error",
    "new_count": "New",
    "new_right_count": "New and right",
}


def format_tables(results: Results) -> dict[str, str]:
    """Return the Markdown tables of `results`, by name."""
    return {
        "claims": _format_claims_table(results),
        "present": _format_metric_table("Present F1@5 / F1@M", "present", results),
        "absent": _format_metric_table("Absent F1@5 / F1@M", "absent", results),
        "ndcg": _format_metric_table("α-nDCG@5", _NDCG, results),
        "lists": _format_list_statistics(results),
    }


def write_page(tables: dict[str, str], page: Path) -> None:
    """Write `tables` into `page`, between their marker comments or else at the end.

    The rest of the page is preserved.
    """
    text = page.read_text("utf-8") if page.exists() else ""
    for name, table in tables.items():
        start_marker, end_marker = f"<!-- table: {name} -->", "<!-- end of table -->"
        block = f"{start_marker}\n\n{table}\n\n{end_marker}"
        if match := re.search(f"{start_marker}((?!<!-- table).)*?{end_marker}", text, re.DOTALL):
            text = text[: match.start()] + block + text[match.end() :]
        else:
            text += f"\n{block}\n"
    with write_atomically(page) as temporary_path:
        temporary_path.write_text(text, "utf-8")


def _format_metric_table(title: str, table_name: str, results: Results) -> str:
    """Return the table `table_name` of `results` by run and test set, with published values."""
    sets, rows = list(next(iter(results.values()))), []
    names, decimals = (
        ([table_name], 3)
        if table_name == _NDCG
        else ([f"{table_name}_F1@5", f"{table_name}_F1@M"], 1)
    )
    for run, by_set in results.items():
        cells = (
            " / ".join(format_with_margin(by_set[s][n], decimals) for n in names) for s in sets
        )
        rows.append([f"`{run}`", *cells])
        if any(published_cells := [get_published_metrics(table_name, run, name) for name in sets]):
            rows.append(["*published*", *(text and f"*{text}*" for text in published_cells)])
    return _format_table([title, *sets], rows)


def _format_list_statistics(results: Results) -> str:
    """Return the table of mean list lengths, repeats and new phrases for the runs in `results`."""
    columns = [name for name in _LIST_COLUMNS if name in next(iter(results.values()))[ALL_SETS]]
    rows = (
        [
            f"`{run}`",
            *(format_with_margin(by_set[ALL_SETS][name], _get_decimals(name)) for name in columns),
        ]
        for run, by_set in results.items()
    )
    return _format_table(["Mean for a paper", *(_LIST_COLUMNS[name] for name in columns)], rows)


def _format_claims_table(results: Results) -> str:
    """Return the table of the papers' claims, with the difference and verdict from `results`."""
    rows: list[list[str]] = []
    for claim_test in evaluate_claims(results):
        spec = f"+.{_get_decimals(claim_test.metric)}f"
        low, high = compute_interval(claim_test.difference)
        rows.append(
            [
                "" if any(row[0] == claim_test.claim for row in rows) else claim_test.claim,
                f"`{claim_test.higher}` − `{claim_test.lower}`",
                claim_test.metric.replace("_", " "),
                f"{claim_test.difference[0]:{spec}} ({low:{spec}}, {high:{spec}})",
                "" if claim_test.seed_range is None else f"{claim_test.seed_range:{spec[1:]}}",
                claim_test.verdict,
            ]
        )
    return _format_table(
        ["Claim", "Runs", "Measure", "Difference", "Seeds' range", "After the last round"], rows
    )


def _get_decimals(metric: str) -> int:
    """Return the number of decimal digits to print for `metric`."""
    return 3 if metric in ("repeated_share", "new_right_count") else 2


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table with `header` and `rows`."""
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
