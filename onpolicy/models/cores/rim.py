"""Recurrent Independent Mechanisms (Goyal et al., arXiv 1909.10893)."""

import torch
from torch import Tensor

from onpolicy.config import RimArch
from onpolicy.models.cores.attention import AttentionCore


class Rim(AttentionCore):
    """Units with weights of their own. The routing is 1 for each unit that updates."""

    routing_size = 1

    def __init__(self, arch: RimArch, grid: tuple[int, int], channels: int) -> None:
        super().__init__(
            arch, grid, channels, slots=arch.units, groups=arch.units, cells=arch.units
        )
        self.top_k = arch.top_k
        self.slot_names = self.activity_names = [f"unit {unit}" for unit in range(arch.units)]

    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        # Input attention over the positions and a null element, whose key and value are zero.
        hidden = self.cells.hidden(state)
        read, weights = self.attention(hidden, inputs, self.fourier, compete=False)
        self.attended = weights[..., :-1]

        # The k units that attend least to the null element are active.
        if routing is None:
            on_null = weights[..., -1:].contiguous().sum(2)
            winners = on_null.topk(self.top_k, dim=1, largest=False).indices
            routing = torch.zeros_like(on_null).scatter_(1, winners, 1.0)

        # Independent dynamics, then communication. Other units keep their state.
        state = torch.lerp(state, self.cells(read, state), routing)
        hidden = self.cells.hidden(state)
        message = routing * self.communication(hidden, hidden)
        return self.cells.add_to_hidden(state, message), routing
