"""GRU and LSTM cells in groups, each group with its own weights, as one batched product."""

import abc

import torch
from torch import Tensor, nn

from onpolicy.models.kernels import gru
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

    @abc.abstractmethod
    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        """The inputs or the state may have one group, which then serves all."""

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

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        if self.has_kernel(inputs, state):
            return self.run_kernel(inputs, state)
        input_reset, input_keep, input_new = self.from_input(inputs).chunk(3, -1)
        hidden_reset, hidden_keep, hidden_new = self.from_hidden(state).chunk(3, -1)
        new = torch.addcmul(input_new, (input_reset + hidden_reset).sigmoid(), hidden_new).tanh()
        return torch.lerp(new, state, (input_keep + hidden_keep).sigmoid())

    def has_kernel(self, inputs: Tensor, state: Tensor) -> bool:
        return gru.takes(inputs, self.from_input.weight, state)

    def run_kernel(self, inputs: Tensor, state: Tensor, starts: Tensor | None = None) -> Tensor:
        """One step or, given `starts`, a sequence whose episodes start from zero."""
        first, second = self.from_input, self.from_hidden
        terms = inputs, first.weight, first.bias, state, second.weight, second.bias
        return gru.Steps.run(first.product_type, starts, *terms)


class LstmCells(Cells):
    gates, parts = 4, 2

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        hidden, memory = state.chunk(2, -1)
        gates = self.from_input(inputs) + self.from_hidden(hidden)
        write, keep, new, read = gates.chunk(4, -1)
        memory = keep.sigmoid() * memory + write.sigmoid() * new.tanh()
        return torch.cat([read.sigmoid() * memory.tanh(), memory], -1)


CELLS: dict[str, type[Cells]] = {"gru": GruCells, "lstm": LstmCells}
