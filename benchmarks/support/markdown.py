"""Markdown tables on standard output."""


def print_header(*headings: object) -> None:
    """Print the row of `headings` and the delimiter row that together start a table."""
    print_row(*headings)
    print("|---" * len(headings) + "|")


def print_row(*cells: object) -> None:
    """Print `cells` as one table row."""
    print(f"| {' | '.join(map(str, cells))} |")
