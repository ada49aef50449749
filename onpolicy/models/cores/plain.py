"""The baseline's core: a linear layer over the whole feature map, then one GRU or LSTM."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import PlainArch
from onpolicy.models.cores.base import Core
from onpolicy.models.cores.cells import GruCells
from onpolicy.models.kernels.centring import centre
from onpolicy.models.layers import RELU_GAIN, orthogonal
from onpolicy.models.reuse import from_weights


class Plain(Core):
    def __init__(self, arch: PlainArch, grid: tuple[int, int], channels: int) -> None:
        super().__init__(arch, slots=1, cells=1)
        self.shape = (math.prod(grid), channels)
        self.linear = orthogonal(nn.Linear(math.prod(self.shape), arch.input_size), RELU_GAIN)
        self.register_buffer("initial", torch.zeros(self.state_shape), persistent=False)

    @from_weights
    def _centred_weight(self) -> Tensor:
        """Centring the weights over the positions does the same as centring the features."""
        weight, dtype = (
            self.linear.weight.unflatten(1, self.shape),
            self.cells.from_input.product_type,
        )
        centred = centre(weight, dtype) if self.shape[0] > 1 else weight.to(dtype)
        return centred.flatten(1).T

    def embed(self, features: Tensor) -> Tensor:
        # Features are all positive. Without centring and a norm, this layer's constant part grows
        # until it drowns what is seen and saturates the cell's gates.
        inputs = (features.flatten(1) @ self._centred_weight()).float() + self.linear.bias
        return nn.functional.layer_norm(inputs, inputs.shape[-1:]).relu()[:, None]

    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        return self.cells(inputs, state), state.new_empty(len(state), 1, 0)

    def unroll(
        self, inputs: Tensor, starts: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """As one node of the graph where it can be, which saves each step's bookkeeping."""
        cells = self.cells
        unchanged = type(self) is Plain and "step" not in vars(self)  # The kernel skips `step`.
        if not (unchanged and type(cells) is GruCells and cells.has_kernel(inputs[0], state)):
            return super().unroll(inputs, starts, state, routing)
        return cells.run_kernel(inputs, state, starts), state.new_empty(*starts.shape, 1, 0)
