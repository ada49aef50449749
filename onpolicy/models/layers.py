"""Linear layers with orthogonal initialisation (Algorithm 1, line 1)."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

from onpolicy.models.kernels.linear import group_linear, takes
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

    product_type = torch.float32

    def __init__(
        self, groups: int, inputs: int, outputs: int, gain: float = 1.0, bias: bool = True
    ) -> None:
        super().__init__()
        self.weight = orthogonal_stack(groups, inputs, outputs, gain)
        self.bias = nn.Parameter(torch.zeros(groups * outputs)) if bias else None

    @from_weights
    def _rounded(self) -> Tensor:
        return self.weight.to(self.product_type)

    def forward(self, inputs: Tensor) -> Tensor:
        (batch, given, _), (groups, size, width) = inputs.shape, self.weight.shape
        outputs = size if given > 1 else groups * size
        weight = self.weight if takes(inputs, outputs) else self._rounded()
        result = group_linear(inputs, weight.view(-1, outputs, width), self.bias, self.product_type)
        return result.view(batch, -1, size)
