"""Object files and schemata (Goyal et al., arXiv 2006.16225)."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import ScoffArch
from onpolicy.models.cores.attention import AttentionCore
from onpolicy.models.layers import orthogonal


class Scoff(AttentionCore):
    """Object files that share all weights. The routing is the one-hot schema, then its noise."""

    def __init__(self, arch: ScoffArch, grid: tuple[int, int], channels: int) -> None:
        super().__init__(
            arch, grid, channels, slots=arch.object_files, groups=1, cells=arch.schemata
        )
        self.routing_size = 2 * arch.schemata
        self.slot_names = [f"file {file}" for file in range(arch.object_files)]
        self.activity_names = [
            f"{file}: schema {schema}"
            for file in self.slot_names
            for schema in range(arch.schemata)
        ]
        self.schema_query = orthogonal(nn.Linear(arch.hidden_size, arch.key_size))
        self.schema_key = orthogonal(nn.Linear(arch.hidden_size, arch.key_size, bias=False))

    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        batch, files, _ = state.shape
        before = self.cells.hidden(state)

        # Files compete softly for each position. The constant makes an even share a mean.
        weights = self.attention.scores(before, inputs).softmax(dim=1)
        read = self.attention.read(weights, inputs) * (files / inputs.shape[1])
        self.attended = weights.detach()

        # Every schema proposes a next state for every file: [batch, file, schema, cell state].
        proposals = self.cells(read.flatten(0, 1)[:, None], state.flatten(0, 1)[:, None])
        proposals = proposals.unflatten(0, (batch, files))

        # Each file takes one, by hard Gumbel-softmax with a straight-through gradient.
        queries = self.schema_query(before)[:, :, None]
        keys = self.schema_key(self.cells.hidden(proposals))
        logits = (queries * keys).sum(-1) / math.sqrt(keys.shape[-1])
        if routing is None:
            noise = -torch.empty_like(logits).exponential_().log()
            winners = (logits + noise).argmax(-1, keepdim=True)
            routing = torch.cat([torch.zeros_like(noise).scatter_(-1, winners, 1.0), noise], -1)
        hard, noise = routing.chunk(2, -1)
        soft = (logits + noise).softmax(-1)
        state = ((hard + (soft - soft.detach()))[..., None] * proposals).sum(2)

        # Files read from each other.
        message = self.communication(before, self.cells.hidden(state))
        return self.cells.add_to_hidden(state, message), routing
