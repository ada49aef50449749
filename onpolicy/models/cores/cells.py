"""GRU and LSTM cells in groups, each group with its own weights, as one batched product."""

import abc

import torch
from torch import Tensor, nn

from onpolicy.models.kernels.gru import gru
from onpolicy.models.layers import GroupLinear


class Cells(nn.Module, abc.ABC):
    """Maps `[batch, group, input]` and `[batch, group, cell state]` to the next state.

    The gates are ordered as in torch's own cells.
    """

    gates: int
    parts: int  # of the state, each `hidden_size` wide; the hidden vector comes first

    def __init__(self, groups: int, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.state_size = self.parts * hidden_size
        self.from_input = GroupLinear(groups, input_size, self.gates * hidden_size)
        self.from_hidden = GroupLinear(groups, hidden_size, self.gates * hidden_size)

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        return self.advance(self.from_input.product(inputs), state)

    @abc.abstractmethod
    def advance(self, from_input: Tensor, state: Tensor) -> Tensor:
        """The rest of a step, given `from_input.product` of the inputs."""

    def hidden(self, state: Tensor) -> Tensor:
        return state if self.parts == 1 else state[..., : self.hidden_size]

    def add_to_hidden(self, state: Tensor, change: Tensor) -> Tensor:
        """A residual, kept within the range of the cell's own hidden vector.

        Unbounded, it grows over an episode's thousands of steps until gradients overflow.
        """
        hidden = nn.functional.hardtanh(self.hidden(state) + change)
        return (
            hidden if self.parts == 1 else torch.cat([hidden, state[..., self.hidden_size :]], -1)
        )


class GruCells(Cells):
    gates, parts = 3, 1

    def advance(self, from_input: Tensor, state: Tensor) -> Tensor:
        input_bias, hidden_bias = self.from_input.bias, self.from_hidden.bias
        assert input_bias is not None
        assert hidden_bias is not None
        return gru(from_input, input_bias, self.from_hidden.product(state), hidden_bias, state)


class LstmCells(Cells):
    gates, parts = 4, 2

    def advance(self, from_input: Tensor, state: Tensor) -> Tensor:
        hidden, memory = state.chunk(2, -1)
        gates = self.from_input.biased(from_input) + self.from_hidden(hidden)
        write, keep, new, read = gates.chunk(4, -1)
        memory = keep.sigmoid() * memory + write.sigmoid() * new.tanh()
        return torch.cat([read.sigmoid() * memory.tanh(), memory], -1)


CELLS: dict[str, type[Cells]] = {"gru": GruCells, "lstm": LstmCells}
