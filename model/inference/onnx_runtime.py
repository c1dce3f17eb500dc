"""Run a bundle's graphs on ONNX Runtime, on the requested device and with no fallback."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from keyphrase.model.bundle.manifest import CUDA_GRAPH_SUFFIX, GraphName
from keyphrase.model.errors import DeviceError, GpuFullError, GpuLostError, InputError, Option
from keyphrase.model.inference import cuda
from keyphrase.model.inference.batching import COSTS, TRANSFORMER_COSTS
from keyphrase.model.inference.graph_loader import create_session
from keyphrase.model.inference.runtime import HOST_OUTPUTS, Tensors

_TRANSFORMER_OPERATOR = b"SkipLayerNormalization"
_MEMORY_LIMIT_ERROR = "Available memory of"
# ONNX Runtime limits each session's memory separately, so the limit is divided between the graphs.
_MEMORY_SHARES: dict[GraphName, float] = {
    "encode": 0.62,
    "step": 0.1,
    "keep": 0.06,
    "score": 0.2,
    "score_list": 0.02,
}


class OnnxRuntime:
    """Uses one core. On a GPU, its tensors take at most `gpu_memory` megabytes."""

    def __init__(self, graphs: Mapping[GraphName, Path], device: str, gpu_memory: int) -> None:
        self.device, self._gpu_memory = device, gpu_memory
        if device == "cuda":
            cuda.check_driver_and_libraries()
            graphs = {name: select_cuda_variant(path) for name, path in graphs.items()}
        self._sessions = {
            graph: create_cuda_session(
                path, create_session_options(), gpu_memory * _MEMORY_SHARES[graph]
            )
            if device == "cuda"
            else _create_cpu_session(path)
            for graph, path in graphs.items()
        }
        self._input_names = {
            name: [value.name for value in session.get_inputs()]
            for name, session in self._sessions.items()
        }
        self._output_names = {
            name: [value.name for value in session.get_outputs()]
            for name, session in self._sessions.items()
        }
        is_transformer = _TRANSFORMER_OPERATOR in graphs["encode"].read_bytes()
        self.batch_costs = (TRANSFORMER_COSTS if is_transformer else COSTS)[device]

    def run(self, graph: GraphName, tensors: Tensors) -> Tensors:
        """Return the outputs of `graph` for its inputs among `tensors`."""
        inputs = {name: tensors[name] for name in self._input_names[graph]}
        session, output_names = self._sessions[graph], self._output_names[graph]
        if self.device == "cpu":  # where binding would cost more than a small graph does
            return dict(zip(output_names, session.run(output_names, inputs), strict=True))
        try:
            binding = session.io_binding()
            for name, tensor in inputs.items():
                if isinstance(tensor, np.ndarray):
                    binding.bind_cpu_input(name, np.ascontiguousarray(tensor))
                else:
                    binding.bind_ortvalue_input(name, tensor)
            for name in output_names:
                binding.bind_output(name, "cpu" if name in HOST_OUTPUTS else self.device)
            session.run_with_iobinding(binding)
            outputs = zip(output_names, binding.get_outputs(), strict=True)
            return {
                name: value.numpy() if name in HOST_OUTPUTS else value for name, value in outputs
            }
        except Exception as error:
            self._raise_if_gpu_error(error)
            raise

    def _raise_if_gpu_error(self, error: Exception) -> None:
        """Raise our own error if `error` is a lost context or a lack of GPU memory."""
        if cuda.is_context_lost():
            raise GpuLostError(f"CUDA failed: {' '.join(str(error).split())}") from error
        if _MEMORY_LIMIT_ERROR in str(error):
            limit = t"{self._gpu_memory:,} MB ({Option('gpu_memory')})"
            message = t"the text needs more GPU memory than the limit of {limit}"
            raise InputError("too_large", message) from None
        if cuda.is_out_of_memory(error):
            raise GpuFullError("the GPU's memory is full. See what holds it (nvidia-smi)") from None


def select_cuda_variant(path: Path) -> Path:
    """Return the path of the graph's variant for CUDA, or `path` if its bundle has none."""
    variant = path.with_suffix(CUDA_GRAPH_SUFFIX)
    return variant if variant.is_file() else path


def create_session_options() -> onnxruntime.SessionOptions:
    """Return the options that sessions have on every device."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = cuda.FATAL_ONLY
    options.enable_mem_pattern = False  # it keeps a plan for every shape of batch, without limit
    return options


def _create_cpu_session(path: Path) -> onnxruntime.InferenceSession:
    _register_shared_arena()
    options = create_session_options()
    options.add_session_config_entry("session.use_env_allocators", "1")
    return create_session(path, options, ["CPUExecutionProvider"])


@cache
def _register_shared_arena() -> None:
    """Make CPU sessions share one arena. Otherwise each keeps the memory of its largest batch."""
    allocator_type, memory_type = (
        onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR,
        onnxruntime.OrtMemType.DEFAULT,
    )
    memory = onnxruntime.OrtMemoryInfo("Cpu", allocator_type, 0, memory_type)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


def create_cuda_session(
    path: Path, options: onnxruntime.SessionOptions, megabytes: float
) -> onnxruntime.InferenceSession:
    """Return a CUDA session for the graph at `path`, whose tensors may take `megabytes`."""
    settings = {
        "use_tf32": "0",  # TF32 would change results
        "cudnn_conv_algo_search": "HEURISTIC",  # for bundles that have no variant for CUDA
        "gpu_mem_limit": str(int(megabytes * 2**20)),
    }
    try:
        session = create_session(path, options, [(cuda.PROVIDER, settings)], enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise cuda.convert_startup_error(error) from error
    # ONNX Runtime moves to the CPU without raising when the provider's libraries do not load.
    if session.get_providers()[0] != cuda.PROVIDER:
        raise DeviceError(
            "cannot use CUDA: its provider did not load. Check that a GPU is visible "
            "(nvidia-smi) and that onnxruntime-gpu[cuda,cudnn] is installed"
        )
    return session
