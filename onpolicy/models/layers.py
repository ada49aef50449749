"""Linear layers with orthogonal initialisation (Algorithm 1, line 1)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from onpolicy.models.operations import group_linear

RELU_GAIN = math.sqrt(2)


def orthogonal[LayerT: nn.Linear | nn.Conv2d](layer: LayerT, gain: float = 1.0) -> LayerT:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def orthogonal_stack(count: int, inputs: int, outputs: int, gain: float = 1.0) -> nn.Parameter:
    """Returns `[count, outputs, inputs]` weights, in which each matrix is orthogonal by itself."""
    matrices = [nn.init.orthogonal_(torch.empty(outputs, inputs), gain) for _ in range(count)]
    return nn.Parameter(torch.stack(matrices))


def layer_norm(vectors: Tensor) -> Tensor:
    """Gives each vector a mean of 0 and a variance of 1. It has no weights of its own."""
    return functional.layer_norm(vectors, vectors.shape[-1:])


class MixedPrecision(nn.Module):
    """A layer whose product is large enough to gain from `precision=bf16`."""

    product_type: torch.dtype | None = None  # None means the type of the weights.


class WideLinear(nn.Linear, MixedPrecision):
    """A linear layer with many inputs. Its outputs have the type of its weights."""

    def forward(self, input: Tensor) -> Tensor:
        dtype = self.product_type or self.weight.dtype
        return functional.linear(input.to(dtype), self.weight.to(dtype)) + self.bias


class GroupLinear(nn.Module):
    """A separate linear map for each group: `[batch, group, in]` to `[batch, group, out]`.

    An input with a single group goes to every map, and a single map serves every group.
    """

    product_type: torch.dtype | None = None

    def __init__(
        self, groups: int, inputs: int, outputs: int, gain: float = 1.0, bias: bool = True
    ) -> None:
        super().__init__()
        self.weight = orthogonal_stack(groups, inputs, outputs, gain)
        self.bias = nn.Parameter(torch.zeros(groups * outputs)) if bias else None

    def forward(self, inputs: Tensor) -> Tensor:
        (batch, given, width), (groups, size, _) = inputs.shape, self.weight.shape
        maps = 1 if given == 1 else groups
        outputs = group_linear(
            inputs.reshape(-1, maps, width),
            self.weight.view(maps, -1, width),
            None if self.bias is None else self.bias.view(maps, -1),
            self.product_type,
        )
        return outputs.reshape(batch, -1, size)


class WideGroupLinear(GroupLinear, MixedPrecision):
    """The same, where the product is large."""
