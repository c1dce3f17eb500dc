"""A BERT encoder that reads one embedding for each word, so it needs no subword tokeniser."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.networks.layers import MASKED_LOGIT, targets_cuda

MAX_POSITIONS = 512
_SPECIAL_TOKEN_COUNT = 2  # [CLS] and [SEP]
_FEED_FORWARD_RATIO = 4
_EPSILON = 1e-12


class Transformer(nn.Module):
    """BERT's position embeddings and layers, with its [CLS] and [SEP] tokens.

    Both special tokens are stored before the text, so that padding comes last. Attention ignores
    that order, and [SEP] has the position embedding that follows the text's.
    """

    def __init__(self, width: int, layer_count: int, head_count: int, dropout: float) -> None:
        super().__init__()
        self.special_tokens = nn.Embedding(_SPECIAL_TOKEN_COUNT, width)
        self.positions = nn.Embedding(MAX_POSITIONS, width)
        self.norm = nn.LayerNorm(width, _EPSILON)
        self.layers = nn.ModuleList(
            TransformerLayer(width, head_count, dropout) for _ in range(layer_count)
        )
        for table in (self.special_tokens, self.positions):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """Return the states [papers, tokens, width] of `embedded`, which has the same shape.

        `mask` [papers, tokens] is 1 at tokens and 0 at padding.
        """
        return self.compute_states(embedded, mask)[:, _SPECIAL_TOKEN_COUNT:].float()

    def compute_states(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """Return the states of [CLS] and [SEP], followed by those that `forward` returns."""
        lengths = mask.sum(1).long()
        special_positions = torch.stack([0 * lengths, lengths + 1], 1)
        token_positions = torch.arange(embedded.shape[1], device=embedded.device) + 1
        special = self.special_tokens.weight + self._embed_positions(special_positions)
        tokens = embedded + self._embed_positions(token_positions)
        states: Tensor = self.norm(torch.cat([special, tokens], 1))
        if torch.onnx.is_in_onnx_export():
            states = self._export_layers(states, lengths + _SPECIAL_TOKEN_COUNT)
        else:
            bias = MASKED_LOGIT * functional.pad(1 - mask, (_SPECIAL_TOKEN_COUNT, 0))
            with torch.autocast("cuda", torch.bfloat16, enabled=_allows_bfloat16(states)):
                for layer in self.layers:
                    states = layer(states, bias[:, None, None])
        return states

    def _embed_positions(self, positions: Tensor) -> Tensor:
        """Return the embeddings of `positions`. Those past the table share its last row."""
        last = MAX_POSITIONS - 1
        embedded: Tensor = self.positions(torch.where(positions < last, positions, last))
        return embedded

    def _export_layers(self, states: Tensor, lengths: Tensor) -> Tensor:
        """Trace the layers over `states` as fused operators, in half precision for CUDA."""
        mask_index = lengths
        if targets_cuda(states):
            # With the rows' offsets for queries and keys, ONNX Runtime selects its memory-efficient
            # kernel. With lengths alone it may select cuDNN's, which plans for each new shape.
            offsets = torch.arange(states.shape[0] + 1) * states.shape[1]
            states, mask_index = states.half(), torch.cat([lengths, offsets, offsets])
        mask_index = mask_index.int()
        for layer in self.layers:
            assert isinstance(layer, TransformerLayer)
            states = layer.export_fused(states, mask_index)
        return states


class TransformerLayer(nn.Module):
    """Self-attention and a feed-forward network, each followed by a residual LayerNorm."""

    def __init__(self, width: int, head_count: int, dropout: float) -> None:
        super().__init__()
        self.head_count = head_count
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, _EPSILON)
        self.intermediate = nn.Linear(width, _FEED_FORWARD_RATIO * width)
        self.output = nn.Linear(_FEED_FORWARD_RATIO * width, width)
        self.output_norm = nn.LayerNorm(width, _EPSILON)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, attention_bias: Tensor) -> Tensor:
        """Return the next `states` [papers, tokens, width].

        `attention_bias` [papers, 1, 1, tokens] is added to the attention logits.
        """
        projected = self.query_key_value(states).unflatten(2, (3, self.head_count, -1))
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        context = functional.scaled_dot_product_attention(query, key, value, attention_bias)
        update = self.attention_output(context.transpose(1, 2).flatten(2))
        states = self.attention_norm(states + self.dropout(update))
        update = self.output(functional.gelu(self.intermediate(states)))
        output: Tensor = self.output_norm(states + self.dropout(update))
        return output

    def export_fused(self, states: Tensor, mask_index: Tensor) -> Tensor:
        """Trace `forward` as ONNX Runtime's fused operators, in the dtype of `states`.

        `mask_index` is that input of the `Attention` operator.
        """

        def cast(parameter: Tensor) -> Tensor:
            return parameter.to(states.dtype)

        def add_and_normalise(
            skip: Tensor, inputs: Tensor, linear: nn.Linear, norm: nn.LayerNorm
        ) -> Tensor:
            operands = inputs @ cast(linear.weight).T, skip
            parameters = map(cast, (norm.weight, norm.bias, linear.bias))
            attributes = {"epsilon_f": _EPSILON}
            return _trace_operator("SkipLayerNormalization", attributes, *operands, *parameters)

        weight, bias = map(cast, self.query_key_value.parameters())
        attributes = {"num_heads_i": self.head_count}
        context = _trace_operator("Attention", attributes, states, weight.T, bias, mask_index)
        states = add_and_normalise(states, context, self.attention_output, self.attention_norm)
        weight, bias = map(cast, self.intermediate.parameters())
        hidden = _trace_operator("BiasGelu", {}, states @ weight.T, bias)
        return add_and_normalise(states, hidden, self.output, self.output_norm)


def _trace_operator(name: str, attributes: dict[str, Any], *inputs: Tensor) -> Tensor:
    """Trace ONNX Runtime's operator `name`, whose output has the shape of the first of `inputs`."""

    class Operator(torch.autograd.Function):
        @staticmethod
        def forward(_: Any, *tensors: Tensor) -> Tensor:
            return tensors[0].clone()  # the tracer needs only the shape

        @staticmethod
        def symbolic(graph: Any, *values: Any) -> Any:
            output = graph.op(f"com.microsoft::{name}", *values, **attributes)
            return output.setType(values[0].type())

    output: Tensor = Operator.apply(*inputs)
    return output


def _allows_bfloat16(tensor: Tensor) -> bool:
    """Return True if `tensor` is on a GPU that has bfloat16, and reduced precision is enabled."""
    return (
        tensor.is_cuda
        and torch.backends.cuda.matmul.fp32_precision == "tf32"
        and torch.cuda.is_bf16_supported(including_emulation=False)
    )
