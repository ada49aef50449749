"""What every core provides, and the loop over time that they all share."""

import abc
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from onpolicy.config import Arch
from onpolicy.models.cores.cells import CELLS


class Core(nn.Module, abc.ABC):
    """A state is `[batch, slot, cell state]`, where a slot is a RIM unit or an object file.

    A step's *routing* is `[batch, slot, routing_size]`. It holds the step's discrete choices and
    the noise behind them. The update replays the rollout's routing, because a choice that came out
    differently, by new noise or by rounding, would move PPO's ratio with no change of weights.
    """

    initial: Tensor  # [slot, cell state]
    routing_size = 0

    # A core that names its slots, and sets `attended` in each step, gets attention pictures.
    slot_names: Sequence[str] = ()
    attended: Tensor  # [batch, slot, head, position]

    def __init__(self, arch: Arch, slots: int, cells: int) -> None:
        super().__init__()
        self.cells = CELLS[arch.cell](cells, arch.input_size, arch.hidden_size)
        self.state_shape = (slots, self.cells.state_size)
        self.output_size = slots * arch.hidden_size

    @abc.abstractmethod
    def embed(self, features: Tensor) -> Tensor:
        """Turns `[batch, position, channel]` into a step's inputs. It runs on all times at once."""

    @abc.abstractmethod
    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Returns the next state and the routing that led to it. A given routing is obeyed."""

    def initial_state(self, batch: int) -> Tensor:
        return self.initial.expand(batch, -1, -1)

    def output(self, states: Tensor) -> Tensor:
        """Returns what the policy or value head sees: all the hidden vectors, side by side."""
        return self.cells.hidden(states).flatten(-2)

    @property
    def activity_names(self) -> Sequence[str]:
        """Names the last two axes of `activity`, flattened."""
        return self.slot_names

    def activity(self, routing: Tensor) -> Tensor:
        """Returns `[..., slot, choice]`, which is 1 for what ran in each slot."""
        return routing.new_ones(*routing.shape[:-1], 1)

    def activity_shares(self, routing: Tensor) -> dict[str, Tensor]:
        """Returns how often each part was in use, for the logs. The routing has one batch axis."""
        return {}

    def adapt(self, routing: Tensor) -> None:
        """Gets a whole rollout's routing after each update, to keep running statistics of it."""

    def unroll(
        self, inputs: Tensor, starts: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Returns the state and the routing after each step of `[time, batch, ...]` inputs.

        Where `starts[time, batch]` marks an episode's first step, the state is reset before it.
        """
        initial, resets = self.initial_state(len(state)), _may_reset(starts)
        states, routes = [], []
        for time, step_inputs in enumerate(inputs.unbind()):
            if resets[time]:
                state = torch.where(starts[time, :, None, None], initial, state)
            state, route = self.step(step_inputs, state, None if routing is None else routing[time])
            states.append(state)
            routes.append(route)
        return torch.stack(states), torch.stack(routes)


def _may_reset(starts: Tensor) -> list[bool]:
    """Says at which times an episode may start. Only on the CPU does it cost nothing to look."""
    if not starts.is_cpu or torch.compiler.is_compiling():
        return [True] * len(starts)
    first, *later = starts.any(1).tolist()
    # A learned initial state must have a gradient in every minibatch, even if that is zero.
    return [first or torch.is_grad_enabled(), *later]
