"""Trace the network's graphs to ONNX, without their weights."""

import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from keyphrase.model.arrays import pad_columns
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import CUDA_GRAPH_SUFFIX, GRAPH_NAMES, Graph, GraphName
from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.bundle.vocabulary import START, IndexedText
from keyphrase.model.features.batch import Batch
from keyphrase.model.inference.runtime import NEXT_PREFIX
from keyphrase.model.networks.graphs import AnyNetwork, FastDecoder
from keyphrase.model.networks.layers import IS_EXPORTING_FOR_CUDA, NamedTensors
from keyphrase.model.text.tokens import tokenise
from keyphrase.training.export.onnx_control import append_decoder_loop, build_decoder_loop
from keyphrase.training.export.onnx_simplify import simplify_model
from keyphrase.training.weights import TensorLocation

_GraphFunction = Callable[[NamedTensors], NamedTensors]
_OPSET = 17
_WRAPPER_PREFIX = "network."
# Two batches that differ in their numbers of papers, tokens, spans and combinations.
_EXAMPLE_TITLES = (
    ["Graph cuts for image segmentation", "Sparse coding"],
    ["Fast graph cuts for image segmentation in sensor networks", "Sparse coding", "Mosses"],
)


class _PositionalWrapper(nn.Module):
    """Adapts `run` to the tracer, which needs positional tensors and a module with the weights."""

    def __init__(
        self,
        network: AnyNetwork,
        run: _GraphFunction,
        input_names: list[str],
        output_names: list[str],
    ):
        super().__init__()
        self.network, self.run, self.input_names, self.output_names = (
            network,
            run,
            input_names,
            output_names,
        )

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        outputs = self.run(dict(zip(self.input_names, tensors, strict=True)))
        return tuple(outputs[name] for name in self.output_names)


@torch.no_grad()
def write_graphs(
    network: AnyNetwork,
    lexicon: Lexicon,
    weights: Mapping[str, TensorLocation],
    output_directory: Path,
) -> dict[GraphName, Graph]:
    """Write the graphs of `network` to `output_directory`, and return their manifest entries.

    The graphs refer to the tensors at the locations in `weights`.
    """
    examples = [_build_example_inputs(network, lexicon, titles) for titles in _EXAMPLE_TITLES]
    graphs: dict[GraphName, Graph] = {}
    for name in GRAPH_NAMES:
        inputs = [example[name] for example in examples]
        if name == "keep":
            inputs = [
                {key: tensors[key] for key in (*graphs["step"].inputs, "rows")}
                for tensors in inputs
            ]
        model, path = (
            _export_graph(network, name, inputs, weights),
            output_directory / f"{name}.onnx",
        )
        path.write_bytes(model.SerializeToString())
        if name == "encode" and network.has_cuda_encoder:
            with IS_EXPORTING_FOR_CUDA.set(True):
                cuda_model = _export_graph(network, name, inputs, weights)
            path.with_suffix(CUDA_GRAPH_SUFFIX).write_bytes(cuda_model.SerializeToString())
        input_names, output_names = (
            [value.name for value in values] for values in (model.graph.input, model.graph.output)
        )
        graphs[name] = Graph(f"{name}.onnx", input_names, output_names)
    return graphs


def _export_graph(
    network: AnyNetwork,
    name: GraphName,
    inputs: list[NamedTensors],
    weights: Mapping[str, TensorLocation],
) -> onnx.ModelProto:
    """Return the graph `name` of `network`, traced on two example `inputs`."""
    if name == "encode" and (fast_decoder := network.create_fast_decoder()):
        return _export_fused_encoder(network, fast_decoder, inputs, weights)
    model = _trace_graph(network, partial(network, name), inputs, weights)
    if name == "step":
        model.graph.CopyFrom(build_decoder_loop(model.graph))
    return model


def _export_fused_encoder(
    network: AnyNetwork,
    fast_decoder: FastDecoder,
    inputs: list[NamedTensors],
    weights: Mapping[str, TensorLocation],
) -> onnx.ModelProto:
    """Return one graph that runs the encoder of `network`, and then `fast_decoder` to the end."""

    def encode(tensors: NamedTensors) -> NamedTensors:
        encoded: NamedTensors = network("encode", tensors)
        return encoded | fast_decoder.start(encoded)

    def step(state: NamedTensors) -> NamedTensors:
        return {NEXT_PREFIX + name: tensor for name, tensor in fast_decoder.step(state).items()}

    states = [_clone_tensors(encode(tensors)) for tensors in inputs]
    model, state_names = (
        _trace_graph(network, encode, inputs, weights),
        set(fast_decoder.start(states[0])),
    )
    append_decoder_loop(
        model.graph, _trace_graph(network, step, states, weights).graph, state_names
    )
    return model


