"""Object files and schemata (Goyal et al., arXiv 2006.16225)."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import ScoffArch
from onpolicy.models.cores.attention import AttentionCore
from onpolicy.models.kernels.products import einsum
from onpolicy.models.kernels.rows import softmax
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
        before, positions = self.cells.hidden(state), self.positions(inputs)

        # Files compete softly for each position. The constant makes an even share a mean.
        weights = self.attention.scores(before, positions).softmax(dim=1)
        read = self.attention.read(weights, positions) * (files / positions.shape[1])
        self.attended = weights.detach()

        # Every schema proposes a next state for every file: [batch * file, schema, cell state].
        proposals = self.cells(read.flatten(0, 1)[:, None], state.flatten(0, 1)[:, None])

        # Each file takes one, by hard Gumbel-softmax with a straight-through gradient.
        queries = self.schema_query(before.flatten(0, 1)) / math.sqrt(self.schema_key.out_features)
        probes = (queries @ self.schema_key.weight)[
            :, None
        ]  # No key is made: q . (W h) = (q W) . h
        logits = einsum("nqh,nsh->nqs", probes, self.cells.hidden(proposals)).view(batch, files, -1)
        if routing is None:
            noise = -torch.empty_like(logits).exponential_().log()
            winners = (logits + noise).argmax(-1, keepdim=True)
            routing = torch.cat([torch.zeros_like(noise).scatter_(-1, winners, 1.0), noise], -1)
        hard, noise = routing.chunk(2, -1)
        soft = softmax(logits + noise)
        choice = (hard + (soft - soft.detach())).view(batch * files, 1, -1)
        state = einsum("nqs,nsh->nqh", choice, proposals).view(state.shape)

        # Files read from each other.
        message = self.communication(before, self.cells.hidden(state))
        return self.cells.add_to_hidden(state, message), routing
