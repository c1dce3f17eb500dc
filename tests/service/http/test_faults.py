"""Each fault, against a real server process."""

import json
import shutil
import subprocess

import httpx
import psutil
import pytest
from faulty import VALID_REQUEST, block_worker, needs_processes, serve_with_faults
from processes import (
    KEYPHRASE,
    build_environment,
    get_status_and_code,
    read_metric,
    start_server,
    wait_until,
)

from keyphrase.model.bundle.manifest import SHIPPED


def post_titles(client, *titles):
    body = {"documents": [{"title": title} for title in titles]}
    results = client.post("/keyphrases/batch", json=body).raise_for_status().json()["results"]
    return [result["error"]["code"] if "error" in result else "result" for result in results]


def list_workers(client):
    return psutil.Process(client.process.pid).children()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_document_that_raises_in_the_engine_fails_alone_and_its_text_is_not_leaked(threads):
    with serve_with_faults("--threads", threads, KEYPHRASE_API_KEY="sesame") as client:
        client.get("/sesame?sesame", headers={"Authorization": "Bearer sesame2"})
        client.headers["Authorization"] = "Bearer sesame"
        assert post_titles(client, "Cuts", "RAISE sesame", "Maize") == [
            "result",
            "internal_error",
            "result",
        ]
        client.post("/keyphrases", json={"sesame": "sesame"})
        response = client.post("/keyphrases", json={"title": "RAISE sesame"})
        assert get_status_and_code(response) == (500, "internal_error")
        wait_until(lambda: '"status": 500' in client.log.read_text())
        log = client.log.read_text()
        assert "sesame" not in log + response.text + client.get("/metrics").text
    entries = [json.loads(line) for line in log.splitlines()]
    [fault, _] = [
        entry for entry in entries if entry.get("request_id") == response.headers["x-request-id"]
    ]
    assert fault["message"].startswith("ValueError at ")
    assert fault["message"].endswith("clean_with_faults")


@needs_processes
def test_a_document_that_kills_its_worker_fails_alone():
    with serve_with_faults("--threads", 2) as client:
        assert post_titles(client, "Cuts", "CRASH", "Maize") == [
            "result",
            "internal_error",
            "result",
        ]
        assert client.get("/health").is_success


@needs_processes
def test_killed_workers_are_replaced_and_their_jobs_are_retried(tmp_path):
    with serve_with_faults("--threads", 2) as client:
        with block_worker(client, tmp_path) as post:
            for worker in list_workers(client):
                worker.kill()
            wait_until(lambda: (tmp_path / "hold").read_text().count("held") == 2)
        assert post.blocked_request.result().is_success
        wait_until(lambda: read_metric(client, "keyphrase_worker_replacements_total") == 2)
        wait_until(lambda: len(list_workers(client)) == 2)


@needs_processes
def test_a_stuck_worker_fails_its_request_and_is_replaced(tmp_path):
    with serve_with_faults("--threads", 2, "--worker-timeout", 5) as client:
        with block_worker(client, tmp_path) as post:
            assert get_status_and_code(post.blocked_request.result()) == (503, "worker_failed")
        wait_until(lambda: read_metric(client, "keyphrase_worker_replacements_total") == 1)
        assert client.post("/keyphrases", json=VALID_REQUEST).is_success


def test_a_stuck_worker_that_cannot_be_replaced_ends_the_process(tmp_path):
    with (
        serve_with_faults("--threads", 1, "--worker-timeout", 2) as client,
        block_worker(client, tmp_path) as post,
    ):
        queued = post(VALID_REQUEST)
        assert (
            get_status_and_code(post.blocked_request.result())
            == get_status_and_code(queued.result())
            == (503, "worker_failed")
        )
        assert get_status_and_code(client.get("/health")) == (503, "worker_failed")
        assert client.process.wait(30) == 1
        assert "exiting: a worker did not respond" in client.log.read_text()


@needs_processes
def test_a_dead_worker_that_cannot_be_replaced_ends_the_process(tmp_path):
    bundle = shutil.copytree(SHIPPED, tmp_path / "bundle")
    with start_server("--threads", 2, "--model", bundle) as client:
        (bundle / "step.onnx").unlink()
        list_workers(client)[0].kill()
        assert client.process.wait(30) == 1
        assert "step.onnx is missing" in client.log.read_text()


@pytest.mark.parametrize("threads", [1, 2])
def test_sigterm_finishes_accepted_requests(threads, tmp_path):
    with serve_with_faults("--threads", threads) as client:
        with block_worker(client, tmp_path) as post:
            queued = [post(VALID_REQUEST) for _ in range(20)]
            names = "keyphrase_queue_documents", "keyphrase_queue_duration_seconds_count"
            wait_until(lambda: sum(read_metric(client, name) for name in names) >= 21)
            for process in (*list_workers(client), client.process):  # as a service manager does
                process.terminate()
            server = psutil.Process(client.process.pid)
            wait_until(
                lambda: all(
                    connection.status != "LISTEN" for connection in server.net_connections()
                )
            )
        assert [future.result().status_code for future in (post.blocked_request, *queued)] == [
            200
        ] * 21
        assert client.process.wait(30) == 0


def test_sigterm_waits_no_longer_than_the_shutdown_timeout(tmp_path):
    with (
        serve_with_faults("--threads", 1, "--shutdown-timeout", 1) as client,
        block_worker(client, tmp_path) as post,
    ):
        client.process.terminate()
        assert get_status_and_code(post.blocked_request.result()) == (503, "shutting_down")
        assert client.process.wait(30) == 0


def test_a_full_log_pipe_does_not_block_the_service():
    command = KEYPHRASE, "serve", "--port", "0", "--threads", "1"
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=build_environment()) as process:
        try:
            url = json.loads(process.stderr.readline())["message"].split()[-1]
            with httpx.Client(base_url=url, trust_env=False) as client:
                assert all(client.get("/model").is_success for _ in range(1000))
        finally:
            process.terminate()
        assert process.wait(30) == 0


def run_failing_server(*arguments, **variables):
    command = [KEYPHRASE, "serve", *map(str, arguments)]
    variables = build_environment(**{"KEYPHRASE_PORT": "0"} | variables)
    completed = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert completed.returncode != 0
    [line] = completed.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("PORT", "eighty"),
        ("DEVICE", "tpu"),
        ("MAX_QUEUE", "0"),
        ("TIMEOUT", "nan"),
        ("API_KEY", " "),
        ("API_KEY", ""),
        ("HOST", " "),
    ],
)
def test_a_bad_setting_stops_start_up_with_one_line(variable, value):
    assert f"KEYPHRASE_{variable}" in run_failing_server(**{f"KEYPHRASE_{variable}": value})


def test_a_busy_port_stops_start_up_with_one_line(client):
    assert run_failing_server("--port", client.base_url.port).startswith("keyphrase: cannot listen")


def test_a_missing_corrupt_or_too_new_bundle_stops_start_up_with_one_line(tmp_path):
    bundle = tmp_path / "bundle"
    assert "is not a model bundle" in run_failing_server("--model", bundle)
    shutil.copytree(SHIPPED, bundle)
    (bundle / "step.onnx").write_text("junk")
    assert "step.onnx does not match" in run_failing_server("--model", bundle)
    (bundle / "manifest.json").write_text('{"format_version": 99}')
    assert "newer release" in run_failing_server("--model", bundle)
