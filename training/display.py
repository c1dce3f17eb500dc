"""Progress on standard error: a live bar on a terminal, an occasional update in a log file."""

import os
import sys
from collections.abc import Iterable

from tqdm import tqdm


def track_progress[Item](
    label: str, items: Iterable[Item], total: int | None = None, initial_count: int = 0
) -> Iterable[Item]:
    """Return `items` wrapped in a progress bar named `label`, from `initial_count` to `total`."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items,
        label,
        total,
        initial=initial_count,
        mininterval=interval,
        maxinterval=interval,
        disable=_is_silent(),
    )


def log_progress(message: str) -> None:
    """Write `message` to standard error without breaking a progress bar."""
    if not _is_silent():
        tqdm.write(message, file=sys.stderr)


def _is_silent() -> bool:
    """Return True in every torchrun process except the main one, which alone reports progress."""
    return os.environ.get("RANK", "0") != "0"
