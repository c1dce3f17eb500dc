"""Process-wide settings for a command."""

import gc
import signal


def reduce_gc_frequency() -> None:
    """Run the garbage collector rarely, since a command keeps many results in memory.

    A worker pauses the collector only within a batch.
    """
    gc.freeze()
    gc.set_threshold(500_000)


def install_sigterm_handler() -> None:
    """Make SIGTERM unwind the stack as Ctrl-C does, so that temporary files are removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
