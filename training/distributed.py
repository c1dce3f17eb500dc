"""Data-parallel training under `torchrun`. Without it, the group has one process."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils import deterministic

from keyphrase.model.arrays import Ints
from keyphrase.model.errors import DeviceError
from keyphrase.model.networks.layers import NamedTensors
from keyphrase.model.schema import Device

_COLLECTIVE_TIMEOUT = timedelta(hours=24)  # long enough for the main process to prepare the corpus


@dataclass(frozen=True)
class BatchShard:
    """One process's part of a global batch of `total` papers."""

    indices: Ints  # of this shard's papers in the global batch
    total: int
    weight: float  # this shard's fraction of the global batch

    @classmethod
    def for_current_process(cls, total: int) -> BatchShard:
        """Return this process's shard of a batch of `total` papers.

        Papers are assigned in pairs, since some losses compare a paper with its neighbour.
        """
        indices = np.flatnonzero(np.arange(total) // 2 % get_world_size() == get_rank())
        # A process with no papers must still join the all-reduce, so it repeats one at weight 0.
        return cls(indices if len(indices) else np.arange(1), total, len(indices) / total)

    def gather(self, rows: Tensor) -> Tensor:
        """Return all processes' `rows` [papers, ...] in batch order. No gradient is exchanged."""
        all_rows = rows.new_zeros(self.total, *rows.shape[1:])
        all_rows[self.indices] = rows * bool(self.weight)
        return _all_reduce_sum(all_rows)

    def reduce_means(self, values: NamedTensors) -> dict[str, float]:
        """Return the global batch's means, given this shard's means in `values`."""
        local_means = torch.stack([value.detach().float() for value in values.values()])
        return dict(zip(values, _all_reduce_sum(local_means * self.weight).tolist(), strict=True))


def get_rank() -> int:
    """Return the rank of this process, or 0 without torchrun."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_world_size() -> int:
    """Return the number of training processes on all hosts."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def is_main_process() -> bool:
    """Return True in the main process, which alone validates, logs and writes files."""
    return get_rank() == 0


def compute_in_main_process[Value](compute: Callable[[], Value]) -> Value:
    """Call `compute` in the main process only, and return its result in every process."""
    results = [compute() if is_main_process() else None]
    if get_world_size() > 1:
        distributed.broadcast_object_list(results)
    return cast(Value, results[0])


def configure_device(device: Device, threads: int) -> str:
    """Configure PyTorch for `device`, and return the type to train on: "cuda" or "cpu".

    The host's `threads` are divided between its training processes.
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceError("cannot use CUDA: PyTorch sees no GPU, or was built without CUDA")
    device_type = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
    torch.set_num_threads(max(1, threads // count_local_processes()))
    # Otherwise CPU threads sum some gradients in an order that varies between runs.
    torch.use_deterministic_algorithms(device_type == "cpu")
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN's attention plans for each new shape
    deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    return device_type


@contextmanager
def init_process_group(device: Device, threads: int) -> Iterator[str]:
    """Join torchrun's process group, if any, and yield the type of device to train on.

    `device` is the requested device, and `threads` is the total for this host.
    """
    device_type = configure_device(device, threads)
    if not distributed.is_torchelastic_launched():
        yield device_type
        return
    if device_type == "cuda":
        if (process_count := count_local_processes()) > (gpu_count := torch.cuda.device_count()):
            raise DeviceError(
                f"torchrun started {process_count} processes here, for {gpu_count} GPUs"
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # Objects are broadcast with gloo, so that no GPU spins while waiting for the main process.
    backend = "cpu:gloo,cuda:nccl" if device_type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=_COLLECTIVE_TIMEOUT)
    try:
        yield device_type
    finally:
        distributed.destroy_process_group()


def broadcast_weights(network: nn.Module) -> None:
    """Overwrite the weights of `network` in every process with those of the main process."""
    if get_world_size() > 1:
        for tensor in network.state_dict().values():
            distributed.broadcast(tensor.view(torch.uint8), 0)  # no backend has 16-bit integers


class DistributedLosses(nn.Module):
    """Losses whose backward pass leaves every process with the whole batch's gradients."""

    def __init__(self, modules: Sequence[nn.Module], losses: Callable[[Any], NamedTensors]) -> None:
        super().__init__()
        self.trainable_modules, self.losses = nn.ModuleList(modules), losses

    def forward(self, examples: Any, shard: BatchShard) -> tuple[Tensor, dict[str, float]]:
        """Return the loss to back-propagate for `shard`, and the global batch's metrics."""
        losses = self.losses(examples)
        # DistributedDataParallel averages over processes, whatever the sizes of their shards.
        return losses["loss"] * (shard.weight * get_world_size()), shard.reduce_means(losses)

    def wrap_for_data_parallelism(self) -> nn.Module:
        """Return this module, wrapped in DistributedDataParallel if there are several processes."""
        if get_world_size() == 1:
            return self
        return DistributedDataParallel(self, find_unused_parameters=True, broadcast_buffers=False)


def count_local_processes() -> int:
    """Return the number of training processes on this host."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def _all_reduce_sum(tensor: Tensor) -> Tensor:
    """Sum `tensor` in place over all processes, and return it."""
    if get_world_size() > 1:
        distributed.all_reduce(tensor)
    return tensor
