"""What every core provides, and the one unroll that they share."""

import abc

import torch
from torch import Tensor, nn

from onpolicy.config import Arch
from onpolicy.models.cores.cells import CELLS


class Core(nn.Module, abc.ABC):
    """A state is `[batch, slot, cell state]`: a slot is a RIM unit or an object file.

    A step's *routing* is `[batch, slot, routing_size]`: its discrete choices and the noise behind
    them. The update replays the rollout's routing, since a choice that came out differently,
    by new noise or by rounding, would move PPO's ratio without any change of the weights.
    """

    initial: Tensor  # [slot, cell state]
    routing_size = 0

    def __init__(self, arch: Arch, slots: int, cells: int) -> None:
        super().__init__()
        self.cells = CELLS[arch.cell](cells, arch.input_size, arch.hidden_size)
        self.state_shape = (slots, self.cells.state_size)
        self.output_size = slots * arch.hidden_size

    @abc.abstractmethod
    def embed(self, features: Tensor) -> Tensor:
        """Turns `[batch, position, channel]` into a step's inputs, for all times at once."""

    @abc.abstractmethod
    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The next state and the routing that led to it, which is drawn unless it is given."""

    def compile_step(self) -> None:
        """Has torch fuse `step`, for the few batch sizes that a run has."""
        vars(self)["step"] = torch.compile(self.step, dynamic=False)

    def initial_state(self, batch: int) -> Tensor:
        return self.initial.expand(batch, -1, -1)

    def output(self, states: Tensor) -> Tensor:
        return self.cells.hidden(states).flatten(-2)

    def unroll(
        self, inputs: Tensor, starts: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """States and routing after each step of `[time, batch, ...]` inputs.

        Where `starts[time, batch]` marks an episode's first step, the state is reset before it.
        """
        initial = self.initial_state(len(state))
        states, routes = [], []
        # The first step always resets, so that `initial` has a gradient. A GPU cannot be asked.
        resets = [True, *(starts[1:].any(1).tolist() if starts.is_cpu else [True] * len(starts))]
        for time, step_inputs in enumerate(inputs.unbind()):
            if resets[time]:
                state = torch.where(starts[time, :, None, None], initial, state)
            state, route = self.step(step_inputs, state, None if routing is None else routing[time])
            states.append(state)
            routes.append(route)
        return torch.stack(states), torch.stack(routes)
