"""Supervise one worker: retry failed batches, and replace the worker if it dies or times out."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from keyphrase.model.errors import EngineError, GpuLostError, WorkerError
from keyphrase.model.inference.runtime import BatchSize
from keyphrase.model.workers.scheduler import Job
from keyphrase.model.workers.worker import Worker

_LOG = logging.getLogger(__name__)


class Observer:
    """Receives the workers' events, on their threads, for metrics."""

    def record_batch_start(self, seconds_queued: Sequence[float]) -> None:
        """Record that a work batch has started, with each job's time in `seconds_queued`."""

    def record_batch_end(self, seconds: float, batches: Sequence[BatchSize]) -> None:
        """Record that a work batch took `seconds`, and ran as the engine's `batches`."""

    def record_replacement(self) -> None:
        """Record that a worker has been replaced."""


class Supervisor:
    def __init__(self, worker: Worker, device: str, observer: Observer) -> None:
        self.worker, self._device, self._observer = worker, device, observer
        self.jobs: Sequence[Job] = ()  # its current work batch
        self._busy_since: float | None = None

    def ensure_ready(self) -> None:
        """Wait until the worker is ready, restarting it if it has died.

        Raise WorkerError if it cannot start on the pool's device.
        """
        if self.worker.has_died:
            _LOG.warning("replacing a worker that stopped")
            self._observer.record_replacement()
            self.worker.close()
        self._busy_since = time.monotonic()
        try:
            device = self.worker.wait_until_ready()
        except Exception as error:
            raise WorkerError(f"a worker could not start: {error}") from error
        finally:
            self._busy_since = None
        if device != self._device:
            self.worker.close()
            raise WorkerError(f"a worker started on {device}, expected {self._device}")

    def run_jobs(self, jobs: Sequence[Job], is_retry: bool = False) -> None:
        """Run `jobs` and resolve their futures. A batch that fails is split in two and retried.

        A batch that does not fit in GPU memory therefore still succeeds, and an invalid paper fails
        alone. `is_retry` stops a second retry of a single job that kills the worker.
        """
        if not (jobs := [job for job in jobs if not job.future.done()]):
            return
        self.ensure_ready()
        self._busy_since = start_time = time.monotonic()
        try:
            results, batches = self.worker.run([job.task for job in jobs])
        except Exception as error:
            if (has_died := self.worker.has_died) and isinstance(error, GpuLostError):
                _LOG.warning(error)
            if len(jobs) == 1 and (is_retry or not has_died):
                resolve_future(
                    jobs[0].future, EngineError(f"{error}, twice") if has_died else error
                )
        else:
            self._observer.record_batch_end(time.monotonic() - start_time, batches)
            for job, result in zip(jobs, results, strict=True):
                resolve_future(job.future, result)
            return
        finally:
            self._busy_since = None
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        for half in (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]):
            self.run_jobs(half, is_retry=True)

    def abort_if_stuck(self, timeout: float) -> None:
        """Fail the current jobs and abort the worker if it has been busy for `timeout` seconds.

        Call this from another thread. Raise WorkerError if the worker cannot be aborted.
        """
        if (busy_since := self._busy_since) is None or time.monotonic() - busy_since < timeout:
            return
        self._busy_since, reason = None, f"a worker did not respond within {timeout:g} seconds"
        _LOG.warning(reason)
        for job in self.jobs:
            resolve_future(job.future, WorkerError(reason))
        if not self.worker.abort():
            raise WorkerError(f"{reason}, and runs inside this process")


def resolve_future(future: Future[Any], result: Any) -> None:
    """Complete `future` with `result`, or fail it if `result` is an exception."""
    with suppress(InvalidStateError):  # it was cancelled, or has timed out
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
