"""A loaded model: a bundle and a pool of workers behind one object."""

import os
import threading
import weakref
from collections.abc import Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, get_args

from keyphrase.model import tables
from keyphrase.model.bundle.manifest import SHIPPED, Manifest, read_manifest
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.errors import BundleError, DeviceError, InputError, WorkerError
from keyphrase.model.schema import GPU_MEMORY, Device, Options, Paper, Result, ScoreRequest, Scores
from keyphrase.model.workers import execution_context, launch
from keyphrase.model.workers.cores import count_usable_cores
from keyphrase.model.workers.forking import block_fork
from keyphrase.model.workers.pool import INITIAL_WORKER_COUNT, Pool
from keyphrase.model.workers.scheduler import Policy
from keyphrase.model.workers.supervisor import Observer
from keyphrase.model.workers.worker import EngineSettings, Worker

_DEFAULT_OPTIONS = Options()


class Model(AbstractContextManager["Model"]):
    """A bundle and its workers, which start at first use and stop when it is closed or collected.

    It pickles as its bundle's path and its settings. A copy in another pool's worker uses one core
    of that process, since that pool provides the parallelism. This applies whether the copy was
    pickled, forked, or created again by the worker's import of a module.
    """

    _pool: Pool | None
    _launched_workers: list[Worker]  # started, and not yet in the pool
    _is_copy: bool
    _is_imported_copy = False  # whether a child of `multiprocessing` created it during an import
    _is_closed: bool
    _pid: int  # of the process that the pool belongs to
    _start_lock: threading.Lock

    def __init__(
        self,
        bundle: str | os.PathLike[str] | None = None,
        device: Device = "auto",
        threads: int | None = None,
        gpu_memory: int = GPU_MEMORY,
        policy: Policy = "fifo",
        observer: Observer | None = None,
        extra_bundles: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        """Read the manifest of `bundle`. The first four parameters are those of `load`.

        `policy` orders the queue, and `observer` receives the workers' events. `extra_bundles`
        serve languages that `bundle` lacks, and take precedence over the shipped ones.
        """
        if device not in get_args(Device):
            raise DeviceError(f"device must be auto, cpu or cuda, not {device!r}")
        # None means the shipped bundle, whose path differs between machines.
        self.bundle = None if bundle is None else Path(bundle).resolve()
        self._resolved_bundle = self.bundle or SHIPPED, read_manifest(self.bundle or SHIPPED)
        self.name = self._resolved_bundle[1].name
        self._others = tuple(
            (Path(path).resolve(), read_manifest(Path(path))) for path in extra_bundles
        )
        self._device, self._threads, self._gpu_memory = device, threads, gpu_memory
        self._policy, self._observer = policy, observer
        self._is_imported_copy = execution_context.is_importing_in_child()
        self._reset_process_state(is_copy=self._is_imported_copy)

    @property
    def manifest(self) -> Manifest:
        return self._resolved_bundle[1]

    @property
    def thresholds(self) -> Thresholds:
        return self.manifest.thresholds

    @property
    def device(self) -> str:
        """The device in use, which differs from the requested one if that was `auto`."""
        return self.pool.device

    @property
    def pool(self) -> Pool:
        if self._pool is None or self._pid != os.getpid():
            self.start()
        assert self._pool
        return self._pool

    def launch_workers(self) -> None:
        """Start the initial worker processes without waiting for them to load."""
        with block_fork(), self._start_lock:
            is_idle = not (self._pool or self._launched_workers or self._is_copy or self._is_closed)
            if is_idle and self._pid == os.getpid() and count_usable_cores(self._threads) > 1:
                self._launched_workers = self._create_workers()
                for worker in self._launched_workers[:INITIAL_WORKER_COUNT]:
                    worker.start()

    def start(self) -> None:
        """Start the workers and wait until they are ready, unless this process already has them."""
        with block_fork(), self._start_lock:
            if self._is_closed:
                raise WorkerError("the model has been closed")
            if self._pool is None or self._pid != os.getpid():
                pool = Pool(
                    self._take_launched_workers() or self._create_workers(),
                    self._policy,
                    self._observer,
                )
                self._pool, self._pid = pool, os.getpid()
                weakref.finalize(self, pool.close_from_finaliser)

    def generate(self, paper: Paper | str, options: Options = _DEFAULT_OPTIONS) -> Result:
        """Return the keyphrases of `paper` under `options`. A plain string is an abstract."""
        result: Result = self.pool.submit([Paper.coerce(paper)], options)[0].result()
        return result

    def generate_many(
        self, papers: Iterable[Paper | str], options: Options = _DEFAULT_OPTIONS
    ) -> Generator[Result]:
        """Return a generator of the results of `papers` under `options`, in order.

        Papers are read lazily and batched. Closing the generator cancels those that are queued. An
        error, whether a paper's or the iterable's, is raised after all the results before it.
        """
        if isinstance(papers, str):
            raise InputError(
                "invalid_request",
                "`papers` is a string; for one text use `generate`, or put it in a list",
            )
        return self._iterate_results(papers, options)

    def score(
        self, paper: Paper | str, keyphrases: Sequence[str], language: str | None = None
    ) -> Scores:
        """Return the scores of `keyphrases` for `paper`, in order.

        `language` is an ISO 639-1 code; by default it is detected.
        """
        request = ScoreRequest(keyphrases, language)
        scores: Scores = self.pool.submit([Paper.coerce(paper)], request)[0].result()
        return scores

    def tag[Table](
        self,
        table: Table,
        options: Options = _DEFAULT_OPTIONS,
        *,
        title_column: str | None = None,
        abstract_column: str | None = None,
        details: bool = False,
    ) -> Table:
        """Return a copy of `table` with the columns `present`, `absent` and `error` added.

        `table` is an Arrow table or batch, or a pandas or Spark frame. `title_column` and
        `abstract_column` name its text columns. A vocabulary in `options` adds `subject_labels` and
        `subject_ids`. `details` adds the phrases' keys, the warnings and the model's name.
        """
        tagger = tables.Tagger(self, options, title_column, abstract_column, details)
        tagged: Table = tables.tag_table(table, tagger)
        return tagged

    def close(self) -> None:
        """Cancel the queued papers and stop the workers. The model cannot be used afterwards."""
        self._is_closed = True
        for worker in self._take_launched_workers():
            worker.close()
        if self._pool and self._pid == os.getpid():
            self._pool.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<keyphrase model {self.name}>"

    def __getstate__(self) -> dict[str, Any]:
        names = "bundle", "name", "_device", "_threads", "_gpu_memory", "_policy", "_others"
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _observer=None)
        self._reset_process_state(is_copy=True)

    def _reset_process_state(self, is_copy: bool) -> None:
        """Initialise the state that belongs to one process and is not pickled."""
        self._pool, self._launched_workers = None, []
        self._pid, self._is_copy, self._is_closed = os.getpid(), is_copy, False
        self._start_lock = threading.Lock()

    def _iterate_results(
        self, papers: Iterable[Paper | str], options: Options
    ) -> Generator[Result]:
        """Yield the results of `papers`. As a method, it keeps the model alive until it ends."""
        yield from self.pool.map(map(Paper.coerce, papers), options)

    @cached_property
    def _resolved_bundle(self) -> tuple[Path, Manifest]:
        """The bundle's directory and manifest. An unpickled copy finds and verifies them here."""
        directory = (
            SHIPPED
            if self.bundle is None
            else execution_context.find_executor_bundle(self.name) or self.bundle
        )
        return directory, _read_expected_manifest(directory, self.name)

    def _take_launched_workers(self) -> list[Worker]:
        """Remove and return the workers that `launch` started. A forked child has none."""
        workers, self._launched_workers = self._launched_workers, []
        return workers if self._pid == os.getpid() else []

    def _create_workers(self) -> list[Worker]:
        """Return the workers for this process: only one if it is another pool's worker."""
        settings = EngineSettings(
            *self._resolved_bundle, self._device, self._gpu_memory, self._others
        )
        is_forked = self._pid != os.getpid()
        if is_forked and self._pool and self._pool.device == "cuda":
            return launch.create_process_workers(settings, 1)  # CUDA does not survive a fork
        if (
            is_forked
            or self._is_imported_copy
            or execution_context.get_spark_task()
            or (self._is_copy and execution_context.is_multiprocessing_child())
        ):
            return [launch.get_shared_worker(settings)]
        return launch.create_workers(
            settings, count_usable_cores(self._threads), self._policy == "fair"
        )


@lru_cache(maxsize=4)  # a copy is unpickled for each task, and checksums take time
def _read_expected_manifest(directory: Path, name: str) -> Manifest:
    """Return the manifest in `directory`. Raise BundleError unless its model is `name`."""
    if (manifest := read_manifest(directory)).name != name:
        raise BundleError(
            f"{directory} contains model {manifest.name}, expected the pickled model {name}"
        )
    return manifest
