"""Remove the redundant nodes that tracing adds. For one paper, a graph's cost is per node."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime

_ERRORS_ONLY = 3


def simplify_model(model: onnx.ModelProto) -> onnx.ModelProto:
    """Simplify `model` in place with rewrites that suit any device, and return it.

    ONNX Runtime would otherwise repeat most of them at every start. The weights are still inputs,
    so none is folded into the graph.
    """
    _skip_slices_before_scatters(model.graph)
    _remove_unused_nodes(model.graph)
    if _has_half_precision(model.graph):  # the CPU provider would save it with casts to float32
        return model
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads, options.log_severity_level = 1, _ERRORS_ONLY
    with TemporaryDirectory() as directory:
        options.optimized_model_filepath = path = str(Path(directory) / "graph.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        graph = onnx.load(path).graph
    graph.ClearField("value_info")
    _annotate_scatter_shapes(graph)
    model.graph.CopyFrom(graph)
    return model


def _has_half_precision(graph: onnx.GraphProto) -> bool:
    """Return True if `graph` casts any tensor to float16."""
    casts = (node for node in graph.node if node.op_type == "Cast")
    return any(node.attribute[0].i == onnx.TensorProto.FLOAT16 for node in casts)


def _skip_slices_before_scatters(graph: onnx.GraphProto) -> None:
    """Bypass the Slice that trims a scatter's values to its indices' shape, which they all have."""
    producers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        slice_node = producers.get(node.input[2]) if node.op_type == "ScatterElements" else None
        shape = (
            producers.get(slice_node.input[2])
            if slice_node and slice_node.op_type == "Slice"
            else None
        )
        if slice_node and shape and shape.op_type == "Shape" and shape.input[0] == node.input[1]:
            node.input[2] = slice_node.input[0]


def _annotate_scatter_shapes(graph: onnx.GraphProto) -> None:
    """Declare that scatters in `graph` keep their input's shape, or ONNX Runtime would copy it."""
    constants = {node.output[0]: node for node in graph.node if node.op_type == "ConstantOfShape"}
    for node in graph.node:
        if node.op_type == "ScatterElements" and (constant := constants.get(node.input[0])):
            shape = [f"{constant.name}.{axis}" for axis in (0, 1)]
            element_type = constant.attribute[0].t.data_type
            for name in (node.input[0], node.output[0]):
                graph.value_info.append(
                    onnx.helper.make_tensor_value_info(name, element_type, shape)
                )


def _remove_unused_nodes(graph: onnx.GraphProto) -> None:
    """Remove the nodes of `graph` that no output depends on."""
    needed, kept = {value.name for value in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    graph.ClearField("node")
    graph.node.extend(reversed(kept))
