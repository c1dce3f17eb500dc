import gc
import threading
from itertools import count, islice
from types import SimpleNamespace

import pytest

from keyphrase.model import DeviceError, Options, Paper
from keyphrase.model.workers.pool import Pool
from keyphrase.model.workers.supervisor import Observer
from keyphrase.model.workers.worker import LocalWorker, Task


class EchoEngine:
    """Returns each paper's title, and blocks its first batch until `released` is set."""

    runtime = SimpleNamespace(device="cpu")

    def __init__(self):
        self.batches, self.started, self.released = [], threading.Event(), threading.Event()

    def generate(self, requests, sizes):
        titles = [paper.title for paper, _ in requests]
        self.batches.append(titles)
        self.started.set()
        assert self.released.wait(30)
        if "poison" in titles:
            raise ValueError("broken")
        if len(titles) > 4 and "big" in titles:
            raise MemoryError
        return titles


@pytest.fixture
def busy_pool():
    """A pool whose only worker is blocked in a batch."""
    with Pool([LocalWorker(engine := EchoEngine())]) as pool:
        pool.engine = engine
        submit_titles(pool, "first")
        assert pool.engine.started.wait(30)
        yield pool


def submit_titles(pool, *titles):
    return [pool.submit([Paper(title)], Options())[0] for title in titles]


def test_queued_papers_share_a_batch_unless_one_is_long_or_cancelled(busy_pool):
    long_title = "x" * 400_000
    futures = submit_titles(busy_pool, "a", "cancelled", "b", long_title, "c")
    futures.pop(1).cancel()
    busy_pool.engine.released.set()
    assert [future.result() for future in futures] == ["a", "b", long_title, "c"]
    assert busy_pool.engine.batches == [["first"], ["a", "b"], [long_title], ["c"]]


def test_a_paper_that_raises_in_the_engine_fails_alone(busy_pool):
    a, poison, b = submit_titles(busy_pool, "a", "poison", "b")
    busy_pool.engine.released.set()
    assert (a.result(), str(poison.exception()), b.result()) == ("a", "broken", "b")


def test_a_stream_is_lazy_and_in_order(busy_pool):
    busy_pool.engine.released.set()
    numbers = count()
    results = busy_pool.map((Paper(str(n) * (n % 7 + 1)) for n in numbers), Options())
    assert list(islice(results, 600)) == [str(n) * (n % 7 + 1) for n in range(600)]
    assert next(numbers) < 10_000


def test_a_batch_that_runs_out_of_memory_is_halved_until_it_fits(busy_pool):
    futures = submit_titles(busy_pool, *["big"] * 16)
    busy_pool.engine.released.set()
    assert [future.result() for future in futures] == ["big"] * 16
    assert [len(batch) for batch in busy_pool.engine.batches[1:]] == [16, 8, 4, 4, 8, 4, 4]


@pytest.mark.parametrize(
    ("policy", "observer", "second"), [("fifo", Observer(), "large"), ("fair", None, "small")]
)
def test_the_policy_alone_decides_the_order(policy, observer, second):
    with Pool([LocalWorker(engine := EchoEngine())], policy, observer) as pool:
        futures = pool.submit([Paper("first")] * 50, Options())
        assert engine.started.wait(30)
        futures += pool.submit([Paper("large")] * 50, Options()) + submit_titles(pool, "small")
        engine.released.set()
        assert all(future.result() for future in futures)
    assert engine.batches[1][0] == second


class LateWorker(LocalWorker):
    def __init__(self, engine, device):
        super().__init__(engine)
        self.device, self.start_requested = device, threading.Event()

    def wait_until_ready(self):
        self.start_requested.set()
        if not self.device:
            raise DeviceError("the GPU is full")
        return self.device


def test_more_workers_start_for_a_backlog_and_those_that_fail_are_skipped(caplog):
    engine, unused_engine = EchoEngine(), EchoEngine()
    late_workers = [
        LateWorker(engine, "cpu"),
        LateWorker(unused_engine, "cuda"),
        LateWorker(unused_engine, None),
    ]
    with Pool([LocalWorker(engine), LocalWorker(engine), *late_workers]) as pool:
        futures = submit_titles(pool, "a", "b", "c")
        assert engine.started.wait(30)
        assert not any(worker.start_requested.is_set() for worker in late_workers)
        futures += pool.submit([Paper("d")] * 9000, Options())
        assert all(worker.start_requested.wait(30) for worker in late_workers)
        engine.released.set()
        assert [future.result() for future in futures] == ["a", "b", "c"] + ["d"] * 9000
    assert not unused_engine.batches
    assert "the GPU is full" in caplog.text


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_batch_restores_the_garbage_collector_even_if_it_fails(is_enabled):
    def generate(*_):
        raise ValueError(f"collecting: {gc.isenabled()}")

    (gc.enable if is_enabled else gc.disable)()
    try:
        with pytest.raises(ValueError, match="collecting: False"):
            worker = LocalWorker(SimpleNamespace(generate=generate), pauses_gc=True)
            worker.run([Task(Paper("a"), Options())])
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
