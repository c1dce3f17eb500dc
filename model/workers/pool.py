"""One queue of papers, and the workers that turn them into results. Every interface uses it."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from keyphrase.model.errors import InputError, WorkerError
from keyphrase.model.schema import Options, Paper, Result, ScoreRequest
from keyphrase.model.workers.scheduler import (
    MAX_SHORT_DOCUMENT_COST,
    Job,
    Policy,
    Scheduler,
    estimate_cost,
    estimate_request_cost,
)
from keyphrase.model.workers.supervisor import Observer, Supervisor, resolve_future
from keyphrase.model.workers.worker import LocalWorker, Task, Worker

# Costs are in characters. The engine splits a work batch into several batches by length.
_MAX_BATCH_COST = {"cpu": 300_000, "cuda": 800_000}
_BACKLOG_COST = 600_000
INITIAL_WORKER_COUNT = 2  # the others start when there is a backlog
_IDLE_CHECK_SECONDS = 1
_FINALISER_TIMEOUT_SECONDS = 30
_LOG = logging.getLogger(__name__)


class Pool(AbstractContextManager["Pool"]):
    """Runs queued papers on `workers`, with one supervising thread for each.

    Under the fair `policy` every worker starts immediately, and one is kept free of long documents,
    so that short ones never wait behind them. A single worker runs long documents on a second
    thread.
    """

    def __init__(
        self, workers: Sequence[Worker], policy: Policy = "fifo", observer: Observer | None = None
    ) -> None:
        self.failure: WorkerError | None = None  # the error that stopped the pool
        self._is_fair, self._observer = policy == "fair", observer or Observer()
        self._workers, self._is_closed, self._pid = workers, False, os.getpid()
        self._is_in_process = all(isinstance(worker, LocalWorker) for worker in workers)
        initial_workers = workers if self._is_fair else workers[:INITIAL_WORKER_COUNT]
        try:
            for worker in initial_workers:
                worker.start()
            self.device = initial_workers[0].wait_until_ready()
            supervisors = (
                Supervisor(worker, self.device, self._observer)
                for worker in workers
                for _ in range(worker.max_threads if self._is_fair else 1)
            )
            self._supervisors = [
                supervisor
                for supervisor in supervisors
                if not self._is_fair or _can_start(supervisor)
            ]
        except BaseException:
            self._close_workers()
            raise
        self.size = len({supervisor.worker for supervisor in self._supervisors})
        self.queue = Scheduler(_MAX_BATCH_COST[self.device], self.size, policy)
        lock = threading.Lock()
        self._has_jobs, self._has_backlog = threading.Condition(lock), threading.Condition(lock)
        self._threads = [
            threading.Thread(
                target=self._run_worker_loop,
                args=(supervisor, supervisor.worker in initial_workers),
                daemon=True,
            )
            for supervisor in self._supervisors
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, papers: Iterable[Paper], request: Options | ScoreRequest) -> list[Future[Any]]:
        """Queue `papers` with `request`, and return a future for each paper, in order.

        The future of an invalid paper holds an InputError.
        """
        if isinstance(request, Options):
            request = resolve_vocabulary(request, self._is_in_process)
        futures, jobs, now = [], list[Job](), time.monotonic()
        for paper in papers:
            future: Future[Any] = Future()
            futures.append(future)
            try:
                paper.validate()
                cost = estimate_cost(paper, request) + (
                    0 if jobs else estimate_request_cost(request)
                )
                jobs.append(Job(cost, Task(paper, request), future, now))
            except InputError as error:
                future.set_exception(error)
        with self._has_jobs:
            if self._is_closed:
                raise WorkerError(str(self.failure or "the model has been closed"))
            self.queue.add_jobs(jobs)
            self._has_jobs.notify(len(jobs))
            if self.queue.total_cost > _BACKLOG_COST:
                self._has_backlog.notify_all()
        return futures

    def stream(self, papers: Iterable[Paper], options: Options) -> Generator[Future[Result]]:
        """Yield a future for each of `papers`, reading ahead only enough to keep the workers busy.

        If `papers` raises, the error is raised here after the futures of all earlier papers.
        Closing the generator cancels the futures that it has not yielded.
        """
        # Papers submitted together are sorted by length, so a larger chunk needs less padding.
        chunk_cost = max(5, 2 * self.size) * _MAX_BATCH_COST[self.device]
        papers, pending, error = iter(papers), deque[Future[Result]](), None
        try:
            while not error:
                chunk, error = _read_chunk(chunk_cost, papers, options)
                if not chunk:
                    break
                pending += self.submit(chunk, options)
                while len(pending) > len(chunk):
                    yield pending.popleft()
            while pending:
                yield pending.popleft()
        finally:
            # In a forked child, a thread that no longer exists may hold a future's lock.
            for future in pending if self._pid == os.getpid() else ():
                future.cancel()
        if error:
            raise error

    def map(self, papers: Iterable[Paper], options: Options) -> Iterator[Result]:
        """Yield the result of each of `papers` with `options`, in order. Raise the first error."""
        with closing(self.stream(papers, options)) as futures:
            for future in futures:
                yield future.result()

    def abort_stuck_workers(self, timeout: float) -> None:
        """Abort each worker that has been busy for `timeout` seconds, or else fail the pool."""
        try:
            for supervisor in self._supervisors:
                supervisor.abort_if_stuck(timeout)
        except WorkerError as error:
            self._stop_queue(error)

    def close(self, timeout: float | None = None) -> bool:
        """Cancel the queued jobs, and wait up to `timeout` seconds for the running ones.

        Return True if they all finished.
        """
        self._stop_queue(None)
        deadline = time.monotonic() + (timeout or 0)
        for thread in self._threads:
            thread.join(None if timeout is None else max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in self._threads):
            for worker in self._workers:
                worker.abort()
            return False
        self._close_workers()
        return True

    def close_from_finaliser(self) -> None:
        """Close the pool from a finaliser, which may run in any thread or in a forked child."""
        if self._pid != os.getpid():
            return
        if threading.current_thread() in self._threads:
            threading.Thread(target=self.close).start()
        else:
            self.close(_FINALISER_TIMEOUT_SECONDS)

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stop_queue(self, failure: WorkerError | None) -> None:
        """Reject new jobs. Fail the queued ones with `failure`, or cancel them if it is None."""
        with self._has_jobs:
            self._is_closed, self.failure = True, self.failure or failure
            queued_jobs = self.queue.drain()
            self._has_jobs.notify_all()
            self._has_backlog.notify_all()
        for job in queued_jobs:
            if failure:
                resolve_future(job.future, failure)
            else:
                job.future.cancel()

    def _close_workers(self) -> None:
        for worker in self._workers:
            worker.abort()  # so that they all exit in parallel
        for worker in self._workers:
            worker.close()

    def _run_worker_loop(self, supervisor: Supervisor, is_initial: bool) -> None:
        """Run work batches on `supervisor` until the pool closes.

        Unless `is_initial` is true, its worker starts only when there is a backlog.
        """
        with self._has_backlog:
            self._has_backlog.wait_for(
                lambda: is_initial or self._is_closed or self.queue.total_cost > _BACKLOG_COST
            )
        if self._is_closed or (
            supervisor is not self._supervisors[0] and not _can_start(supervisor)
        ):
            return
        try:
            while not self._is_closed:
                supervisor.ensure_ready()
                if jobs := self._take_batch(supervisor):
                    now = time.monotonic()
                    self._observer.record_batch_start([now - job.enqueue_time for job in jobs])
                    supervisor.run_jobs(jobs)
        except WorkerError as error:
            for job in supervisor.jobs:
                resolve_future(job.future, error)
            self._stop_queue(error)

    def _take_batch(self, supervisor: Supervisor) -> Sequence[Job]:
        """Wait for a work batch, assign it to `supervisor` and return it; empty on a timeout."""

        def has_batch() -> bool:
            running_batches = [other.jobs for other in self._supervisors if other.jobs]
            long_count = sum(
                self._is_fair and jobs[0].cost > MAX_SHORT_DOCUMENT_COST for jobs in running_batches
            )
            if len(running_batches) - long_count < self.size:
                supervisor.jobs = self.queue.take_batch(
                    long_count < max(1, len(self._supervisors) - 1)
                )
            return bool(supervisor.jobs) or self._is_closed

        with self._has_jobs:
            supervisor.jobs = ()
            self._has_jobs.wait_for(has_batch, _IDLE_CHECK_SECONDS)
            if self.queue.paper_count:
                self._has_jobs.notify()  # another worker may now be allowed to take some
        return supervisor.jobs


def resolve_vocabulary(options: Options, is_in_process: bool = False) -> Options:
    """Validate the vocabulary of `options`, and return options with the path that workers open.

    A vocabulary file is built once, in the caller's process, into a directory that workers
    memory-map. If `is_in_process` is true, the workers share this process's cache and keep the
    file's path.
    """
    if options.vocabulary is None:
        return options
    from keyphrase.model.subjects.loader import (  # slow to import
        open_vocabulary,
        resolve_built_directory,
    )

    path = Path(options.vocabulary).absolute()
    if not (is_in_process and path.is_file()):
        path = resolve_built_directory(options.vocabulary)
    open_vocabulary(path).manifest.check_label_language(options.label_language)
    return replace(options, vocabulary=str(path))


def _can_start(supervisor: Supervisor) -> bool:
    """Return True if the worker of `supervisor` starts. Log a failure, such as a full GPU."""
    try:
        supervisor.ensure_ready()
    except WorkerError as error:
        _LOG.warning("%s; continuing without it", error)
        return False
    return True


def _read_chunk(
    budget: int, papers: Iterator[Paper], options: Options
) -> tuple[list[Paper], Exception | None]:
    """Read `papers` until their cost reaches `budget`. Return them, and any error raised."""
    chunk = []
    try:
        for paper in papers:
            chunk.append(paper)
            if (budget := budget - estimate_cost(paper, options)) <= 0:
                break
    except Exception as error:
        return chunk, error
    return chunk, None
