"""A real server whose engine can be made to fail or block: see faults/sitecustomize.py."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from processes import ROOT, start_server, wait_until

from keyphrase.model.workers.cores import count_usable_cores

VALID_REQUEST = {"title": "Graph cuts for image segmentation"}
needs_processes = pytest.mark.skipif(
    count_usable_cores(2) < 2, reason="one core has no worker process"
)


def serve_with_faults(*arguments, **variables):
    """Return a context like `start_server`, for a server whose engine has injected faults."""
    faults_directory = str(ROOT / "tests" / "support" / "faults")
    python_path = os.pathsep.join(filter(None, [faults_directory, os.environ.get("PYTHONPATH")]))
    return start_server("--device", "cpu", *arguments, PYTHONPATH=python_path, **variables)


@contextmanager
def block_worker(client, directory, abstract=""):
    """Block one worker on a request, whose future is `post.blocked_request`.

    Yield `post`, which sends a request from another thread and returns its future.
    """
    lock_file = directory / "hold"
    with ThreadPoolExecutor(64) as executor:

        def post(body, route="/keyphrases"):
            return executor.submit(client.post, route, json=body)

        post.blocked_request = post({"title": f"HOLD {lock_file}", "abstract": abstract})
        try:
            wait_until(lock_file.exists)
            yield post
        finally:
            lock_file.unlink()
