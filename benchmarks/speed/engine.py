"""The tables of docs/performance.md: our engine and its peers, on the same papers and cores."""

import compileall
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from statistics import median

import click

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_FILE
from benchmarks.support.datasets import write_jsonl
from benchmarks.support.http_load import send_requests
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import (
    CPU_CORES,
    KEYPHRASE_EXECUTABLE,
    ProcessResult,
    run_pinned,
    run_server,
)
from keyphrase.service.files.records import read_records

type Metrics = Iterator[tuple[str, float]]  # (name, value)
_REPOSITORY_ROOT = Path(__file__).parents[2]
_ONE_CORE, _TWO_CORES = CPU_CORES[:1], CPU_CORES[:2]
_MAX_PAPERS_BY_SYSTEM = {"eager PyTorch": 300, "YAKE": 300, "KeyBERT": 20}  # the slow systems
_MAX_LATENCY_PAPERS = 300
_ABSTRACTS_PER_LONG_PAPER = 10
_GENERATE_THROUGHPUT = "generate, 1 core: papers/s"
# By row name: the metrics that are its numerator and denominator.
_RATIOS = {
    "generate against yake-rust": (_GENERATE_THROUGHPUT, "yake-rust, command, 1 core: papers/s"),
    "Python against yake-rust, after start-up": (
        "ours, Python, 1 core: papers/s",
        "yake-rust, Python, 1 core: papers/s",
    ),
    "Time outside the graphs against yake-rust's whole time": (
        "ours: ms a paper outside the graphs",
        "yake-rust: ms a paper outside the graphs",
    ),
    "Two cores against two runs side by side": (
        "generate, 2 cores: papers/s",
        "generate, two runs side by side: papers/s",
    ),
    "HTTP latency against YAKE's in-process": (
        "HTTP, 1 core, 1 clients: p50 ms",
        "YAKE, alone: ms",
    ),
    "HTTP from 64 clients against generate": (
        "HTTP, 1 core, 64 clients: papers/s",
        _GENERATE_THROUGHPUT,
    ),
    "/keyphrases/batch against generate": (
        "HTTP, batches of 1,000: papers/s",
        _GENERATE_THROUGHPUT,
    ),
    "Time with top 5 and scores": (_GENERATE_THROUGHPUT, "generate, top 5 and scores: papers/s"),
    "Time for ten times the length": ("ours, Python, 1 core: papers/s", "ours, long: papers/s"),
    "Memory for ten times the length": ("ours, long: peak MB", "ours: peak MB"),
    "Time to ready against the imports'": ("serve: seconds to ready", "imports: seconds"),
    "Share of the matrix rate": ("engine: GFLOP/s", "core: GFLOP/s"),
}


