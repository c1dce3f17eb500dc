"""Run the installed command as a user would."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
KEYPHRASE = Path(sys.executable).parent / "keyphrase"


def build_environment(**extra):
    """Return this process's variables without the KEYPHRASE_* ones, and with `extra`."""
    return {
        name: value for name, value in os.environ.items() if not name.startswith("KEYPHRASE_")
    } | extra


def run_keyphrase(*arguments, check=True, **options):
    """Run the command with `arguments`, and return the completed process.

    A traceback fails the test, and so does a non-zero status if `check` is true.
    """
    completed = subprocess.run(
        [KEYPHRASE, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=build_environment(),
        timeout=600,
        **options,
    )
    assert "Traceback" not in completed.stderr, completed.stderr
    assert not check or completed.returncode == 0, completed.stderr
    return completed


def wait_until(condition, timeout=90):
    """Poll `condition` for up to `timeout` seconds, and return its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.05)
    return value


@contextmanager
def run_in_background(command, **options):
    """Run `command` in the background, and yield the process and the path of its log."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        try:
            yield process, Path(log.name)
        finally:
            process.terminate()
            process.wait(30)


@contextmanager
def start_server(*arguments, command=KEYPHRASE, cwd=None, **variables):
    """Start a real server, and yield a client that has its `process` and `log` as attributes."""
    variables = build_environment(**{"KEYPHRASE_PORT": "0"} | variables)
    with run_in_background([command, "serve", *arguments], env=variables, cwd=cwd) as (
        process,
        log,
    ):

        def find_logged_url():
            assert process.poll() is None, log.read_text()
            return re.search(r'at (http://[^"]+)"', log.read_text())

        url, limits = wait_until(find_logged_url)[1], httpx.Limits(max_connections=None)
        with httpx.Client(base_url=url, timeout=120, trust_env=False, limits=limits) as client:
            client.process, client.log = process, log
            yield client


def read_metric(client, name, **labels):
    """Return the sum of the server's series that have the metric `name` and these `labels`."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(
        sample.value
        for sample in samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def get_status_and_code(response):
    """Return the status and the error code of `response`."""
    return response.status_code, response.json()["error"]["code"]


def find_free_port():
    """Return a TCP port that is free on the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_responding(url):
    """Return True if a GET of `url` succeeds."""
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
