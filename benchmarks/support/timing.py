"""Wall and CPU time of a block of code. It has no dependencies, so peer environments can use it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Timing:
    """The duration of a block. `cpu_seconds` includes child processes that have exited."""

    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0


@contextmanager
def measure_time() -> Iterator[Timing]:
    """Yield a `Timing` whose fields are set when the context exits."""
    start_time, start_cpu_time = time.perf_counter(), sum(os.times()[:4])
    yield (timing := Timing())
    timing.wall_seconds = time.perf_counter() - start_time
    timing.cpu_seconds = sum(os.times()[:4]) - start_cpu_time
