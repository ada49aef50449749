"""Linear layers with orthogonal initialisation (Algorithm 1, line 1)."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

from onpolicy.models.kernels.products import einsum
from onpolicy.models.reuse import from_weights

RELU_GAIN = math.sqrt(2)

LayerT = TypeVar("LayerT", nn.Linear, nn.Conv2d)


def orthogonal(layer: LayerT, gain: float = 1.0) -> LayerT:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def orthogonal_stack(count: int, inputs: int, outputs: int, gain: float = 1.0) -> nn.Parameter:
    """`[count, outputs, inputs]`, each matrix orthogonal by itself."""
    matrices = [nn.init.orthogonal_(torch.empty(outputs, inputs), gain) for _ in range(count)]
    return nn.Parameter(torch.stack(matrices))


class GroupLinear(nn.Module):
    """A separate linear map for each group: `[batch, group, in]` to `[batch, group, out]`.

    An input with a single group goes to every map, and a single map serves every group.
    """

    product_type = torch.float32  # of a product with all groups at once

    def __init__(
        self, groups: int, inputs: int, outputs: int, gain: float = 1.0, bias: bool = True
    ) -> None:
        super().__init__()
        self.weight = orthogonal_stack(groups, inputs, outputs, gain)
        self.bias = nn.Parameter(torch.zeros(groups * outputs)) if bias else None

    @from_weights
    def side_by_side(self) -> Tensor:
        return self.weight.flatten(0, 1).to(self.product_type).T

    @from_weights
    def _transposed(self) -> Tensor:
        return self.weight.mT.contiguous()

    def product(self, inputs: Tensor) -> Tensor:
        """Without the bias, in float32 or `product_type`."""
        (batch, given, width), (groups, size, _) = inputs.shape, self.weight.shape
        if given == groups > 1:
            return einsum("bgi,gio->bgo", inputs, self._transposed())
        if groups == 1 and self.product_type == torch.float32:
            outputs = einsum("bgi,gio->bgo", inputs.reshape(-1, 1, width), self._transposed())
        else:
            outputs = inputs.flatten(0, 1).to(self.product_type) @ self.side_by_side()
        return outputs.view(batch, -1, size)

    def biased(self, product: Tensor) -> Tensor:
        if self.bias is None:
            return product.float()
        return product + self.bias.view(len(self.weight), -1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.biased(self.product(inputs))
