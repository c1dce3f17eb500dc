"""Real worker processes, with the shipped model."""

import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
from papers import IRRIGATION, SEGMENTATION
from processes import wait_until

from keyphrase.model import DeviceError, EngineError, Options, WorkerError
from keyphrase.model.schema import ScoreRequest
from keyphrase.model.workers.process import ProcessWorker
from keyphrase.model.workers.worker import LocalWorker, Task

TASKS = [
    Task(SEGMENTATION, Options(top_k=3, scores=True)),
    Task(IRRIGATION, ScoreRequest(["maize"])),
    Task(IRRIGATION, Options()),
]


@pytest.fixture
def worker(shipped_settings):
    worker = ProcessWorker(shipped_settings)
    yield worker
    worker.close()


def test_a_process_returns_the_engines_output_and_can_restart(worker, engine):
    expected = LocalWorker(engine).run(TASKS)
    for _ in range(2):
        assert worker.wait_until_ready() == "cpu"
        assert worker.run(TASKS) == expected
        worker.abort()
        with pytest.raises(WorkerError, match="stopped with status"):
            worker.run(TASKS)
        assert worker.has_died
        worker.close()


def test_an_error_is_raised_in_the_parent_and_the_process_continues(worker):
    worker.wait_until_ready()
    with pytest.raises(EngineError, match="ValueError"):
        worker.run([Task(SEGMENTATION, Options(top_k=1.5))])
    assert worker.run(TASKS).results[0].present


def test_a_start_up_error_reaches_the_caller(shipped_settings):
    worker = ProcessWorker(replace(shipped_settings, device="cuda", gpu_memory=1))
    with pytest.raises(DeviceError, match="cannot use CUDA"):
        worker.wait_until_ready()


def test_a_script_needs_no_main_guard_and_leaves_no_process_behind(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, psutil\n"
        "from keyphrase.model import Paper, load\n"
        "print(load(threads=2).generate(Paper('Graph cuts')).present[0].text)\n"
        "print(*(child.pid for child in psutil.Process().children()), flush=True)\n"
        "os._exit(0)\n"
    )
    output = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    text, children = output.splitlines()
    assert text == "Graph cuts"

    def has_exited(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_exited, children.split())))
