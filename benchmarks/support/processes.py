"""Subprocesses pinned to CPU cores, with their wall time and memory. Linux only."""

import json
import os
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psutil

type Command = Sequence[object]
CPU_CORES = sorted(os.sched_getaffinity(0))
KEYPHRASE_EXECUTABLE = Path(sys.executable).with_name("keyphrase")


@dataclass(frozen=True)
class ProcessResult:
    """The measurements of a process that has exited."""

    seconds: float
    peak_megabytes: float  # resident memory, excluding child processes
    last_stderr_line: str

    @property
    def metrics(self) -> dict[str, float]:
        """The JSON object that the process printed as its last line on standard error."""
        return dict(json.loads(self.last_stderr_line))


@dataclass(frozen=True)
class Server:
    """A running `keyphrase serve` process."""

    url: str
    process: subprocess.Popen[str]
    startup_seconds: float

    @property
    def resident_megabytes(self) -> float:
        """The current resident memory of the server and its child processes."""
        return measure_resident_megabytes(self.process.pid)


def measure_resident_megabytes(pid: int | None = None) -> float:
    """Return the resident memory of process `pid`, by default this one, and of its children."""
    parent = psutil.Process(pid)
    return sum(process.memory_info().rss for process in (parent, *parent.children())) / 1e6


def run_pinned(command: Command, cores: Sequence[int]) -> ProcessResult:
    """Run `command` on `cores`, discarding its standard output, and return its measurements."""
    start_time, stderr, peak_megabytes = time.perf_counter(), [], 0.0
    with _start_pinned(command, cores) as process:
        reader = Thread(target=lambda: stderr.append(process.communicate()[1]))
        reader.start()
        while reader.is_alive():
            peak_megabytes = max(peak_megabytes, _read_peak_megabytes(process.pid))
            reader.join(0.05)
    if process.returncode:
        raise RuntimeError(
            f"{command} exited with status {process.returncode}, expected 0:\n{stderr[0]}"
        )
    last_line = stderr[0].strip().rpartition("\n")[2]
    return ProcessResult(time.perf_counter() - start_time, peak_megabytes, last_line)


def _read_peak_megabytes(pid: int) -> float:
    """Return the peak resident memory of process `pid`, or 0 if it has exited.

    Unlike getrusage's peak, VmHWM excludes the memory that the process had before its exec.
    """
    try:
        return (
            int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        )
    except OSError, IndexError:
        return 0


@contextmanager
def run_server(cores: Sequence[int], *arguments: object) -> Iterator[Server]:
    """Run `keyphrase serve` with `arguments` on `cores`, and yield it once it is listening.

    Inside the context the calling process is pinned to the remaining cores, if there are any.
    """
    start_time = time.perf_counter()
    with _start_pinned([KEYPHRASE_EXECUTABLE, "serve", "--port", 0, *arguments], cores) as process:
        try:
            assert process.stderr
            line = process.stderr.readline()
            if not (url_match := re.search(r"http://[\d.:]+", line)):
                raise RuntimeError(f"the server's first log line is {line!r}, expected its URL")
            Thread(target=deque, args=(process.stderr, 0), daemon=True).start()  # drains the pipe
            os.sched_setaffinity(0, set(CPU_CORES) - set(cores) or CPU_CORES)
            yield Server(url_match[0], process, time.perf_counter() - start_time)
        finally:
            os.sched_setaffinity(0, CPU_CORES)
            process.terminate()
            process.wait()


def _start_pinned(command: Command, cores: Sequence[int]) -> subprocess.Popen[str]:
    argv = ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]
    return subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
