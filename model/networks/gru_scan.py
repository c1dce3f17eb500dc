"""Train GRUs on a CPU without an autograd graph for every step.

`nn.GRU` has no fused CPU kernel, and its per-step bookkeeping is most of the encoder's training
time. This reads the same parameters and gives the same values and gradients.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def scan_grus(grus: Sequence[nn.GRU], inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Return the states of equal-sized `grus`, run as one batch from zero initial states.

    `inputs` has one tensor [rows, steps, width] per GRU.
    """
    input_weights, state_weights, input_biases, state_biases = (
        torch.stack([gru.get_parameter(f"{name}_l0") for gru in grus])
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    by_step = torch.stack([rows.transpose(0, 1) for rows in inputs])  # [grus, steps, rows, width]
    gates = torch.baddbmm(input_biases[:, None], by_step.flatten(1, 2), input_weights.mT)
    states: Tensor = _Scan.apply(gates.view(*by_step.shape[:3], -1), state_weights, state_biases)
    return states.transpose(1, 2).unbind()


class _Scan(torch.autograd.Function):
    """The GRU recurrence, with an explicit backward pass.

    Gates are ordered reset, update, new. Tensors are [grus, steps, rows, ...].
    """

    @staticmethod
    def forward(ctx: Any, input_gates: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
        """Return the states for `input_gates`, given the recurrent `weights` and `biases`."""
        grus, steps, rows, _ = input_gates.shape
        size = weights.shape[2]
        weights_t, biases = weights.mT.contiguous(), biases[:, None]
        state = input_gates.new_zeros(grus, rows, size)
        states, saved = [state], []
        for step_gates in input_gates.unbind(1):
            state_gates = torch.baddbmm(biases, state, weights_t)
            gates = (step_gates[..., :-size] + state_gates[..., :-size]).sigmoid_()
            reset, update = gates.chunk(2, -1)
            gated_state = reset * state_gates[..., -size:]
            new = (step_gates[..., -size:] + gated_state).tanh_()
            state = new.lerp(state, update)
            states.append(state)
            saved.append((reset, update, gated_state, new))
        ctx.steps = saved
        all_states = torch.stack(states, 1)
        ctx.save_for_backward(all_states, weights)
        return all_states[:, 1 : steps + 1]

    @staticmethod
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the gradients of the tensor arguments of `forward`, given `output_grads`."""
        states, weights = ctx.saved_tensors
        grus, steps, rows, size = output_grads[0].shape
        input_grads = states.new_empty(grus, steps, rows, 3 * size)
        weight_grads, bias_grads = torch.zeros_like(weights), states.new_zeros(grus, rows, 3 * size)
        state_grad = states.new_zeros(grus, rows, size)
        for step in reversed(range(steps)):
            reset, update, gated_state, new = ctx.steps[step]
            state_grad += output_grads[0][:, step]
            carried_grad = state_grad * update
            replaced_grad = state_grad - carried_grad
            new_grad = torch.ops.aten.tanh_backward(replaced_grad, new)
            gated_grad = new_grad * reset
            reset_grad = (new_grad - gated_grad).mul_(gated_state)
            update_grad = (states[:, step] - new).mul_(replaced_grad).mul_(update)
            grads = torch.cat([reset_grad, update_grad, gated_grad], -1)
            input_grads[:, step] = grads
            input_grads[:, step, :, -size:] = new_grad
            weight_grads.baddbmm_(grads.mT, states[:, step])
            bias_grads += grads
            state_grad = carried_grad.baddbmm_(grads, weights)
        return input_grads, weight_grads, bias_grads.sum(1)
