"""The interface of a worker, which turns tasks into results, and its in-process implementation."""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from keyphrase.model.bundle.manifest import Manifest, find_shipped_bundle, read_manifest
from keyphrase.model.errors import DeviceError, GpuLostError, InputError, WorkerError
from keyphrase.model.inference.runtime import BatchSize
from keyphrase.model.schema import Device, Options, Paper, Result, ScoreRequest, Scores
from keyphrase.model.workers.forking import block_fork

if TYPE_CHECKING:
    from keyphrase.model.engine import Engine

_WARM_UP_PAPER = Paper("Graph cuts for image segmentation", "We segment images with graph cuts.")
_LOG = logging.getLogger(__name__)


class Task(NamedTuple):
    paper: Paper
    request: Options | ScoreRequest


class Output(NamedTuple):
    results: list[Result | Scores | InputError]  # one for each task
    batches: list[BatchSize]


class Worker(Protocol):
    max_threads: int  # the number of threads that may call `run` concurrently

    @property
    def has_died(self) -> bool: ...

    def start(self) -> None:
        """Begin loading, without waiting. A worker that was closed can start again."""

    def wait_until_ready(self) -> str:
        """Wait until the engine is loaded, and return the name of its device."""

    def run(self, tasks: Sequence[Task]) -> Output:
        """Return the output of `tasks`. Raise WorkerError and set `has_died` if the worker dies."""

    def abort(self) -> bool:
        """Kill the worker, from any thread. Return False if it cannot be killed."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class EngineSettings:
    bundle: Path
    manifest: Manifest
    device: Device
    gpu_memory: int
    extra_bundles: tuple[tuple[Path, Manifest], ...] = ()  # for languages that `bundle` lacks

    def open_engine(self) -> Engine:
        """Return an engine that falls back to `extra_bundles`, then to the shipped bundles."""
        engine = self.open_engine_without_fallback()
        return replace(
            engine,
            fallback_engines=_FallbackEngines(
                replace(self, device=cast(Device, engine.runtime.device))
            ),
        )

    def open_engine_without_fallback(self) -> Engine:
        """Return an engine for `bundle` only, with no fallback for other languages."""
        return self.start_on_best_device(EngineSettings._load_engine)

    def start_on_best_device[Value](self, start: Callable[[EngineSettings], Value]) -> Value:
        """Return the result of `start` for these settings, with `device` resolved to one device.

        `auto` tries CUDA first, and falls back to the CPU.
        """
        if self.device != "auto":
            return start(self)
        if _has_cuda_provider():
            try:
                return start(replace(self, device="cuda"))
            except (DeviceError, WorkerError) as error:
                _LOG.warning("running on the CPU: %s", error)
        return start(replace(self, device="cpu"))

    def _load_engine(self) -> Engine:
        """Load the bundle on `device`, and return its engine after a warm-up."""
        # Imported here, so that a process whose workers are subprocesses starts quickly.
        from keyphrase.model.bundle.lexicon import Lexicon
        from keyphrase.model.engine import Engine
        from keyphrase.model.inference import cuda
        from keyphrase.model.inference.onnx_runtime import OnnxRuntime

        graphs = {name: self.bundle / graph.file for name, graph in self.manifest.graphs.items()}
        runtime = OnnxRuntime(graphs, self.device, self.gpu_memory)
        lexicon = Lexicon.load(self.bundle)
        engine = Engine(runtime, lexicon, self.manifest.name, self.manifest.thresholds)
        # A GPU loads each kernel at its first use, so an unsupported kernel fails here.
        papers = [_WARM_UP_PAPER, Paper(_WARM_UP_PAPER.title), Paper("Mosses")]
        try:
            engine.warm_up(papers)
        except Exception as error:
            if self.device == "cuda":
                raise cuda.convert_startup_error(error) from error
            raise
        return engine


class _FallbackEngines:
    """The engines for other languages. Each is opened when a paper first needs it."""

    def __init__(self, settings: EngineSettings) -> None:
        self._settings, self._engines_by_directory, self._lock = (
            settings,
            dict[Path, "Engine"](),
            Lock(),
        )

    def supports_language(self, language: str) -> bool:
        """Return True if an extra or shipped bundle supports `language`."""
        return self._find_bundle(language) is not None

    def get_engine(self, language: str) -> Engine:
        """Return the engine for `language`, opening it if necessary."""
        directory = self._find_bundle(language)
        assert directory
        with self._lock:
            if directory not in self._engines_by_directory:
                settings = replace(
                    self._settings, bundle=directory, manifest=read_manifest(directory)
                )
                self._engines_by_directory[directory] = settings.open_engine_without_fallback()
            return self._engines_by_directory[directory]

    def _find_bundle(self, language: str) -> Path | None:
        """Return the first extra bundle that supports `language`, or else the shipped one."""
        matches = (
            directory
            for directory, manifest in self._settings.extra_bundles
            if language in manifest.languages
        )
        return next(matches, None) or find_shipped_bundle(language)


@contextmanager
def _pause_gc() -> Iterator[None]:
    """Disable the garbage collector within the context.

    A batch allocates many objects and no cycles, which the collector would traverse repeatedly.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _has_cuda_provider() -> bool:
    """Return True if ONNX Runtime has its CUDA provider, without the slow import of it."""
    spec = find_spec("onnxruntime")
    directories = spec.submodule_search_locations if spec else None
    return any(
        any(Path(directory).glob("capi/*providers_cuda*")) for directory in directories or ()
    )


class LocalWorker:
    """A `Worker` that runs `engine` in the calling thread.

    `pauses_gc` disables the garbage collector during a batch. It must be false where other threads
    produce much garbage, as a server's do.
    """

    has_died, max_threads = False, 2

    def __init__(self, engine: Engine, pauses_gc: bool = False) -> None:
        self._engine, self._pauses_gc = engine, pauses_gc

    def start(self) -> None:
        pass

    def wait_until_ready(self) -> str:
        if self.has_died:
            raise WorkerError("CUDA has failed in this process, which must be started again")
        return self._engine.runtime.device

    def run(self, tasks: Sequence[Task]) -> Output:
        try:
            with block_fork(), _pause_gc() if self._pauses_gc else nullcontext():
                return self._run_tasks(tasks)
        except GpuLostError:
            self.has_died = True
            raise

    def _run_tasks(self, tasks: Sequence[Task]) -> Output:
        """Generate for all the `Options` tasks in one call, and score the others one by one."""
        batches = list[BatchSize]()
        generation_requests = [
            (paper, request) for paper, request in tasks if isinstance(request, Options)
        ]
        generated = iter(self._generate_results(generation_requests, batches))
        results = [
            next(generated) if isinstance(request, Options) else self._score_phrases(paper, request)
            for paper, request in tasks
        ]
        return Output(results, batches)

    def _generate_results(
        self, requests: list[tuple[Paper, Options]], batches: list[BatchSize]
    ) -> list[Result]:
        """Return a result for each of `requests`, and append the batch sizes to `batches`."""
        if all(options.vocabulary is None for _, options in requests):
            return self._engine.generate(requests, batches)
        from keyphrase.model.subjects import suggesting  # slow to import

        generate = partial(self._engine.generate, sizes=batches)
        return suggesting.generate_with_subjects(requests, generate, self._engine.name)

    def _score_phrases(self, paper: Paper, request: ScoreRequest) -> Scores | InputError:
        """Return the scores of `request.keyphrases` for `paper`, or the InputError raised."""
        try:
            return self._engine.score(paper, request)
        except InputError as error:
            return error

    def abort(self) -> bool:
        return False

    def close(self) -> None:
        pass
