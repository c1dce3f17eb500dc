"""Add the control flow that tracing cannot record to the traced decoder step.

At these sizes the cost of a step is per node and per call, and this reduces both.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from keyphrase.model.bundle.vocabulary import END
from keyphrase.model.inference.runtime import NEXT_PREFIX
from keyphrase.model.inference.sequences import COMPACTION_THRESHOLD, MAX_STEPS


def append_decoder_loop(
    encode: onnx.GraphProto, step: onnx.GraphProto, state_names: set[str]
) -> None:
    """Extend the graph `encode` to repeat `step` until every row has ended.

    The loop's internal state, `state_names`, is removed from the outputs.
    """
    loop = build_decoder_loop(step, open_share=0)
    kept = [value for value in encode.output if value.name not in state_names]
    encode.node.extend(loop.node)
    encode.ClearField("output")
    encode.output.extend([*kept, loop.output[-1]])


def build_decoder_loop(
    step: onnx.GraphProto, open_share: float = COMPACTION_THRESHOLD
) -> onnx.GraphProto:
    """Return a graph that repeats `step` until at most `open_share` of its rows are unfinished."""
    state_names = [
        value.name for value in step.input if NEXT_PREFIX + value.name in _get_names(step.output)
    ]
    local_names = [
        *state_names,
        *_get_names(step.initializer),
        *(name for node in step.node for name in node.output if name),
    ]
    scoped_names = {name: f"loop.{name}" for name in local_names}
    nodes = _skip_empty_selection(
        [_rename_node(node, scoped_names) for node in step.node if "written" not in node.output]
    )
    for weight in step.initializer:
        weight.name = scoped_names[weight.name]
    token = scoped_names[NEXT_PREFIX + "token"]
    nodes += [
        _make_constant("end", END),
        helper.make_node("Equal", [token, "end"], ["ends"]),
        helper.make_node("Cast", ["ends"], ["ends.float"], to=TensorProto.FLOAT),
        helper.make_node("Max", ["ended", "ends.float"], ["ended.next"]),
        helper.make_node("ReduceMean", ["ended.next"], ["ended.share"], keepdims=0),
        _make_constant("enough", np.float32(1 - open_share)),
        helper.make_node("Less", ["ended.share", "enough"], ["goes_on.next"]),
        helper.make_node("Identity", [token], ["token.written"]),
    ]
    types = {value.name: value.type for value in step.input}
    body = helper.make_graph(
        nodes,
        "step",
        [
            helper.make_tensor_value_info("count", TensorProto.INT64, []),
            helper.make_tensor_value_info("goes_on", TensorProto.BOOL, []),
            _make_value_info("ended", TensorProto.FLOAT),
            *(helper.make_value_info(scoped_names[name], types[name]) for name in state_names),
        ],
        [
            _make_value_info("goes_on.next", TensorProto.BOOL),
            _make_value_info("ended.next", TensorProto.FLOAT),
            *(
                _make_value_info(
                    scoped_names[NEXT_PREFIX + name], types[name].tensor_type.elem_type
                )
                for name in state_names
            ),
            _make_value_info("token.written", TensorProto.INT64),
        ],
        step.initializer,
    )
    outer_nodes = [
        _make_constant("most_steps", MAX_STEPS),
        _make_constant("starts", True),
        _make_constant("none_ended", np.zeros(1, np.float32)),
        helper.make_node(
            "Loop",
            ["most_steps", "starts", "none_ended", *state_names],
            ["ended.last", *(NEXT_PREFIX + name for name in state_names), "by_step"],
            "steps",
            body=body,
        ),
        helper.make_node("Transpose", ["by_step"], ["written"], perm=[1, 0]),
    ]
    outputs = [value for value in step.output if value.name != "written"]
    outputs.append(helper.make_tensor_value_info("written", TensorProto.INT64, ["rows", "steps"]))
    return helper.make_graph(outer_nodes, "steps", step.input, outputs)


def _skip_empty_selection(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Return `nodes`, with those that depend on a NonZero node moved inside an If node.

    NonZero selects rows whose results are scattered back. The If skips that when it selects none.
    """
    if not (selectors := [node for node in nodes if node.op_type == "NonZero"]):
        return nodes
    [selector] = selectors
    unconditional, branch, dependent_names = [], [], set(selector.output)
    for node in nodes:
        if node is selector or dependent_names.intersection(node.input):
            branch.append(node)
            dependent_names.update(node.output)
        else:
            unconditional.append(node)
    scatter = branch[-1]
    assert scatter.op_type == "ScatterElements"
    result, scatter.output[0] = scatter.output[0], "scattered"
    unchanged = helper.make_node("Identity", [scatter.input[0]], ["unchanged"])
    branches: dict[str, Any] = {
        key: helper.make_graph(
            branch_nodes, key, [], [_make_value_info(branch_nodes[-1].output[0], TensorProto.INT64)]
        )
        for key, branch_nodes in (("then_branch", branch), ("else_branch", [unchanged]))
    }
    return [
        *unconditional,
        helper.make_node("Cast", selector.input, ["picks"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMax", ["picks"], ["picks.most"], keepdims=0),
        helper.make_node("Cast", ["picks.most"], ["picks.any"], to=TensorProto.BOOL),
        helper.make_node("If", ["picks.any"], [result], "undecided", **branches),
    ]


def _rename_node(node: onnx.NodeProto, names: dict[str, str]) -> onnx.NodeProto:
    """Map the inputs and outputs of `node` through `names`, prefix its name, and return it."""
    for tensor_names in (node.input, node.output):
        tensor_names[:] = [names.get(name, name) for name in tensor_names]
    node.name = f"loop{node.name}"
    return node


def _get_names(values: Iterable[onnx.ValueInfoProto | onnx.TensorProto]) -> list[str]:
    return [value.name for value in values]


def _make_constant(name: str, value: object) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value)))


def _make_value_info(name: str, element_type: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, None)
