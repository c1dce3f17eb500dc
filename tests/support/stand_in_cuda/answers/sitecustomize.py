"""On PYTHONPATH, this lets the engine answer on the stand-ins, where no kernel runs.

A CUDA session is really opened. Each run then makes the CUDA provider allocate and launch once, so
that its real errors arise, and takes its numbers from a twin session on the CPU.
"""

import numpy as np
import onnxruntime
from onnx import parser

Session = onnxruntime.InferenceSession
PROBE = '<ir_version: 9, opset_import: ["" : 17]> probe (float[n] x) => (float[n] y) { y = Neg(x) }'


class HostBinding(onnxruntime.IOBinding):
    def bind_output(self, name, device):
        super().bind_output(name, "cpu")


class TwinSession(Session):
    def __init__(self, path, options, providers, **rest):
        super().__init__(path, options, providers, **rest)
        self.twin = Session(path, options, ["CPUExecutionProvider"])
        probe = parser.parse_model(PROBE).SerializeToString()
        self.probe = Session(probe, options, providers, **rest)

    def io_binding(self):
        return HostBinding(self.twin)

    def run_with_iobinding(self, binding):
        options = onnxruntime.RunOptions()  # freed after each run, so that the next allocates
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "gpu:0")
        self.probe.run(None, {"x": np.zeros(2**18, np.float32)}, options)
        self.twin.run_with_iobinding(binding)


def open_session(path, options, providers, **rest):
    kind = Session if providers == ["CPUExecutionProvider"] else TwinSession
    return kind(path, options, providers, **rest)


onnxruntime.InferenceSession = open_session
