"""Make `os.fork` wait until no thread is inside the engine.

A child has only the thread that forked. A lock that another thread held, such as that of ONNX
Runtime's allocator, would stay locked in it forever.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _ForkGuard:
    """A readers-writer lock: calling it gives a context in which `os.fork` cannot start."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Create the lock's state, discarding any that was inherited from the parent process."""
        self._condition, self._active_count, self._pending_fork_count = threading.Condition(), 0, 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(lambda: not self._pending_fork_count)
            self._active_count += 1
        try:
            yield
        finally:
            with self._condition:
                self._active_count -= 1
                self._condition.notify_all()

    def begin_fork(self) -> None:
        """Block new entries, and wait until every thread has left the context."""
        with self._condition:
            self._pending_fork_count += 1
            self._condition.wait_for(lambda: not self._active_count)

    def end_fork(self) -> None:
        """Allow threads to enter the context again."""
        with self._condition:
            self._pending_fork_count -= 1
            self._condition.notify_all()


block_fork = _ForkGuard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=block_fork.begin_fork,
        after_in_parent=block_fork.end_fork,
        after_in_child=block_fork.reset,
    )
