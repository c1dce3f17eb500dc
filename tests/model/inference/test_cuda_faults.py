"""A GPU's faults, with the real onnxruntime-gpu on stand-ins for NVIDIA's libraries.

`stand_in_cuda/device.c` makes the faults, and `stand_in_cuda/answers` the results.
"""

import json
import os
import subprocess
import sys

import pytest
from faulty import VALID_REQUEST, needs_processes
from processes import (
    KEYPHRASE,
    ROOT,
    build_environment,
    get_status_and_code,
    read_metric,
    start_server,
)

pytestmark = pytest.mark.system


@pytest.fixture
def gpu(stand_in_cuda):
    answers = ROOT / "tests" / "support" / "stand_in_cuda" / "answers"
    return stand_in_cuda | {"PYTHONPATH": f"{stand_in_cuda['PYTHONPATH']}{os.pathsep}{answers}"}


def run_generate(device, variables):
    command = KEYPHRASE, "generate", "-", "--format", "jsonl", "--device", device
    options = {
        "input": json.dumps(VALID_REQUEST | {"abstract": "We segment images."}),
        "capture_output": True,
        "text": True,
        "timeout": 120,
    }
    return subprocess.run(command, env=build_environment(**variables), **options)


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"STAND_IN_DRIVER": "0"}, "no NVIDIA driver"),
        ({"STAND_IN_DRIVER": "12080"}, "580 or later"),
        ({"STAND_IN_FULL": "/"}, "memory is full"),
        ({"STAND_IN_LAUNCH": "209"}, "no kernels for the card"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_cuda_refuses_with_one_line_and_auto_takes_the_cpu(gpu, fault, cause, threads):
    check_refusal(gpu | fault | {"KEYPHRASE_THREADS": threads}, cause)


def test_a_library_that_does_not_load_prints_nothing_among_the_results(gpu, tmp_path):
    (tmp_path / "libcurand.so.10").write_text("damaged")
    path = f"{tmp_path}{os.pathsep}{gpu['LD_LIBRARY_PATH']}"
    check_refusal(gpu | {"LD_LIBRARY_PATH": path, "KEYPHRASE_THREADS": "1"}, "did not load")


def check_refusal(variables, cause):
    refused, auto = run_generate("cuda", variables), run_generate("auto", variables)
    assert (refused.returncode, refused.stdout, auto.returncode) == (1, "", 0)
    for process in (refused, auto):
        [line] = process.stderr.splitlines()
        assert "cannot use CUDA" in line
        assert cause in line
    assert json.loads(auto.stdout)["present"]  # and nothing else was printed


@needs_processes
@pytest.mark.parametrize("code", [700, 710, 719])
def test_a_worker_whose_context_is_lost_is_replaced(gpu, tmp_path, code):
    fault = tmp_path / "fault"
    variables = gpu | {"STAND_IN_FAULT": str(fault)}
    with start_server("--device", "cuda", "--threads", 2, **variables) as client:
        fault.write_text(str(code))
        assert [client.post("/keyphrases", json=VALID_REQUEST).status_code for _ in range(6)] == [
            200
        ] * 6
        assert not fault.exists()
        assert read_metric(client, "keyphrase_worker_replacements_total") == 1


def test_a_lost_context_in_the_http_process_ends_it(gpu, tmp_path):
    fault = tmp_path / "fault"
    variables = gpu | {"STAND_IN_FAULT": str(fault)}
    with start_server("--device", "cuda", "--threads", 1, **variables) as client:
        fault.write_text("700")
        assert get_status_and_code(client.post("/keyphrases", json=VALID_REQUEST)) == (
            503,
            "worker_failed",
        )
        assert get_status_and_code(client.get("/health")) == (503, "worker_failed")
        assert client.process.wait(30) != 0


def test_a_full_card_is_worth_retrying_and_costs_no_worker(gpu, tmp_path):
    full = tmp_path / "full"
    variables = gpu | {"STAND_IN_FULL": str(full)}
    with start_server("--device", "cuda", "--threads", 2, **variables) as client:
        full.touch()
        refused = client.post("/keyphrases", json=VALID_REQUEST)
        assert get_status_and_code(refused) == (503, "worker_failed")
        assert "memory is full" in refused.text
        full.unlink()
        assert client.post("/keyphrases", json=VALID_REQUEST).is_success
        assert read_metric(client, "keyphrase_worker_replacements_total") == 0


COUNT_WORKERS = """
import psutil
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.workers.launch import create_workers
from keyphrase.model.workers.worker import EngineSettings

settings = EngineSettings(SHIPPED, read_manifest(SHIPPED), "auto", 2048)
workers = create_workers(settings, core_count=16)
print(len(workers), len(psutil.Process().children()), workers[0].wait_until_ready())
"""


@pytest.mark.parametrize(("free", "workers"), [(1000, 1), (7500, 2), (15_000, 5), (80_000, 16)])
def test_one_worker_opens_the_gpu_first_and_its_memory_decides_how_many(gpu, free, workers):
    variables = build_environment(**gpu, STAND_IN_FREE=str(free))
    output = subprocess.check_output(
        [sys.executable, "-c", COUNT_WORKERS], env=variables, text=True
    )
    assert output.split() == [str(workers), "1", "cuda"]
