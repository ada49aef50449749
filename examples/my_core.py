"""A core of your own: a recurrent cell that moves only part of the way to its next state."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import CustomArch
from onpolicy.models.cores.base import Core


class Leaky(Core):
    def __init__(self, arch: CustomArch, grid: tuple[int, int], channels: int, rate: float) -> None:
        super().__init__(arch, slots=1, cells=1)
        self.rate = rate
        self.linear = nn.Linear(math.prod(grid) * channels, arch.input_size)
        self.initial = nn.Parameter(torch.zeros(self.state_shape))

    def embed(self, features: Tensor) -> Tensor:
        return self.linear(features.float().flatten(1)).relu()[:, None]

    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        no_routing = state.new_empty(len(state), 1, 0)
        return torch.lerp(state, self.cells(inputs, state), self.rate), no_routing
