"""A closed-loop HTTP load generator: a client sends its next request when it gets a response."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
import numpy as np


@dataclass(frozen=True)
class LoadResult:
    """The wall time of a load test, and percentiles of its requests' latencies."""

    seconds: float
    p50_seconds: float
    p99_seconds: float


def send_requests(url: str, bodies: Sequence[object], client_count: int) -> LoadResult:
    """POST `bodies` as JSON to `url` from `client_count` clients, and return the timings."""
    payloads = [json.dumps(body).encode() for body in bodies]
    return asyncio.run(_send_payloads(url, payloads, client_count))


async def _send_payloads(url: str, payloads: list[bytes], client_count: int) -> LoadResult:
    pending, latencies = iter(payloads), []
    connector = aiohttp.TCPConnector(limit=client_count)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:

        async def run_client() -> None:
            for payload in pending:
                send_time = time.perf_counter()
                async with session.post(url, data=payload) as response:
                    await response.read()
                latencies.append(time.perf_counter() - send_time)

        start_time = time.perf_counter()
        await asyncio.gather(*(run_client() for _ in range(client_count)))
        seconds = time.perf_counter() - start_time
    return LoadResult(seconds, *np.percentile(latencies, [50, 99]))
