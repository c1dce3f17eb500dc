"""A bidirectional GRU whose states do not depend on padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from keyphrase.model.networks.gru_scan import scan_grus
from keyphrase.model.networks.layers import gather_rows


class BiGRU(nn.Module):
    """Two GRUs, one for each direction, that export as one ONNX operator."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.onward = nn.GRU(input_size, hidden_size, batch_first=True)
        self.backward = nn.GRU(input_size, hidden_size, batch_first=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states [rows, steps, 2 * hidden] and the final states [rows, 2 * hidden].

        `inputs` is [steps, rows, input], and `lengths` [rows] excludes padding.
        """
        if not torch.onnx.is_in_onnx_export():
            return self._run_eagerly(inputs.transpose(0, 1), lengths)
        grus = self.onward, self.backward
        input_weights, state_weights, *biases = (
            torch.stack([_reorder_gates_for_onnx(gru, name) for gru in grus])
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        weights, hidden_size = (
            (input_weights, state_weights, torch.cat(biases, 1)),
            self.onward.hidden_size,
        )
        states, final_states = _OnnxGru.apply(
            inputs, *weights, lengths.clamp(min=1).int(), hidden_size
        )
        concatenated = states.permute(2, 0, 1, 3).reshape(inputs.shape[1], inputs.shape[0], -1)
        return concatenated, final_states.transpose(0, 1).flatten(1)

    def _run_eagerly(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return the results of `forward` for batch-first `inputs` [rows, steps, input].

        The backward GRU reads each row reversed within its length, so padding comes last. Packed
        sequences are slow on a CPU.
        """
        last_indices = (lengths[:, None] - 1).clamp(min=0)  # [rows, 1]
        reversal = make_reversal_indices(lengths, inputs.shape[1])
        onward, backward = run_grus(
            [self.onward, self.backward], [inputs, gather_rows(inputs, reversal)]
        )
        final_states = torch.cat(
            [gather_rows(onward, last_indices), gather_rows(backward, last_indices)], -1
        ).squeeze(1)
        return torch.cat([onward, gather_rows(backward, reversal)], -1), final_states


def make_reversal_indices(lengths: Tensor, width: int) -> Tensor:
    """Return the indices [rows, `width`] that reverse each row within its length in `lengths`.

    Applying them twice restores the order.
    """
    last_indices = (lengths[:, None] - 1).clamp(min=0)
    return (last_indices - torch.arange(width, device=lengths.device)).abs()


def run_grus(
    grus: Sequence[nn.GRU], inputs: Sequence[Tensor], start: Tensor | None = None
) -> Sequence[Tensor]:
    """Return the states of equal-sized `grus`, each run on its `inputs` [rows, steps, width].

    The initial state is `start` [rows, hidden], or zeros.
    """
    is_training = torch.is_grad_enabled() and grus[0].weight_hh_l0.requires_grad
    if start is None and inputs[0].is_cpu and is_training:
        return scan_grus(grus, inputs)
    initial_state = None if start is None else start[None].contiguous()
    return [gru(rows, initial_state)[0] for gru, rows in zip(grus, inputs, strict=True)]


class _OnnxGru(torch.autograd.Function):
    """Exports as ONNX's `GRU` operator, which takes both directions and the lengths."""

    @staticmethod
    def forward(_: Any, inputs: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
        """Return zeros in the shapes of the operator's outputs, which is all the tracer needs."""
        (steps, rows, _), hidden_size = inputs.shape, arguments[-1]
        return inputs.new_zeros(steps, 2, rows, hidden_size), inputs.new_zeros(2, rows, hidden_size)

    @staticmethod
    def symbolic(graph: Any, *arguments: Any) -> Any:
        """Add a `GRU` node to `graph`. `arguments` are its inputs, followed by the hidden size."""
        *inputs, size = arguments
        # cuDNN supports only `linear_before_reset`, which is also PyTorch's formulation.
        attributes = {
            "direction_s": "bidirectional",
            "hidden_size_i": size,
            "linear_before_reset_i": 1,
        }
        return graph.op("GRU", *inputs, **attributes, outputs=2)


def _reorder_gates_for_onnx(gru: nn.GRU, name: str) -> Tensor:
    """Return the parameter `name` of `gru` with its gates in ONNX's order: update, reset, new."""
    gates, size = gru.get_parameter(f"{name}_l0"), gru.hidden_size
    return torch.cat([gates[size : 2 * size], gates[:size], gates[2 * size :]])
