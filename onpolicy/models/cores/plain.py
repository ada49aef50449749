"""The baseline's core: a linear layer over the whole feature map, then one GRU or LSTM."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import PlainArch
from onpolicy.models.cores.base import Core
from onpolicy.models.layers import RELU_GAIN, orthogonal


class Plain(Core):
    def __init__(self, arch: PlainArch, grid: tuple[int, int], channels: int) -> None:
        super().__init__(arch, slots=1, cells=1)
        self.linear = orthogonal(nn.Linear(math.prod(grid) * channels, arch.input_size), RELU_GAIN)
        self.register_buffer("initial", torch.zeros(self.state_shape), persistent=False)

    def embed(self, features: Tensor) -> Tensor:
        # Features are all positive. Without centring and a norm, this layer's constant part grows
        # until it drowns what is seen and saturates the cell's gates.
        if features.shape[1] > 1:
            features = features - features.mean(1, keepdim=True)
        inputs = self.linear(features.flatten(1)).float()
        return nn.functional.layer_norm(inputs, inputs.shape[-1:]).relu()[:, None]

    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.cells(inputs, state), state.new_empty(len(state), 1, 0)