class SpeedBenchmark:
    """The measurements on the papers of one file. Temporary inputs are written to `directory`."""

    def __init__(
        self, file: Path, directory: Path, device: str, keybert_python: str | None
    ) -> None:
        papers = (record.paper for record in read_records([file]))
        self.papers = [{"title": paper.title, "abstract": paper.abstract} for paper in papers]
        self.directory, self.device = directory, device
        systems = "ours", "eager PyTorch", "yake-rust", "YAKE"
        self.interpreters = dict.fromkeys(systems, sys.executable)
        self.interpreters |= {"KeyBERT": keybert_python} if keybert_python else {}

    def measure_all(self) -> Metrics:
        """Yield one sample of every metric, as (name, value)."""
        yield from self._measure_command_line()
        for system in self.interpreters:
            yield from self._measure_python_api(system)
        yield from self._measure_http()

    def _measure_command_line(self) -> Metrics:
        count = len(self.papers)
        prefix = [KEYPHRASE_EXECUTABLE, "generate", "--device", self.device]
        command = [*prefix, self._write_papers("all", self.papers)]
        yield _GENERATE_THROUGHPUT, count / (default := run_pinned(command, _ONE_CORE)).seconds
        yield "generate: peak MB", default.peak_megabytes
        top_5 = run_pinned([*command, "--top-k", 5, "--scores"], _ONE_CORE)
        yield "generate, top 5 and scores: papers/s", count / top_5.seconds
        for cores in {2: _TWO_CORES, len(CPU_CORES): CPU_CORES}.values():
            seconds = run_pinned(command, cores).seconds
            yield f"generate, {len(cores)} cores: papers/s", count / seconds
        shards = [[*prefix, self._write_papers(f"shard-{n}", self.papers[n::2])] for n in (0, 1)]
        with ThreadPoolExecutor(2) as executor:
            results = executor.map(run_pinned, shards, ([core] for core in _TWO_CORES))
            seconds = max(result.seconds for result in results)
            yield "generate, two runs side by side: papers/s", count / seconds

    def _measure_python_api(self, system: str) -> Metrics:
        papers = self.papers[: _MAX_PAPERS_BY_SYSTEM.get(system)]
        result = self._run_extractor(system, papers, "stream", _ONE_CORE)
        seconds = result.metrics["total_seconds"]
        throughput = len(papers) / seconds
        yield f"{system}, command, 1 core: papers/s", len(papers) / result.seconds
        yield f"{system}, Python, 1 core: papers/s", throughput
        yield f"{system}: seconds to start and stop", result.seconds - seconds
        non_graph_seconds = seconds - result.metrics["graph_seconds"]
        yield f"{system}: ms a paper outside the graphs", 1000 * non_graph_seconds / len(papers)
        yield f"{system}: peak MB", result.peak_megabytes

        result = self._run_extractor(system, papers, "stream", _TWO_CORES)
        yield f"{system}, Python, 2 cores: papers/s", len(papers) / result.metrics["total_seconds"]

        result = self._run_extractor(system, papers[:_MAX_LATENCY_PAPERS], "single", _ONE_CORE)
        yield f"{system}, alone: ms", 1000 * result.metrics["median_seconds"]

        long_papers = [
            group[0] | {"abstract": " ".join(paper["abstract"] for paper in group)}
            for group in batched(papers, _ABSTRACTS_PER_LONG_PAPER, strict=False)
        ]
        result = self._run_extractor(system, long_papers, "stream", _ONE_CORE)
        yield f"{system}, long: papers/s", len(long_papers) / result.metrics["total_seconds"]
        yield f"{system}, long: peak MB", result.peak_megabytes

        if system == "ours" and self.device == "cpu":
            sample = self._write_papers("sample", papers[:: max(1, len(papers) // 40)])
            result = run_pinned([sys.executable, "-m", "benchmarks.speed.flops", sample], _ONE_CORE)
            yield "engine: GFLOP/s", throughput * result.metrics["flops_per_paper"] / 1e9
            yield "core: GFLOP/s", result.metrics["peak_flops_per_second"] / 1e9

    def _measure_http(self) -> Metrics:
        imports = run_pinned([sys.executable, "-c", "import fastapi, onnxruntime, nltk"], _ONE_CORE)
        yield "imports: seconds", imports.seconds
        with run_server(_ONE_CORE, "--device", self.device) as server:
            bodies = [{"documents": batch} for batch in batched(self.papers, 1000, strict=False)]
            result = send_requests(f"{server.url}/keyphrases/batch", bodies, client_count=1)
            yield "HTTP, batches of 1,000: papers/s", len(self.papers) / result.seconds
        for cores, cores_label in ((_ONE_CORE, "1 core"), (_TWO_CORES, "2 cores")):
            for client_count in (1, 16, 64, 128):
                # A new server for every measurement, so that its word caches start empty.
                with run_server(cores, "--device", self.device) as server:
                    papers = self.papers[: _MAX_LATENCY_PAPERS if client_count == 1 else None]
                    result = send_requests(f"{server.url}/keyphrases", papers, client_count)
                    label = f"HTTP, {cores_label}, {client_count} clients"
                    yield f"{label}: papers/s", len(papers) / result.seconds
                    yield f"{label}: p50 ms", 1000 * result.p50_seconds
                    yield f"{label}: p99 ms", 1000 * result.p99_seconds
                    if client_count == 128:
                        yield f"serve, {cores_label}: resident MB", server.resident_megabytes
                    if cores is _ONE_CORE:
                        yield "serve: seconds to ready", server.startup_seconds

    def _run_extractor(
        self, system: str, papers: Sequence[object], mode: str, cores: list[int]
    ) -> ProcessResult:
        """Run `benchmarks.speed.extractors` under the interpreter that has `system` installed."""
        command = self.interpreters[system], "-m", "benchmarks.speed.extractors", system
        return run_pinned([*command, self._write_papers("input", papers), mode, self.device], cores)

    def _write_papers(self, stem: str, papers: Sequence[object]) -> Path:
        return write_jsonl(papers, self.directory / f"{stem}.jsonl")


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--device", default="cpu", help="cpu or cuda.")
@click.option("--keybert", "keybert_python", metavar="PYTHON", help="An interpreter with KeyBERT.")
@click.option("--rounds", "round_count", type=click.IntRange(min=1), default=3, help="Repetitions.")
def main(files: Sequence[Path], device: str, keybert_python: str | None, round_count: int) -> None:
    """Print the throughput, latency and memory of every system, with a column per file of FILES.

    A round measures every metric once, and the table shows the median over the rounds.
    """
    if len(CPU_CORES) < 2:
        raise click.ClickException(f"{len(CPU_CORES)} CPU core is available, expected at least 2")
    # pip byte-compiles the peers. Under PYTHONDONTWRITEBYTECODE nothing would compile our editable
    # install, which would inflate its start-up time.
    for package in ("model", "service"):
        compileall.compile_dir(_REPOSITORY_ROOT / package, quiet=1)
    columns = []
    for file in files:
        samples = defaultdict(list)
        with tempfile.TemporaryDirectory() as directory:
            benchmark = SpeedBenchmark(file, Path(directory), device, keybert_python)
            for _ in range(round_count):
                for name, value in benchmark.measure_all():
                    samples[name].append(value)
        medians = {name: median(values) for name, values in samples.items()}
        ratios = {
            name: medians[numerator] / medians[denominator]
            for name, (numerator, denominator) in _RATIOS.items()
            if numerator in medians
        }
        columns.append(ratios | medians)
    print_header("", *(file.name for file in files))
    for name in columns[0]:
        print_row(name, *(f"{c[name]:.{0 if c[name] >= 100 else 2}f}" for c in columns))


if __name__ == "__main__":
    main()
