"""A bundle's weights: safetensors files in half precision, which the ONNX graphs point into."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from torch import Tensor

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import read_manifest
from keyphrase.model.errors import KeyphraseError
from keyphrase.model.networks.graphs import AnyNetwork
from keyphrase.model.networks.weights import read_weights
from keyphrase.training.config.recipe import parse_recipe
from keyphrase.training.systems.designs import build_system

_MAX_FILE_BYTES = 15_000_000
_LENGTH_BYTES = 8  # a safetensors file begins with the length of its JSON header


@dataclass(frozen=True)
class TensorLocation:
    """The byte range of one tensor in a weight file."""

    file: str
    offset: int
    length: int


def write_weights(
    weights: Mapping[str, Tensor], output_directory: Path
) -> dict[str, TensorLocation]:
    """Write `weights` to `output_directory` in shards, and return each tensor's location.

    A tensor is never split, so one above the size limit is a shard by itself.
    """
    shards: list[dict[str, Tensor]] = [{}]
    for name, tensor in weights.items():
        tensor = tensor.half() if tensor.is_floating_point() else tensor
        if not tensor.isfinite().all():
            raise KeyphraseError(
                f"tensor {name} is not finite in half precision: training has diverged"
            )
        shard_bytes = sum(sharded.nbytes for sharded in shards[-1].values())
        if shard_bytes and shard_bytes + tensor.nbytes > _MAX_FILE_BYTES:
            shards.append({})
        shards[-1][name] = tensor.contiguous()
    locations = {}
    for shard_index, shard in enumerate(shards):
        file_name, contents = f"weights-{shard_index}.safetensors", safetensors.torch.save(shard)
        (output_directory / file_name).write_bytes(contents)
        data_start = _LENGTH_BYTES + int.from_bytes(contents[:_LENGTH_BYTES], "little")
        header = json.loads(contents[_LENGTH_BYTES:data_start])
        for name in shard:
            start, end = header[name]["data_offsets"]
            locations[name] = TensorLocation(file_name, data_start + start, end - start)
    return locations


def read_network(bundle: Path, lexicon: Lexicon) -> AnyNetwork:
    """Return the PyTorch network of `bundle`, whose lexicon is `lexicon`."""
    return build_system(
        parse_recipe(read_manifest(bundle).recipe), lexicon, read_weights(bundle)
    ).network
