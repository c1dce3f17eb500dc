"""Clients that stall or send slowly, against a real server process."""

import socket
import time
from contextlib import ExitStack
from select import select

import pytest
from faulty import VALID_REQUEST
from processes import read_metric, start_server

MAX_BODY_BYTES = 400_000
LARGE_BATCH = {"documents": [VALID_REQUEST] * 600}


@pytest.fixture(scope="module")
def short_timeout_client():
    with start_server("--threads", 1, "--read-timeout", 0.5) as client:
        yield client


def open_connection(client, sent=b""):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    connection.sendall(sent)
    return connection


def build_headers(length):
    return b"POST /keyphrases HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % length


def send_slowly(connection, chunk):
    for _ in range(200):
        connection.sendall(chunk)
        time.sleep(0.05)


def test_stalled_uploads_block_no_request_and_their_memory_is_bounded():
    limits = "--max-queue", 20_000, "--max-body-bytes", MAX_BODY_BYTES
    with start_server("--threads", 1, *limits) as client, ExitStack() as stack:
        incomplete_request = build_headers(MAX_BODY_BYTES) + b" " * (MAX_BODY_BYTES - 1)
        stalled = [
            stack.enter_context(open_connection(client, incomplete_request)) for _ in range(6)
        ]
        for _ in range(2):  # the budget is four bodies
            [dropped, *_], _, _ = select(stalled, [], [], 30)
            assert dropped.recv(12) == b"HTTP/1.1 429"
            stalled.remove(dropped)
        assert client.post("/keyphrases/batch", json=LARGE_BATCH).is_success
        assert client.post("/keyphrases", json=VALID_REQUEST).is_success
        assert read_metric(client, "keyphrase_queue_characters") == 0


def test_a_stalled_body_gets_408_and_a_slow_one_is_read(short_timeout_client):
    with open_connection(short_timeout_client, build_headers(9) + b"{") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 408"
    body = b'{"title":"Graph cuts"}'
    with open_connection(short_timeout_client, build_headers(len(body))) as slow:
        for byte in body:
            slow.sendall(bytes([byte]))
            time.sleep(0.04)
        assert slow.recv(12) == b"HTTP/1.1 200"


def test_a_connection_that_sends_nothing_is_closed(short_timeout_client):
    with open_connection(short_timeout_client) as silent:
        assert silent.recv(1) == b""


@pytest.mark.parametrize(
    ("start", "chunk"),
    [
        (b"POST /keyphrases HTTP/1.1\r\n", b"A: b\r\n"),
        (b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n", b"\r\n"),
        (build_headers(2**30), b" "),
    ],
    ids=["headers", "blank lines after a request", "a refused body"],
)
def test_a_connection_that_never_completes_a_request_is_closed(short_timeout_client, start, chunk):
    with open_connection(short_timeout_client, start) as connection, pytest.raises(ConnectionError):
        send_slowly(connection, chunk)


def test_oversized_headers_abort_the_connection(client):
    with (
        open_connection(client, b"GET /health HTTP/1.1\r\nA: ") as connection,
        pytest.raises(ConnectionError),
    ):
        connection.sendall(b"a" * 2**26)


def test_the_read_timeout_does_not_apply_to_an_idle_connection(short_timeout_client):
    request = b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n"
    with (
        open_connection(short_timeout_client, request) as connection,
        connection.makefile("rb") as responses,
    ):
        time.sleep(1)
        connection.sendall(request.replace(b"a\r\n", b"a\r\nConnection: close\r\n"))
        assert responses.read().count(b"200 OK") == 2
