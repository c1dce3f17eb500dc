"""Query CUDA for what ONNX Runtime does not report: start-up errors, free memory and health."""

import ctypes
import io
import re
import sys
from contextlib import redirect_stdout
from functools import cache

import onnxruntime

from keyphrase.model.errors import DeviceError, Option

PROVIDER = "CUDAExecutionProvider"
FATAL_ONLY = 4  # a log level: ONNX Runtime's other errors are raised too, and may be recovered from
# From ONNX Runtime's arena when cudaMalloc fails, and from CUDA, cuBLAS and cuDNN themselves.
_OUT_OF_MEMORY = re.compile(
    "Failed to allocate memory for requested buffer|CUDA failure 2:|ALLOC(ATION)?_FAILED"
)
_CPU_OPTION = Option("device", "cpu")
_NO_KERNEL = re.compile("CUDA failure 209:|cudaErrorNoKernelImageForDevice|no kernel image")


def check_driver_and_libraries() -> None:
    """Load NVIDIA's libraries, and raise DeviceError unless they and the driver are usable."""
    if PROVIDER not in onnxruntime.get_available_providers():
        raise DeviceError(
            t"cannot use CUDA: this ONNX Runtime has no CUDA provider. Uninstall onnxruntime "
            t"and install onnxruntime-gpu[cuda,cudnn], or use {_CPU_OPTION}"
        )
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    driver_version = ctypes.c_int()
    _load_cuda_runtime().cudaDriverGetVersion(ctypes.byref(driver_version))
    if not driver_version.value:
        raise DeviceError(
            t"cannot use CUDA: there is no NVIDIA driver. Check that a GPU is visible "
            t"(nvidia-smi), or use {_CPU_OPTION}"
        )
    if (supported := driver_version.value // 1000) < (required := _get_cuda_major_version()):
        raise DeviceError(
            f"cannot use CUDA: the NVIDIA driver supports CUDA {supported}, and this ONNX Runtime "
            f"needs CUDA {required}. Upgrade the driver (to 580 or later for CUDA 13)"
        )


def convert_startup_error(error: Exception) -> DeviceError:
    """Return a one-line DeviceError for `error`, from creating a session or from its first run."""
    reason = " ".join(str(error).split())
    if is_out_of_memory(error):
        reason = "the GPU's memory is full. See what holds it (nvidia-smi)"
    elif _NO_KERNEL.search(reason):
        reason = "this ONNX Runtime has no kernels for the card. See docs/gpu.md"
    return DeviceError(f"cannot use CUDA: {reason}")


def is_out_of_memory(error: Exception) -> bool:
    """Return True if `error` reports a failed allocation on the GPU."""
    return bool(_OUT_OF_MEMORY.search(str(error)))


def is_context_lost() -> bool:
    """Return True after an error, such as 700, 710 or 719, that fails all later CUDA calls.

    CUDA is queried, since cuBLAS and cuDNN report such an error under codes of their own.
    """
    return bool(_load_cuda_runtime().cudaDeviceSynchronize())


def get_free_megabytes() -> int:
    """Return the free megabytes on this process's GPU, or 0 if CUDA cannot report them."""
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    _load_cuda_runtime().cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value // 2**20


def _get_cuda_major_version() -> int:
    return int(onnxruntime.cuda_version.partition(".")[0])


@cache
def _load_cuda_runtime() -> ctypes.CDLL:
    with redirect_stdout(io.StringIO()):  # it prints its failures, where results may be going
        onnxruntime.preload_dlls()
    name = "cudart64_{}.dll" if sys.platform == "win32" else "libcudart.so.{}"
    try:
        return ctypes.CDLL(name.format(_get_cuda_major_version()))
    except OSError as error:
        raise DeviceError(
            t"cannot use CUDA: {error}. Install onnxruntime-gpu[cuda,cudnn], or use {_CPU_OPTION}"
        ) from error
