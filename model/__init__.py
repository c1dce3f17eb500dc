"""The Python API: `load()` returns a model, whose `generate` returns a `Paper`'s keyphrases."""

from os import PathLike, environ

from keyphrase.model.api import Model
from keyphrase.model.errors import (
    BundleError,
    DeviceError,
    EngineError,
    InputError,
    KeyphraseError,
    VocabularyError,
    WorkerError,
)
from keyphrase.model.schema import GPU_MEMORY, Device, Options, Paper, Result, Scores, Subject
from keyphrase.model.workers.execution_context import is_importing_in_child

__all__ = [
    "BundleError",
    "DeviceError",
    "EngineError",
    "InputError",
    "KeyphraseError",
    "Model",
    "Options",
    "Paper",
    "Result",
    "Scores",
    "Subject",
    "VocabularyError",
    "WorkerError",
    "load",
]

# ONNX Runtime otherwise sends telemetry to Microsoft, from a thread that makes a forked child hang
# at exit. It reads this variable when it is imported, and no import above loads it.
environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def load(
    bundle: str | PathLike[str] | None = None,
    device: Device = "auto",
    threads: int | None = None,
    gpu_memory: int = GPU_MEMORY,
) -> Model:
    """Return a started model for `bundle`, by default the shipped one, on `device`.

    `threads` limits the cores used. With one, the model runs in this process; with more, each core
    gets a worker process. `gpu_memory` limits each worker's tensors on a GPU, in megabytes.
    """
    model = Model(bundle, device, threads, gpu_memory)
    # A pool's worker starts it at its first use, so that a fork server loads nothing.
    if not is_importing_in_child():
        model.start()
    return model
