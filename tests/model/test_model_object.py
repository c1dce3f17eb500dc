"""A model can be pickled, copied, forked and garbage-collected like any Python object."""

import copy
import gc
import math
import os
import pickle
import shutil
import subprocess
import sys
import threading
from itertools import repeat

import numpy as np
import pandas as pd
import psutil
import pytest
from papers import IRRIGATION, SEGMENTATION, generate_synthetic_papers
from processes import wait_until

from keyphrase.model import BundleError, InputError, Model, Paper, WorkerError, api, load
from keyphrase.model.bundle.manifest import SHIPPED


def run_script(code, directory):
    (directory / "script.py").write_text(code)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    command = sys.executable, directory / "script.py"
    return subprocess.check_output(command, env=variables, text=True, timeout=90)


def test_a_model_pickles_as_its_settings_and_the_copy_is_independent(shipped):
    pickled = pickle.dumps(shipped)
    assert len(pickled) < 500
    assert str(SHIPPED).encode() not in pickled  # which differs on another machine
    with pickle.loads(pickled) as model_copy:
        assert model_copy.generate(SEGMENTATION) == shipped.generate(SEGMENTATION)
        assert model_copy.pool.size == shipped.pool.size
    with pytest.raises(WorkerError, match="closed"):
        model_copy.generate(SEGMENTATION)
    assert shipped.generate(IRRIGATION).present


def test_a_copy_rejects_a_path_that_now_contains_another_model(tmp_path):
    bundle = shutil.copytree(SHIPPED, tmp_path / "bundle")
    model = Model(bundle, threads=1)
    model_copy = copy.deepcopy(model)
    manifest = bundle / "manifest.json"
    manifest.write_text(manifest.read_text().replace(model.name, "other-0"))
    with pytest.raises(BundleError, match=f"other-.*, expected the pickled model {model.name}"):
        model_copy.generate(SEGMENTATION)


FORK_SCRIPT = """
import os, threading, psutil
from keyphrase.model import load

model, text = load(threads={threads}), "Graph cuts for image segmentation"
expected, workers = model.generate(text), psutil.Process().children()
busy = model.generate_many([text] * 1000)
next(busy)
if not (child := os.fork()):
    assert model.generate(text) == expected and not psutil.Process().children()
    model.close()
    raise SystemExit  # which runs finalisers
assert os.waitpid(child, 0)[1] == 0
assert list(busy) == [expected] * 999 and psutil.Process().children() == workers
print("done")
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_a_model_works_in_a_forked_child_and_the_parent_is_unaffected(threads, tmp_path):
    assert run_script(FORK_SCRIPT.format(threads=threads), tmp_path) == "done\n"


def test_a_forked_child_closes_a_stream_whose_future_was_locked_at_the_fork(tmp_path):
    code = """
import os, signal, threading
from keyphrase.model import Options, Paper, load

model = load(threads=1)
stream = model.pool.stream([Paper("Graph cuts")] * 2, Options())
next(stream)
[future] = stream.gi_frame.f_locals["pending"]
future.result()
locker = threading.Thread(target=future._condition.acquire)
locker.start()
locker.join()
if not (child := os.fork()):
    signal.alarm(20)
    stream.close()
    os._exit(0)
print(os.waitpid(child, 0)[1], flush=True)
os._exit(0)
"""
    assert run_script(code, tmp_path) == "0\n"


def test_a_fork_waits_until_no_thread_is_inside_the_engine(tmp_path):
    code = """
import os, threading, time
from keyphrase.model import load
from keyphrase.model.engine import Engine

model, generate, inside = load(threads=1), Engine.generate, threading.Lock()

def generate_under_a_lock(*arguments):
    with inside:
        time.sleep(0.2)
        return generate(*arguments)

Engine.generate = generate_under_a_lock
threading.Thread(target=model.generate, args=["Graph cuts"]).start()
while not inside.locked():
    time.sleep(0.001)
if not os.fork():
    print(inside.locked())
"""
    assert run_script(code, tmp_path) == "False\n"


def test_onnx_runtime_starts_no_thread_to_send_telemetry(tmp_path):
    code = """
