"""Load an ONNX graph and its weights without letting ONNX Runtime open any file.

ONNX Runtime rejects external data that is hard-linked (as uv installs it) or behind a symlink (as
in a Hugging Face cache or a Nix store). `read_manifest` has already verified each file's checksum,
so the weights are passed as memory maps, which all processes share as they would the files.
"""

import mmap
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime
from google.protobuf import descriptor_pb2, message_factory

_WEIGHTS_PATTERN = "weights*.safetensors"
_EXTERNAL_DATA_LOCATION = 1  # onnx.TensorProto.EXTERNAL
# The fields of onnx.proto that lead to the initialisers, as (name, number, message type or None
# for an integer). Protobuf preserves all other fields. Serving does not install the onnx package.
_ONNX_FIELDS: dict[str, list[tuple[str, int, str | None]]] = {
    "Model": [("graph", 7, "Graph")],
    "Graph": [("node", 1, "Node"), ("initializer", 5, "Tensor")],
    "Node": [("attribute", 5, "Attribute")],
    "Attribute": [("g", 6, "Graph")],
    "Tensor": [("data_location", 14, None)],
}


def create_session(
    graph_path: Path, options: onnxruntime.SessionOptions, providers: list[Any], **settings: Any
) -> onnxruntime.InferenceSession:
    """Return a session for `graph_path`, with the weight files of its directory memory-mapped.

    The memory maps are added to `options`. `providers` and `settings` go to `InferenceSession`.
    """
    weight_paths = sorted(graph_path.parent.glob(_WEIGHTS_PATTERN))
    buffers = [_map_file(path) for path in weight_paths]
    options.add_external_initializers_from_files_in_memory(
        [path.name for path in weight_paths], buffers, [len(buffer) for buffer in buffers]
    )
    options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
    model = _build_model_class().FromString(graph_path.read_bytes())
    _hoist_external_initializers(model.graph[0])
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers, **settings
    )
    session.weight_buffers = buffers  # the session points into them, but does not own them
    if hasattr(mmap, "MADV_DONTNEED"):  # most pages were read only to convert them to float32
        for buffer in buffers:
            buffer.madvise(mmap.MADV_DONTNEED)
    return session


def _map_file(path: Path) -> mmap.mmap:
    """Return a read-only memory map of the file at `path`."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _hoist_external_initializers(graph: Any) -> None:
    """Move the external initialisers of every subgraph (such as a `Loop` body) into `graph`.

    ONNX Runtime resolves in-memory files for the outermost graph only.
    """
    subgraphs = (g for node in graph.node for attribute in node.attribute for g in attribute.g)
    for subgraph in subgraphs:
        _hoist_external_initializers(subgraph)
        for index in reversed(range(len(subgraph.initializer))):
            if _EXTERNAL_DATA_LOCATION in subgraph.initializer[index].data_location:
                graph.initializer.append(subgraph.initializer.pop(index))


@cache
def _build_model_class() -> Any:
    """Return a protobuf class that parses the `_ONNX_FIELDS` of a model, each as a list."""
    field_class = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="onnx_subset.proto")
    for message_name, fields in _ONNX_FIELDS.items():
        message = schema.message_type.add(name=message_name)
        for name, number, type_name in fields:
            message.field.add(
                name=name,
                number=number,
                label=field_class.LABEL_REPEATED,
                type=field_class.TYPE_MESSAGE if type_name else field_class.TYPE_INT32,
                type_name=type_name,
            )
    return message_factory.GetMessages([schema])["Model"]
