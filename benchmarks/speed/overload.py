"""The behaviour of a one-core server under overload, and when it gets SIGTERM under load."""

import asyncio
import gc
import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

import aiohttp
import click

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_FILE
from benchmarks.support.http_load import send_requests
from benchmarks.support.processes import CPU_CORES, Server, run_server
from keyphrase.model import load
from keyphrase.service.files.records import read_records

_CAPACITY_CLIENT_COUNT = 128


class OpenLoopLoad:
    """Sends requests on a fixed schedule, without waiting for responses, and counts the outcomes.

    `expected_keys[i]` has the keys of the present phrases that are expected for `bodies[i]`.
    """

    def __init__(
        self, server: Server, bodies: list[dict[str, str]], expected_keys: list[list[str]]
    ) -> None:
        self._server, self._expected_keys = server, expected_keys
        self._payloads = [json.dumps(body).encode() for body in bodies]
        self.outcomes: Counter[str] = Counter()
        self.memory_samples: list[float] = []  # the server's resident MB, once per second

    async def generate_load(
        self, rate: float, seconds: float, terminate_after: float | None = None
    ) -> float:
        """Send `rate` requests per second for `seconds`, and return the time to the last response.

        If `terminate_after` is given, the server gets SIGTERM after that many seconds.
        """
        start_time, sent_count = time.perf_counter(), 0
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
            asyncio.TaskGroup() as tasks,
        ):
            while (elapsed := time.perf_counter() - start_time) < seconds:
                for index in range(sent_count, sent_count := max(sent_count, int(elapsed * rate))):
                    tasks.create_task(self._send_request(session, index % len(self._payloads)))
                if terminate_after is None and elapsed >= len(self.memory_samples):
                    self.memory_samples.append(self._server.resident_megabytes)
                if terminate_after and elapsed >= terminate_after:
                    self._server.process.terminate()
                    terminate_after = float("inf")
                await asyncio.sleep(0.002)
        return time.perf_counter() - start_time

    async def _send_request(self, session: aiohttp.ClientSession, index: int) -> None:
        url = f"{self._server.url}/keyphrases"
        try:
            async with session.post(url, data=self._payloads[index]) as response:
                body = json.loads(await response.read())
                self.outcomes[self._classify_response(response, body, index)] += 1
        except aiohttp.ClientConnectorError:
            self.outcomes["connection refused"] += 1
        except aiohttp.ClientError as error:
            self.outcomes[f"LOST: {type(error).__name__}"] += 1

    def _classify_response(self, response: aiohttp.ClientResponse, body: Any, index: int) -> str:
        """Return the outcome of request `index`: its status, flagged if `body` is incorrect."""
        if response.status == 200:
            keys = {phrase["key"] for phrase in body["present"]}
            return "200" if keys == set(self._expected_keys[index]) else "200, WRONG ANSWER"
        is_valid = list(body["error"]) == ["code", "message"] and "Retry-After" in response.headers
        return f"{response.status} {body['error']['code']}" + ", WRONG SHAPE" * (not is_valid)


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("file", type=EXISTING_FILE)
@click.option("--seconds", default=60, help="The duration of the overload.")
@click.option("--times", "load_factor", default=5.0, help="The load, as a multiple of capacity.")
def main(file: Path, seconds: int, load_factor: float) -> None:
    """Start a local server, overload it with the papers in FILE, and print the outcomes."""
    papers = [record.paper for record in read_records([file])]
    bodies = [{"title": paper.title, "abstract": paper.abstract} for paper in papers]
    with load(device="cpu") as model:
        expected_keys = [[p.key for p in result.present] for result in model.generate_many(papers)]
    with run_server(CPU_CORES[:1], "--device", "cpu") as server:
        url = f"{server.url}/keyphrases"
        send_requests(url, bodies, _CAPACITY_CLIENT_COUNT)  # warms the word caches
        capacity = len(bodies) / send_requests(url, bodies, _CAPACITY_CLIENT_COUNT).seconds
        before_ms = 1000 * send_requests(url, bodies[:1] * 20, client_count=1).p50_seconds
        gc.disable()  # a collection pause would open more connections, lengthening the next pause
        overload = OpenLoopLoad(server, bodies, expected_keys)
        elapsed = asyncio.run(overload.generate_load(load_factor * capacity, seconds))
        after_ms = 1000 * send_requests(url, bodies[:1], client_count=1).p50_seconds
        print(f"capacity: {capacity:.0f} papers/s from {_CAPACITY_CLIENT_COUNT} clients")
        print(f"offered: {overload.outcomes.total() / seconds / capacity:.1f} times that")
        print(f"outcomes: {dict(overload.outcomes)}")
        print(f"completed: {overload.outcomes['200'] / elapsed / capacity:.0%} of capacity")
        print(f"resident MB, every 10 s: {list(map(round, overload.memory_samples[9::10]))}")
        print(f"one request: {before_ms:.1f} ms before, {after_ms:.1f} ms just after")
        shutdown = OpenLoopLoad(server, bodies, expected_keys)
        asyncio.run(shutdown.generate_load(2 * capacity, seconds=8, terminate_after=4))
        print(f"SIGTERM under load: {dict(shutdown.outcomes)}, exit status {server.process.wait()}")


if __name__ == "__main__":
    main()
