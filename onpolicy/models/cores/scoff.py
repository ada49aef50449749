"""Object files and schemata (Goyal et al., arXiv 2006.16225)."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import ScoffArch
from onpolicy.models.cores.attention import AttentionCore, RunningScores
from onpolicy.models.distributions import gumbel_noise
from onpolicy.models.layers import orthogonal


class Scoff(AttentionCore):
    """Object files that share all their weights, and choose among several cells, the schemata.

    A file's routing is its schema as a one-hot vector, then the noise and the logits behind it.
    """

    def __init__(self, arch: ScoffArch, grid: tuple[int, int], channels: int) -> None:
        super().__init__(
            arch, grid, channels, slots=arch.object_files, groups=1, cells=arch.schemata
        )
        self.schemata, self.routing_size = arch.schemata, 3 * arch.schemata
        self.schema_query = orthogonal(nn.Linear(arch.hidden_size, arch.key_size))
        self.schema_key = orthogonal(nn.Linear(arch.hidden_size, arch.key_size, bias=False))
        self.detach_selection = arch.detach_selection
        self.usual = RunningScores(arch.schemata) if arch.balance else None
        self.slot_names = [f"file {file}" for file in range(arch.object_files)]

    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        before = self.cells.hidden(state)

        # The files compete softly for each position.
        read, weights = self.attention(before, inputs, compete=True)
        self.attended = weights.detach()

        # Every schema proposes a next state for every file: [batch, file, schema, cell state].
        proposals = self.cells(read.flatten(0, 1)[:, None], state.flatten(0, 1)[:, None])
        proposals = proposals.unflatten(0, state.shape[:2])

        # Each file takes one proposal, by hard Gumbel-softmax with a straight-through gradient.
        choosers, choices = before, self.cells.hidden(proposals)
        if self.detach_selection:  # That gradient then trains the query and the key alone.
            choosers, choices = choosers.detach(), choices.detach()
        queries, keys = self.schema_query(choosers), self.schema_key(choices)
        logits = (queries[:, :, None] * keys).sum(-1) / math.sqrt(keys.shape[-1])
        if routing is None:
            routing = self.select_schemata(logits.detach())
        hard, noise, _ = routing.chunk(3, -1)
        soft = (logits + noise).softmax(-1)
        state = ((hard + (soft - soft.detach()))[..., None] * proposals).sum(2)

        # The files then read from each other.
        message = self.communication(before, self.cells.hidden(state))
        return self.cells.add_to_hidden(state, message), routing

    def select_schemata(self, logits: Tensor) -> Tensor:
        noise = gumbel_noise(logits)
        if self.usual is not None:
            noise = noise - self.usual.mean
        winners = (logits + noise).argmax(-1, keepdim=True)
        return torch.cat([torch.zeros_like(noise).scatter_(-1, winners, 1.0), noise, logits], -1)

    @property
    def activity_names(self) -> list[str]:
        return [f"{file}: schema {n}" for file in self.slot_names for n in range(self.schemata)]

    def activity(self, routing: Tensor) -> Tensor:
        return routing[..., : self.schemata]

    def activity_shares(self, routing: Tensor) -> dict[str, Tensor]:
        shares = self.activity(routing).mean((0, 1))
        return {f"schema_{schema}": share for schema, share in enumerate(shares)}

    def adapt(self, routing: Tensor) -> None:
        if self.usual is not None:
            self.usual.observe(routing.chunk(3, -1)[2].flatten(0, 1))
