"""Choose the queued papers that an idle worker takes next, with no batching timer.

A paper's *cost* is measured in characters. The jobs that a worker takes at once are a *work batch*.
"""

from collections import deque
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple

from keyphrase.model.schema import Options, Paper, ScoreRequest
from keyphrase.model.workers.worker import Task

# fifo: first come, first served, for one caller. fair: for a service, where small requests get
# every other work batch and large ones share the rest round-robin.
Policy = Literal["fifo", "fair"]
MAX_SMALL_REQUEST_COST = 20_000
MAX_SHORT_DOCUMENT_COST = 100_000  # also the maximum cost of a large request's work batch
_MIN_COST = 500  # of a paper, however short
_PHRASES_PER_PASS = 500  # scoring this many costs as much as reading the text
_PHRASE_COST = 15  # of a phrase, in addition to its characters
_EXCLUSIONS_PER_CHARACTER = 100  # each paper looks the whole list up in a cache
_SUBJECTS_COST_FACTOR = 2  # multiplies the cost of a paper that has a vocabulary
_MIN_COST_PER_WORKER = 40_000  # a lower cost is not worth dividing between workers


class Job(NamedTuple):
    cost: int
    task: Task
    future: Future[Any]
    enqueue_time: float


def estimate_cost(paper: Paper, request: Options | ScoreRequest) -> int:
    """Return the cost, in characters, of running `request` on `paper`."""
    cost = max(len(paper.title) + len(paper.abstract), _MIN_COST)
    if isinstance(request, ScoreRequest):
        return cost + len(request.keyphrases) * cost // _PHRASES_PER_PASS
    cost *= 1 if request.vocabulary is None else _SUBJECTS_COST_FACTOR
    return cost + len(request.exclude) // _EXCLUSIONS_PER_CHARACTER


def estimate_request_cost(request: Options | ScoreRequest) -> int:
    """Return the cost, in characters, of `request.keyphrases` or `request.exclude`.

    It is charged once per request, however many papers the request has.
    """
    phrases = request.keyphrases if isinstance(request, ScoreRequest) else request.exclude
    return sum(map(len, phrases)) + _PHRASE_COST * len(phrases)


class Scheduler:
    """A queue of jobs that forms work batches of up to `max_batch_cost`. It is not thread-safe."""

    def __init__(self, max_batch_cost: int, worker_count: int, policy: Policy) -> None:
        self._max_batch_cost, self._worker_count, self._policy = (
            max_batch_cost,
            worker_count,
            policy,
        )
        self._shared_queue: deque[Job] = deque()
        self._large_queues: deque[deque[Job]] = deque()  # if fair, a queue for each large request
        self._is_large_next = False
        self.paper_count = self.total_cost = 0

    def add_jobs(self, jobs: list[Job]) -> None:
        """Queue the `jobs` of one request, sorted by cost so that batches need little padding."""
        jobs, cost = sorted(jobs, key=lambda job: job.cost), sum(job.cost for job in jobs)
        self.paper_count, self.total_cost = self.paper_count + len(jobs), self.total_cost + cost
        if self._policy == "fair" and cost > MAX_SMALL_REQUEST_COST:
            self._large_queues.append(deque(jobs))
        else:
            self._shared_queue.extend(jobs)

    def take_batch(self, allows_long: bool) -> list[Job]:
        """Remove and return the next work batch, without cancelled jobs; empty if there is none.

        Unless `allows_long` is true, long documents stay queued.
        """
        while queue := self._select_queue(allows_long):
            cost_per_worker = max(self.total_cost // self._worker_count, _MIN_COST_PER_WORKER)
            remaining_budget = min(
                cost_per_worker,
                self._max_batch_cost if queue is self._shared_queue else MAX_SHORT_DOCUMENT_COST,
            )
            jobs: list[Job] = []
            while queue and (
                queue[0].cost <= remaining_budget if jobs else allows_long or _is_short(queue[0])
            ):
                job = queue.popleft()
                self.paper_count, self.total_cost = self.paper_count - 1, self.total_cost - job.cost
                if job.future.set_running_or_notify_cancel():
                    jobs.append(job)
                    remaining_budget -= job.cost
            if queue and queue is not self._shared_queue:
                self._large_queues.append(queue)
            if jobs:
                return jobs
        return []

    def drain(self) -> list[Job]:
        """Remove and return every queued job."""
        jobs = [job for queue in (self._shared_queue, *self._large_queues) for job in queue]
        self._shared_queue, self._large_queues, self.paper_count, self.total_cost = (
            deque(),
            deque(),
            0,
            0,
        )
        return jobs

    def _select_queue(self, allows_long: bool) -> deque[Job]:
        """Return the queue to take from, alternating between the shared and the large queues."""
        if self._is_large_next or not self._shared_queue:
            for index, queue in enumerate(self._large_queues):
                if allows_long or _is_short(queue[0]):
                    del self._large_queues[index]
                    self._is_large_next = False
                    return queue
        self._is_large_next = True
        return self._shared_queue


def _is_short(job: Job) -> bool:
    """Return True if `job` is a short document or is cancelled, and so finishes quickly."""
    return job.cost <= MAX_SHORT_DOCUMENT_COST or job.future.cancelled()