def _clone_tensors(tensors: NamedTensors) -> NamedTensors:
    """Return copies of `tensors`, since the tracer treats an aliased tensor as one input."""
    return {name: tensor.clone() for name, tensor in tensors.items()}


def _build_example_inputs(
    network: AnyNetwork, lexicon: Lexicon, titles: list[str]
) -> dict[GraphName, NamedTensors]:
    """Return example inputs for every graph of `network`, from papers with these `titles`."""
    papers = [tokenise(title, "") for title in titles]
    texts = [
        IndexedText(*lexicon.vocabulary.index_stems(tokens.stems), tokens.flags)
        for tokens in papers
    ]
    batch, rows = Batch(texts, lexicon), torch.arange(len(titles))
    # A text's number of topics depends on the lexicon, and must differ between the examples too.
    topics = pad_columns(batch.inputs["span_topics"], 100 * len(titles), NO_TOPIC)
    inputs = network.to_tensors(batch.inputs | {"span_topics": topics})
    encoded = _clone_tensors(network("encode", inputs))
    state = encoded | {"token": torch.full_like(rows, START)}
    words = np.zeros((len(rows), len(rows), lexicon.max_phrase_words), dtype=np.int64)
    words[..., 0] = batch.inputs["copy_ids"][:, :1]
    phrases = encoded | network.to_tensors(batch.build_phrase_inputs(batch.resolve_phrases(words)))
    return {
        "encode": inputs,
        "step": state,
        "keep": state | {"rows": rows[1:]},
        "score": phrases,
        "score_list": network("score", phrases) | {"list_slots": rows.repeat(len(rows), 1)},
    }


def _trace_graph(
    network: AnyNetwork,
    run: _GraphFunction,
    inputs: list[NamedTensors],
    weights: Mapping[str, TensorLocation],
) -> onnx.ModelProto:
    """Return `run` traced to ONNX. An axis is dynamic if its size differs in the two `inputs`."""
    example, other_example = inputs
    outputs, other_tensors = run(example), other_example | run(other_example)
    axes = {
        name: {
            axis: f"{name}_{axis}"
            for axis, size in enumerate(tensor.shape)
            if size != other_tensors[name].shape[axis]
        }
        for name, tensor in (example | outputs).items()
    }
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # tracing and deprecation notices
        torch.onnx.export(
            _PositionalWrapper(network, run, list(example), list(outputs)).eval(),
            tuple(example.values()),
            file,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,  # the newer exporter unrolls a GRU to the example's length
            export_params=False,
            do_constant_folding=False,
        )
    model = simplify_model(onnx.load_from_string(file.getvalue()))
    _link_external_weights(model.graph, weights)
    return model


def _link_external_weights(graph: onnx.GraphProto, weights: Mapping[str, TensorLocation]) -> None:
    """Replace the weight inputs of `graph` with external data at the locations in `weights`.

    ONNX Runtime folds the casts to float32 when it loads the graph.
    """
    nodes = list(graph.node)
    for value in [value for value in graph.input if value.name.startswith(_WRAPPER_PREFIX)]:
        graph.input.remove(value)
        location, tensor_type = (
            weights[value.name.removeprefix(_WRAPPER_PREFIX)],
            value.type.tensor_type,
        )
        tensor = graph.initializer.add(
            name=value.name,
            data_type=tensor_type.elem_type,
            dims=[dimension.dim_value for dimension in tensor_type.shape.dim],
            data_location=onnx.TensorProto.EXTERNAL,
        )
        external_data = {
            "location": location.file,
            "offset": location.offset,
            "length": location.length,
        }
        for key, entry in external_data.items():
            tensor.external_data.add(key=key, value=str(entry))
        if tensor_type.elem_type == onnx.TensorProto.FLOAT:
            tensor.name, tensor.data_type = f"{value.name}.half", onnx.TensorProto.FLOAT16
            nodes = _insert_float_casts(nodes, value.name)
    graph.ClearField("node")
    graph.node.extend(nodes)


def _insert_float_casts(nodes: list[onnx.NodeProto], weight: str) -> list[onnx.NodeProto]:
    """Return `nodes` with casts to float32 for `weight`, which is stored in half precision.

    A table that only Gather nodes read stays in half precision, and the gathered rows are cast.
    """

    def make_cast(name: str) -> onnx.NodeProto:
        return onnx.helper.make_node(
            "Cast", [f"{name}.half"], [name], f"{name}.widen", to=onnx.TensorProto.FLOAT
        )

    if any(weight in node.input and node.op_type != "Gather" for node in nodes):
        return [make_cast(weight), *nodes]
    rewritten = []
    for node in nodes:
        rewritten.append(node)
        if weight in node.input:
            rewritten.append(make_cast(node.output[0]))
            node.input[0] += ".half"
            node.output[0] += ".half"
    return rewritten
