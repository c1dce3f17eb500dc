"""Detect whether this process is a worker of Spark or of `multiprocessing`."""

import os
import sys
import traceback
from itertools import dropwhile
from pathlib import Path
from typing import Any

# The modules at the base of the call stack of a child process, or of the fork server.
_BOOTSTRAP_MODULES = {f"multiprocessing.{name}" for name in ("forkserver", "process", "spawn")}


def get_spark_task() -> Any:
    """Return the context of the Spark task that this process is running, or None."""
    spark = sys.modules.get("pyspark")
    return spark and spark.TaskContext.get()


def is_multiprocessing_child() -> bool:
    """Return True in a child of `multiprocessing`, such as a worker of joblib, Dask or PyTorch."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.parent_process())


def is_importing_in_child() -> bool:
    """Return True if the caller is module-level code that a child of `multiprocessing` imports.

    The `spawn` and `forkserver` start methods run the parent's modules again, where `fork` copies
    them. The call stack is the only evidence: the fork server has no `parent_process()`, and
    neither has a spawned child while it imports the main module.
    """
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    importers = dropwhile(lambda frame: frame.f_code.co_name != "<module>", frames)
    return any(frame.f_globals.get("__name__") in _BOOTSTRAP_MODULES for frame in importers)


def find_executor_bundle(name: str) -> Path | None:
    """Return this Spark executor's copy of the bundle `name`, if `tables.spark` distributed one."""
    if get_spark_task() and (path := Path(sys.modules["pyspark"].SparkFiles.get(name))).is_dir():
        return path
    return None


def select_task_gpu() -> None:
    """Restrict CUDA to the Spark task's GPU. Spark assigns one, but does not hide the others."""
    if (task := get_spark_task()) and (gpu := task.resources().get("gpu")):
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", gpu.addresses[0])
