"""Run under onnxruntime-gpu with the stand-in libraries: prints what its CUDA provider does.

The arguments are the paths of the graphs whose placement to report, one of which is `keep`.
"""

import json
import sys
from pathlib import Path

import numpy as np

from keyphrase.model import DeviceError
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.inference.onnx_runtime import (
    OnnxRuntime,
    create_cuda_session,
    create_session_options,
)
from keyphrase.model.schema import GPU_MEMORY

graphs = {name: SHIPPED / graph.file for name, graph in read_manifest(SHIPPED).graphs.items()}
report = {"nodes": {}}
for path in map(Path, sys.argv[1:]):
    options = create_session_options()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = create_cuda_session(path, options, 500)
    subgraphs = session.get_provider_graph_assignment_info()
    report["nodes"][str(path)] = {
        node.name: subgraph.ep_name for subgraph in subgraphs for node in subgraph.get_nodes()
    }
    if path == graphs["keep"]:
        inputs = {
            value.name: np.zeros(
                [size if isinstance(size, int) else 1 for size in value.shape],
                np.float32 if "float" in value.type else np.int64,
            )
            for value in session.get_inputs()
        }

kept = OnnxRuntime(graphs, "cuda", GPU_MEMORY).run("keep", inputs)
report["state_devices"] = sorted({tensor.device_name() for tensor in kept.values()})
report["opens_with"] = {}
for megabytes in (8, 256):
    try:
        report["opens_with"][megabytes] = OnnxRuntime(graphs, "cuda", megabytes).device
    except DeviceError as error:
        report["opens_with"][megabytes] = str(error)
print(json.dumps(report))
