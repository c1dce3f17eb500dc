"""Tensor operations and constants that the networks share."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.arrays import Ints

NamedTensors = dict[str, Tensor]
MASKED_LOGIT = -1e4  # a logit whose probability is exactly zero, and that fits in half precision
# True while a graph for CUDA is exported, which is done on the CPU.
IS_EXPORTING_FOR_CUDA = ContextVar("is_exporting_for_cuda", default=False)


def targets_cuda(tensor: Tensor) -> bool:
    """Return True if `tensor` is on a GPU, or is traced into a graph that will run on one."""
    return tensor.is_cuda or IS_EXPORTING_FOR_CUDA.get()


def mask_logits(logits: Tensor, allowed: Tensor) -> Tensor:
    """Return `logits`, with MASKED_LOGIT wherever the boolean tensor `allowed` is false."""
    return torch.where(allowed, logits, MASKED_LOGIT)


def make_length_mask(lengths: Tensor, width: int) -> Tensor:
    """Return a mask [rows, `width`] that is 1 within each of `lengths` [rows] and 0 after it."""
    return (torch.arange(width, device=lengths.device) < lengths[:, None]).float()


def compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return the mean [..., width] of `values` [..., items, width] under `mask` [..., items]."""
    weights = mask / mask.sum(-1, keepdim=True).clamp(min=1)
    return (weights.unsqueeze(-2) @ values).squeeze(-2)


def gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Return `values` [rows, items, width] at `indices` [rows, count], as [rows, count, width]."""
    if torch.onnx.is_in_onnx_export():
        rows: Tensor = _OnnxGatherRows.apply(values, indices[..., None])
        return rows
    offsets = torch.arange(values.shape[0], device=values.device)[:, None] * values.shape[1]
    return functional.embedding(indices + offsets, values.flatten(0, 1))


class _OnnxGatherRows(torch.autograd.Function):
    """Exports `gather_rows` as one `GatherND` operator."""

    @staticmethod
    def forward(_: Any, values: Tensor, indices: Tensor) -> Tensor:
        return values.take_along_dim(indices, 1)

    @staticmethod
    def symbolic(graph: Any, values: Any, indices: Any) -> Any:
        rows = graph.op("GatherND", values, indices, batch_dims_i=1)
        return rows.setType(values.type().with_sizes([None, None, values.type().varyingSizes()[2]]))


def stack_columns(columns: Sequence[Tensor]) -> Tensor:
    """Return `columns`, each [rows, items], stacked as [rows, items, columns].

    This exports as fewer nodes than `torch.stack`.
    """
    concatenated = torch.cat(list(columns), 1)
    return concatenated.view(concatenated.shape[0], len(columns), -1).transpose(1, 2)


def run_gru_step(gru: nn.GRU, inputs: Tensor, state: Tensor) -> Tensor:
    """Return the next state of `gru`, given `inputs` [rows, input] and `state` [rows, hidden]."""
    return torch.flatten(gru(inputs.unsqueeze(int(gru.batch_first)), state[None])[1], 0, 1)


def map_tokens_to_word_ids(tokens: Tensor, source_ids: Tensor, output_size: int) -> Tensor:
    """Return the vocabulary ids of `tokens` [papers, count].

    A token below `output_size` is an id already. Any other is copied from `source_ids`, at index
    `token - output_size`.
    """
    position = tokens - output_size
    return torch.where(position < 0, tokens, source_ids.gather(1, position.clamp(min=0)))


def sum_word_probabilities(generated: Tensor, copied: Tensor, copy_tokens: Tensor) -> Tensor:
    """Return a distribution over the extended vocabulary: [papers, output words + sources].

    `generated` [papers, output words] and `copied` [papers, sources] are probabilities. Each of
    `copied` is added to the entry for its token in `copy_tokens`.
    """
    return torch.cat([generated, 0 * copied], 1).scatter_add(1, copy_tokens, copied)


def select_rows(state: NamedTensors, rows: Tensor | Ints) -> NamedTensors:
    """Return the decoder's `state` with only the batch rows at the indices `rows`."""
    rows = torch.as_tensor(rows, device=state["token"].device)
    return {name: tensor.index_select(0, rows) for name, tensor in state.items()}
