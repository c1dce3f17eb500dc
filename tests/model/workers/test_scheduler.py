from concurrent.futures import Future

from hypothesis import given
from hypothesis import strategies as st

from keyphrase.model.workers.scheduler import MAX_SHORT_DOCUMENT_COST, Job, Scheduler


def create_jobs(name, *costs):
    return [Job(cost, name, Future(), 0) for cost in costs]


def take_all_batches(scheduler, allows_long=True):
    return list(iter(lambda: scheduler.take_batch(allows_long), []))


def test_small_requests_get_every_other_work_batch_and_large_ones_rotate():
    scheduler = Scheduler(max_batch_cost=1000, worker_count=1, policy="fair")
    scheduler.add_jobs(create_jobs("A", *[MAX_SHORT_DOCUMENT_COST // 2] * 6))
    scheduler.add_jobs(create_jobs("B", MAX_SHORT_DOCUMENT_COST))
    for _ in range(3):
        scheduler.add_jobs(create_jobs("s", 1000))
    order = ["".join(job.task for job in batch) for batch in take_all_batches(scheduler)]
    assert order == ["s", "AA", "s", "B", "s", "AA", "AA"]


sizes = st.sampled_from([500, 15_000, 60_000, MAX_SHORT_DOCUMENT_COST + 1])


@given(st.lists(st.lists(st.tuples(sizes, st.booleans()), max_size=5), max_size=6), st.booleans())
def test_every_uncancelled_job_is_taken_once_and_long_documents_can_be_deferred(requests, is_fair):
    scheduler, expected = (
        Scheduler(max_batch_cost=50_000, worker_count=2, policy="fair" if is_fair else "fifo"),
        [],
    )
    for request in requests:
        scheduler.add_jobs(queued := create_jobs("", *(size for size, _ in request)))
        for job, (_, is_cancelled) in zip(queued, request, strict=True):
            job.future.cancel() if is_cancelled else expected.append(job)
    first_jobs = [
        job for batch in take_all_batches(scheduler, allows_long=not is_fair) for job in batch
    ]
    deferred_jobs = [job for batch in take_all_batches(scheduler) for job in batch]
    assert all(job.cost > MAX_SHORT_DOCUMENT_COST for job in deferred_jobs)
    assert not is_fair or all(job.cost <= MAX_SHORT_DOCUMENT_COST for job in first_jobs)
    assert sorted(map(id, first_jobs + deferred_jobs)) == sorted(map(id, expected))
    assert scheduler.paper_count == scheduler.total_cost == 0
