"""Linear layers with orthogonal initialisation (Algorithm 1, line 1)."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

RELU_GAIN = math.sqrt(2)

LayerT = TypeVar("LayerT", nn.Linear, nn.Conv2d)


def orthogonal(layer: LayerT, gain: float = 1.0) -> LayerT:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


class GroupLinear(nn.Module):
    """A separate linear map for each group: `[batch, group, in]` to `[batch, group, out]`.

    An input with a single group goes to every map, and a single map serves every group.
    """

    def __init__(self, groups: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        matrices = [nn.init.orthogonal_(torch.empty(outputs, inputs), gain) for _ in range(groups)]
        self.weight = nn.Parameter(torch.stack(matrices))
        self.bias = nn.Parameter(torch.zeros(groups, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        if len(self.weight) == 1 or inputs.shape[1] == 1:
            outputs = nn.functional.linear(inputs, self.weight.flatten(0, 1), self.bias.flatten())
            return outputs.view(len(inputs), -1, self.bias.shape[1])
        outputs = torch.baddbmm(self.bias[:, None], inputs.transpose(0, 1), self.weight.mT)
        return outputs.transpose(0, 1)
