"""Choose the number and the kind of workers."""

import logging
import os

from keyphrase.model.workers.execution_context import select_task_gpu
from keyphrase.model.workers.process import ProcessWorker
from keyphrase.model.workers.worker import EngineSettings, LocalWorker, Worker

_CONTEXT_MEGABYTES = 750  # an allowance for a CUDA context with its cuBLAS and cuDNN handles
_SHARED_WORKERS: dict[object, Worker] = {}  # an LRU cache, with the most recently used last
_MAX_SHARED_WORKERS = 4
_LOG = logging.getLogger(__name__)


def create_workers(
    settings: EngineSettings, core_count: int, is_server: bool = False
) -> list[Worker]:
    """Return one worker for each of `core_count`. A single worker runs in this process.

    `is_server` keeps the garbage collector running during that worker's batches.
    """
    if core_count == 1:
        return [LocalWorker(settings.open_engine(), pauses_gc=not is_server)]
    return create_process_workers(settings, core_count)


def get_shared_worker(settings: EngineSettings) -> Worker:
    """Return an in-process worker for `settings`, cached for other copies of the same model."""
    extra_names = tuple(manifest.name for _, manifest in settings.extra_bundles)
    key = settings.manifest.name, extra_names, settings.device, settings.gpu_memory, os.getpid()
    worker = _SHARED_WORKERS.pop(key, None)
    if worker is None or worker.has_died:
        select_task_gpu()
        worker = LocalWorker(settings.open_engine())
    _SHARED_WORKERS[key] = worker
    if len(_SHARED_WORKERS) > _MAX_SHARED_WORKERS:
        del _SHARED_WORKERS[next(iter(_SHARED_WORKERS))]
    return worker


def create_process_workers(settings: EngineSettings, core_count: int) -> list[Worker]:
    """Return up to `core_count` subprocess workers, on the best device that `settings` allow."""
    return settings.start_on_best_device(
        lambda resolved: _create_workers_on_device(resolved, core_count)
    )


def _create_workers_on_device(settings: EngineSettings, core_count: int) -> list[Worker]:
    """Return up to `core_count` subprocess workers on `settings.device`.

    On a GPU, one worker starts first, and the free memory that it reports limits the count.
    """
    first_worker, worker_count = ProcessWorker(settings), core_count
    if settings.device == "cuda":
        first_worker.wait_until_ready()
        # The first worker's context is already allocated.
        budget_megabytes = first_worker.free_gpu_megabytes + _CONTEXT_MEGABYTES
        worker_count = min(
            core_count, max(1, budget_megabytes // (settings.gpu_memory + _CONTEXT_MEGABYTES))
        )
        if worker_count < core_count:
            message = (
                "the GPU has memory for %d of %d workers; a lower gpu_memory limit allows more"
            )
            _LOG.warning(message, worker_count, core_count)
    return [first_worker, *(ProcessWorker(settings) for _ in range(worker_count - 1))]
