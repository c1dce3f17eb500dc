"""The bounded queue, deadlines and fairness, against a real server process."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from faulty import VALID_REQUEST, block_worker, serve_with_faults
from processes import ROOT, get_status_and_code, read_metric, wait_until

LONG_TEXT = "Graph cuts segment images. " * 5000


def wait_until_queued(client, documents):
    wait_until(lambda: read_metric(client, "keyphrase_queue_documents") == documents)


def test_a_full_queue_rejects_by_cost_and_neither_size_class_starves_the_other(tmp_path):
    # A quarter of it is for small requests: ten short papers.
    with serve_with_faults("--threads", 1, "--max-queue", 20_000) as client:
        with block_worker(client, tmp_path) as post:
            admitted = [post({"documents": [{"title": "Cuts " * 50}] * 100}, "/keyphrases/batch")]
            wait_until_queued(client, 100)
            admitted += [
                post({"documents": [VALID_REQUEST] * 8}, "/keyphrases/batch"),
                post(VALID_REQUEST),
            ]
            wait_until_queued(client, 109)
            rejected = [
                client.post("/keyphrases", json=VALID_REQUEST),
                client.post("/keyphrases", json={"abstract": LONG_TEXT}),
                client.post(
                    "/keyphrases/batch", content=iter([json.dumps(VALID_REQUEST).encode()])
                ),
                client.post("/keyphrases/score", json=VALID_REQUEST | {"keyphrases": ["cuts"]}),
            ]
            assert {get_status_and_code(response) for response in rejected} == {(429, "overloaded")}
            assert all(int(response.headers["retry-after"]) >= 1 for response in rejected)
            assert read_metric(client, "keyphrase_refusals_total", reason="overloaded") == 4
            assert client.get("/health").is_success
        assert all(future.result().is_success for future in admitted)
        assert read_metric(client, "keyphrase_queue_characters") == 0


def test_jobs_are_cancelled_on_deadline_and_on_client_disconnection(tmp_path):
    with serve_with_faults("--threads", 1, "--timeout", 3) as client:
        with block_worker(client, tmp_path):
            with pytest.raises(httpx.ReadTimeout):
                client.post(
                    "/keyphrases/batch", json={"documents": [VALID_REQUEST] * 100}, timeout=0.5
                )
            wait_until(
                lambda: read_metric(client, "keyphrase_refusals_total", reason="client_left")
            )
            with socket.create_connection(("127.0.0.1", client.base_url.port)) as slow_connection:
                slow_connection.sendall(
                    b"POST /keyphrases HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{"
                )
                late_response = client.post("/keyphrases", json=VALID_REQUEST)
                assert slow_connection.recv(12) == b"HTTP/1.1 408"
        assert get_status_and_code(late_response) == (503, "deadline_exceeded")
        assert "KEYPHRASE_TIMEOUT" in late_response.text
        assert client.post("/keyphrases", json=VALID_REQUEST).is_success
        wait_until_queued(client, 0)
        assert read_metric(client, "keyphrase_batch_size_sum") == 2  # the blocked one and the last


@pytest.mark.parametrize("threads", [1, 2])
def test_long_documents_leave_a_worker_for_other_requests(threads, tmp_path):
    with serve_with_faults("--threads", threads) as client:
        with block_worker(client, tmp_path, abstract=LONG_TEXT) as post:
            second_long = post({"abstract": LONG_TEXT})
            wait_until_queued(client, 1)
            assert client.post("/keyphrases", json=VALID_REQUEST).is_success
            assert client.post(
                "/keyphrases/batch", json={"documents": [VALID_REQUEST] * 100}
            ).is_success
            assert not second_long.done()
        assert second_long.result().is_success


def test_the_documented_bulk_client_retries_on_a_full_queue(tmp_path, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.S)
    exec(code, documented := {})
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    documents = [VALID_REQUEST | {"id": number} for number in range(600)]
    with (
        serve_with_faults("--threads", 1, "--max-queue", 20_000) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        with block_worker(client, tmp_path, abstract=LONG_TEXT):
            results = thread.submit(list, documented["keyphrases"](documents, client.base_url))
            wait_until(lambda: read_metric(client, "keyphrase_refusals_total", reason="overloaded"))
        assert [result["id"] for result in results.result() if result["present"]] == list(
            range(600)
        )


def test_exclusions_and_phrases_to_score_count_towards_the_cost(tmp_path):
    letters = ["a"] * 1000  # 4 KB of JSON, which costs as much as ten abstracts
    with serve_with_faults("--threads", 1) as client, block_worker(client, tmp_path) as post:
        post(VALID_REQUEST | {"exclude": letters * 2})
        post(VALID_REQUEST | {"keyphrases": letters}, "/keyphrases/score")
        wait_until_queued(client, 2)
        assert read_metric(client, "keyphrase_queue_characters", size="large") > 30_000
        assert read_metric(client, "keyphrase_queue_characters", size="small") > 15_000
