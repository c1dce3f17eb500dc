"""Read a bundle's weights into PyTorch."""

from pathlib import Path

import safetensors.torch
from torch import Tensor

from keyphrase.model.bundle.manifest import read_manifest


def read_weights(bundle: Path) -> dict[str, Tensor]:
    """Return the weights of `bundle`, by the names that `load_state_dict` expects."""
    shards = (safetensors.torch.load_file(bundle / file) for file in read_manifest(bundle).weights)
    return {name: tensor for shard in shards for name, tensor in shard.items()}