import psutil, numpy, keyphrase.model
before = psutil.Process().num_threads()
model = keyphrase.model.load(threads=1)
print(psutil.Process().num_threads() - before)
"""
    assert run_script(code, tmp_path) == "1\n"  # the worker's


def test_in_a_process_pool_it_loads_once_and_starts_no_process(tmp_path):
    code = """
import multiprocessing, psutil
from keyphrase.model import Model

def task(model):
    assert model.generate("Graph cuts for image segmentation").present
    [worker] = model.pool._workers
    return id(worker), len(psutil.Process().children())

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        [(_, children)] = set(pool.map(task, [Model(threads=2)] * 3, chunksize=1))
        print(children)
"""
    assert run_script(code, tmp_path) == "0\n"


@pytest.mark.parametrize("threads", [1, 2])
def test_collecting_a_model_stops_its_workers_but_not_while_results_are_being_read(threads):
    gc.collect()
    processes, running = set(psutil.Process().children()), set(threading.enumerate())
    results = load(device="cpu", threads=threads).generate_many([SEGMENTATION] * 3)
    assert len([result for result in results if result.present]) == 3
    assert set(psutil.Process().children()) <= processes
    assert set(threading.enumerate()) <= running


def test_a_plain_string_is_an_abstract(shipped):
    text, paper = SEGMENTATION.abstract, Paper(abstract=SEGMENTATION.abstract)
    assert shipped.generate(text) == shipped.generate(paper)
    assert list(shipped.generate_many([text, paper])) == [shipped.generate(paper)] * 2
    assert shipped.score(text, ["graph cuts"]) == shipped.score(paper, ["graph cuts"])
    with pytest.raises(InputError, match="put it in a list"):
        shipped.generate_many(text)


@pytest.mark.parametrize("missing", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT], ids=repr)
def test_none_and_nan_are_missing_fields(shipped, missing):
    assert Paper("Graph cuts", missing) == Paper("Graph cuts")
    assert Paper(missing, "Graph cuts") == Paper(abstract="Graph cuts")
    with pytest.raises(InputError, match="both missing"):
        shipped.generate(missing)


@pytest.mark.parametrize("value", [5, 1.5, b"Graph cuts", ["Graph cuts"]], ids=repr)
def test_a_field_of_another_type_is_an_error_that_names_it(value):
    with pytest.raises(InputError, match=f"title must be text, not {type(value).__name__}"):
        Paper(value)


@pytest.mark.parametrize("create_last_paper", [lambda: Paper(), lambda: 5, lambda: 1 / 0])
def test_results_before_an_error_are_yielded(shipped, create_last_paper):
    papers, results = generate_synthetic_papers(100, seed=1), []

    def yield_papers():
        yield from papers
        yield create_last_paper()

    with pytest.raises((InputError, ZeroDivisionError)):
        results.extend(shipped.generate_many(yield_papers()))
    assert results == list(shipped.generate_many(papers))


def test_closing_the_results_cancels_what_is_queued(shipped, monkeypatch):
    futures, submit = [], shipped.pool.submit

    def record_submission(*arguments):
        futures.extend(submitted := submit(*arguments))
        return submitted

    monkeypatch.setattr(shipped.pool, "submit", record_submission)
    results = shipped.generate_many(repeat(SEGMENTATION))
    next(results)
    results.close()
    assert sum(future.cancelled() for future in futures) > len(futures) / 3
    wait_until(lambda: shipped.pool.queue.paper_count == 0)


@pytest.mark.parametrize("is_used", [True, False])
def test_launched_workers_are_reused_and_stop_with_the_model(monkeypatch, is_used):
    monkeypatch.setattr(api, "count_usable_cores", lambda _: 2)
    existing_processes = set(psutil.Process().children())
    with Model(device="cpu") as model:
        model.launch_workers()
        launched = set(psutil.Process().children()) - existing_processes
        assert len(launched) == 2
        if is_used:
            assert model.generate("Graph cuts for image segmentation").present
            assert set(psutil.Process().children()) - existing_processes == launched
    assert not any(process.is_running() for process in launched)
