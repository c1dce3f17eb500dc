"""The report's steps for inference: equality with the CPU, and speed by Python and by HTTP."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import batched, cycle, islice
from pathlib import Path
from statistics import median

import click

from benchmarks.gpu.sample import (
    add_step_parameters,
    print_measurement,
    query_gpu,
)
from benchmarks.support.datasets import read_papers_with_labels
from benchmarks.support.http_load import send_requests
from benchmarks.support.processes import CPU_CORES, measure_resident_megabytes, run_server
from keyphrase.model import Options, Paper, Result, load
from keyphrase.model.bundle.manifest import find_bundle
from keyphrase.model.schema import Device

_PARITY_PAPERS_PER_SECOND = 500  # of --seconds
_BATCH_SIZE, _BATCH_CLIENTS, _SINGLE_CLIENTS = 50, 16, 128


@click.group(help=__doc__)
def run_step() -> None:
    pass


@run_step.command("parity")
@add_step_parameters
def compare_with_cpu(subject: str, sample: Path, device: Device, seconds: float) -> None:
    """Print how many of the model's lists on the device equal those on the CPU."""
    papers = read_papers_with_labels(sample)[: round(_PARITY_PAPERS_PER_SECOND * seconds)]
    with (
        load(find_bundle(subject), "cpu") as reference,
        load(find_bundle(subject), device, threads=1) as model,
    ):
        for name, options in (("Default", Options()), ("Top-5", Options(top_k=5))):
            actual, expected = (m.generate_many(papers, options) for m in (model, reference))
            pairs = zip(map(_list_texts, actual), map(_list_texts, expected), strict=True)
            equal_count = sum(left == right for left, right in pairs)
            print_measurement(
                f"{name} lists equal to the CPU's", f"{equal_count:,} of {len(papers):,}"
            )


@run_step.command("python")
@add_step_parameters
def measure_python(subject: str, sample: Path, device: Device, seconds: float) -> None:
    """Print the throughput, latency and memory of `generate_many` and `generate`."""
    papers, core_count = read_papers_with_labels(sample), len(CPU_CORES)
    settings = [(device, 1), (device, min(4, core_count)), (device, core_count)]
    for target, threads in dict.fromkeys([*settings, ("cpu", 1), ("cpu", core_count)]):
        _measure_model(subject, papers, target, threads, seconds)


@run_step.command("http")
@add_step_parameters
def measure_http(subject: str, sample: Path, device: Device, seconds: float) -> None:
    """Print the throughput and latency of a server on all cores but the client's."""
    bodies = [{"title": p.title, "abstract": p.abstract} for p in read_papers_with_labels(sample)]
    batches = [{"documents": chunk} for chunk in batched(bodies, _BATCH_SIZE, strict=False)]
    cores = CPU_CORES[1:] or CPU_CORES
    for target in dict.fromkeys([device, "cpu"]):
        arguments = "--model", find_bundle(subject), "--device", target, "--threads", len(cores)
        with run_server(cores, *arguments) as server:
            name, url = f"HTTP, {target}, {len(cores)} workers", f"{server.url}/keyphrases"
            _measure_route(name, f"{url}/batch", batches, _BATCH_SIZE, _BATCH_CLIENTS, seconds)
            for client_count in (_SINGLE_CLIENTS, 1):
                _measure_route(name, url, bodies, 1, client_count, seconds / 2)


def _measure_model(
    bundle: str, papers: Sequence[Paper], device: Device, threads: int, seconds: float
) -> None:
    name, stream = f"Python, {device}, {threads} worker{'s' * (threads > 1)}", cycle(papers)
    idle_megabytes = int(query_gpu("memory.used"))
    with load(find_bundle(bundle), device, threads=threads) as model:

        def time_papers(count: int) -> float:
            start_time = time.perf_counter()
            deque(model.generate_many(islice(stream, count)), 0)
            return time.perf_counter() - start_time

        time_papers(1)
        # A pool starts most of its workers only once there is a backlog.
        count = _warm_up(time_papers, seconds, seconds * (3 if threads > 1 else 0.5))
        value = (
            f"{count / time_papers(count):,.0f} papers/s; {measure_resident_megabytes():,.0f} MB"
        )
        if device == "cuda":
            value += f", and {int(query_gpu('memory.used')) - idle_megabytes:,} MB on the GPU"
        print_measurement(name, value)
        if threads == 1:
            latencies = [time_papers(1) for _ in range(round(15 * seconds) + 1)]
            print_measurement(f"{name}, one paper", f"median {1000 * median(latencies):.1f} ms")


def _measure_route(
    name: str,
    url: str,
    bodies: Sequence[object],
    papers_per_request: int,
    client_count: int,
    seconds: float,
) -> None:
    stream = cycle(bodies)

    def time_requests(count: int) -> float:
        return send_requests(url, list(islice(stream, count)), client_count).seconds

    count = _warm_up(time_requests, seconds, seconds / 2)
    result = send_requests(url, list(islice(stream, count)), client_count)
    print_measurement(
        f"{name}, {client_count} × {papers_per_request} papers at a time",
        f"{count * papers_per_request / result.seconds:,.0f} papers/s; "
        f"median {1000 * result.p50_seconds:.1f} ms, p99 {1000 * result.p99_seconds:.1f} ms",
    )


def _warm_up(time_items: Callable[[int], float], seconds: float, warm_up_seconds: float) -> int:
    """Call `time_items` for `warm_up_seconds`, and return a count that takes it about `seconds`."""
    count, deadline = 8, time.perf_counter() + warm_up_seconds
    while True:
        rate = count / time_items(count)
        if time.perf_counter() > deadline:
            return max(1, round(rate * seconds))
        count = max(1, min(4 * count, round(rate * seconds)))


def _list_texts(result: Result) -> list[list[str]]:
    return [[phrase.text for phrase in side] for side in (result.present, result.absent)]


if __name__ == "__main__":
    run_step()
