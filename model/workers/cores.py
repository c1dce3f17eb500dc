"""Count the cores that this process may use."""

import os


def count_usable_cores(threads: int | None) -> int:
    """Return the number of cores to use: all that are available, or at most `threads`.

    loky's count respects CPU affinity and container limits.
    """
    is_pinned = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == 1
    if is_pinned or (threads is not None and threads <= 1):
        return 1
    from loky import cpu_count  # slow to import

    available_count = int(cpu_count())
    return min(threads or available_count, available_count)
