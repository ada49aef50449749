"""Object files and schemata (Goyal et al., arXiv 2006.16225)."""

import math

from torch import Tensor, nn

from onpolicy.config import ScoffArch
from onpolicy.models.cores.attention import AttentionCore
from onpolicy.models.kernels.choice import choose
from onpolicy.models.kernels.linear import group_linear
from onpolicy.models.layers import orthogonal
from onpolicy.models.reuse import from_weights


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

    @from_weights
    def _schema_key(self) -> Tensor:
        return self.schema_key.weight.T[None].contiguous() / math.sqrt(len(self.schema_key.weight))

    def step(
        self, inputs: Tensor, state: Tensor, routing: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        batch, files, _ = state.shape
        before = self.cells.hidden(state)

        # Files compete softly for each position. The constant makes an even share a mean.
        read, self.attended = self.attention(before, inputs, self.fourier, compete=True)
        read = read * (files / inputs.shape[1])

        # Every schema proposes a next state for every file: [batch, file, schema, cell state].
        proposals = self.cells(read.flatten(0, 1)[:, None], state.flatten(0, 1)[:, None])
        proposals = proposals.unflatten(0, (batch, files))

        # Each file takes one. No key is made: q . (W h) = (q W) . h
        queries = group_linear(before, self.schema_query.weight[None], self.schema_query.bias)
        state, routing = choose(group_linear(queries, self._schema_key()), proposals, routing)

        # Files read from each other.
        message = self.communication(before, self.cells.hidden(state))
        return self.cells.add_to_hidden(state, message), routing
