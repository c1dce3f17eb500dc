"""An encoder of dilated convolutions, which processes all tokens in parallel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.networks.layers import mask_logits, targets_cuda

_DILATIONS = (1, 2, 1, 4)


class Convolutions(nn.Module):
    """Residual layers of dilated convolutions with a kernel size of 3.

    The receptive field is only a few tokens, so each embedding is first scaled and shifted by an
    attention-pooled summary of the paper.
    """

    def __init__(self, width: int, layer_count: int) -> None:
        super().__init__()
        self.attention, self.context = nn.Linear(width, 1, bias=False), nn.Linear(width, 2 * width)
        # The kernels are stored as matrices, so that Muon can train them.
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(layer_count))
        self.dilations = [_DILATIONS[index % len(_DILATIONS)] for index in range(layer_count)]
        self.width, self.reach = width, sum(self.dilations)

    def forward(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """Return the states [papers, tokens, width] of `embedded`, which has the same shape.

        `mask` [papers, tokens] is 1 at tokens and 0 at padding.
        """
        weights = mask_logits(4 * self.attention(embedded).flatten(1), mask > 0).softmax(1)
        summary = functional.layer_norm(weights[:, None] @ embedded, [self.width])
        scale, shift = self.context(summary).split(self.width, -1)
        states = (embedded * (1 + scale / 2) + shift / 5) * mask[..., None]
        # Pad by the receptive field, so that states do not depend on the batch's maximum length.
        states = functional.pad(states, (0, 0, 0, self.reach))
        convolve = self._convolve_by_products if targets_cuda(states) else self._convolve_as_image
        return convolve(states)[:, : -self.reach]

    def _convolve_by_products(self, states: Tensor) -> Tensor:
        """Apply the layers to `states` as matrix products: cuDNN would plan for each new shape."""
        for layer, dilation in zip(self.layers, self.dilations, strict=True):
            padded = functional.pad(states, (0, 0, dilation, dilation))
            neighbours = torch.cat(
                [padded[:, : -2 * dilation], states, padded[:, 2 * dilation :]], -1
            )
            states = states + layer(neighbours).relu()
        return states

    def _convolve_as_image(self, states: Tensor) -> Tensor:
        """Apply the layers to `states` as 2-D convolutions, which are faster on a CPU."""
        # The fastest kernels take an image: [papers, width, 1, tokens].
        image = states[:, None].permute(0, 3, 1, 2)
        if torch.onnx.is_in_onnx_export():
            # An identity operation that makes ONNX Runtime keep its blocked layout between layers.
            image = functional.max_pool2d(image, 1)
        for layer, dilation in zip(self.layers, self.dilations, strict=True):
            weight, bias = layer.parameters()
            kernel = weight.view(self.width, 1, 3, self.width).permute(0, 3, 1, 2)
            mixed = functional.conv2d(
                image, kernel, bias, padding=(0, dilation), dilation=(1, dilation)
            )
            image = image + mixed.relu()
        return image.permute(0, 2, 3, 1).squeeze(1)
