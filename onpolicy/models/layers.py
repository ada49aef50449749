"""Linear layers with orthogonal initialisation (Algorithm 1, line 1)."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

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

    product_type = torch.float32  # of a product with all groups at once; outputs stay float32

    def __init__(
        self, groups: int, inputs: int, outputs: int, gain: float = 1.0, bias: bool = True
    ) -> None:
        super().__init__()
        self.weight = orthogonal_stack(groups, inputs, outputs, gain)
        self.bias = nn.Parameter(torch.zeros(groups * outputs)) if bias else None

    @from_weights
    def _side_by_side(self) -> Tensor:
        return self.weight.flatten(0, 1).to(self.product_type).T

    def forward(self, inputs: Tensor) -> Tensor:
        groups, size, _ = self.weight.shape
        if groups == 1 or inputs.shape[1] == 1:
            outputs = (inputs.flatten(0, 1).to(self.product_type) @ self._side_by_side()).float()
            outputs = outputs if self.bias is None else outputs.add_(self.bias)
            return outputs.view(len(inputs), -1, size)
        factors = inputs.transpose(0, 1), self.weight.mT
        if self.bias is None:
            return torch.bmm(*factors).transpose(0, 1)
        return torch.baddbmm(self.bias.view(groups, 1, size), *factors).transpose(0, 1)
