"""The two kinds of attention that RIM and SCOFF share: to positions, and between slots."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import AttentionArch
from onpolicy.models.cores.base import Core
from onpolicy.models.fourier import BoundPositions, ConcatenatedPositions
from onpolicy.models.layers import GroupLinear, layer_norm, orthogonal_stack
from onpolicy.models.operations import attention, multi_head_attention


class InputAttention(nn.Module):
    """Multi-head attention from slots to the positions of the feature map."""

    def __init__(self, arch: AttentionArch, width: int, groups: int) -> None:
        super().__init__()
        # A bias that all slots shared would cancel when they compete.
        self.query = GroupLinear(
            groups, arch.hidden_size, arch.heads * arch.key_size, arch.query_gain, bias=groups > 1
        )
        self.key = orthogonal_stack(arch.heads, width, arch.key_size)
        self.value = orthogonal_stack(arch.heads, width, arch.input_size // arch.heads)
        self.read_norm = arch.read_norm

    def forward(self, hidden: Tensor, positions: Tensor, *, compete: bool) -> tuple[Tensor, Tensor]:
        """Returns what each slot reads, with the heads side by side, and the attention weights.

        Either the slots compete for each position, as in SCOFF, or each slot shares its attention
        among the positions and a null element, as in RIM.
        """
        queries = self.query(hidden).unflatten(2, (len(self.key), -1))
        read, weights = multi_head_attention(
            queries, positions, self.key, self.value, compete=compete, null=not compete
        )
        read = read.flatten(2)
        if compete:  # With this factor, a slot with an even share of everything reads the mean.
            read = read * (hidden.shape[1] / positions.shape[1])
        return layer_norm(read) if self.read_norm else read, weights


class Communication(nn.Module):
    """Attention from each slot to all slots. It gives what is added to the slot's hidden vector."""

    def __init__(self, arch: AttentionArch, groups: int) -> None:
        super().__init__()
        self.query = GroupLinear(groups, arch.hidden_size, arch.key_size)
        self.key = GroupLinear(groups, arch.hidden_size, arch.key_size, bias=False)
        # Messages start at the same size whatever the scale, which sets how fast they can grow.
        self.scale = arch.message_scale
        self.value = GroupLinear(groups, arch.hidden_size, arch.hidden_size, gain=0.1 / self.scale)

    def forward(self, readers: Tensor, sources: Tensor) -> Tensor:
        queries, keys, values = self.query(readers), self.key(sources), self.value(sources)
        queries = queries / math.sqrt(queries.shape[-1])
        message, _ = attention(queries.unsqueeze(2), keys, values, False, False)
        return self.scale * message.squeeze(2)


class AttentionCore(Core):
    """Slots that attend over positions. They have `groups` sets of attention weights."""

    def __init__(
        self,
        arch: AttentionArch,
        grid: tuple[int, int],
        channels: int,
        *,
        slots: int,
        groups: int,
        cells: int,
    ) -> None:
        super().__init__(arch, slots, cells)
        encoding = BoundPositions if arch.bind_positions else ConcatenatedPositions
        self.positions = encoding(grid, channels, arch.fourier_bands)
        self.attention = InputAttention(arch, self.positions.width, groups)
        self.communication = Communication(arch, groups)
        # The initial state is learned, and differs by slot: object files differ in nothing else.
        self.initial = nn.Parameter(torch.empty(self.state_shape).uniform_(-1, 1))

    def embed(self, features: Tensor) -> Tensor:
        return self.positions(features)


class RunningScores(nn.Module):
    """The recent mean and spread of the score with which each unit or schema competes.

    A competitor that is judged against its own usual score cannot lose all the time. Mixtures of
    experts balance their load in a similar way.
    """

    mean: Tensor
    std: Tensor  # It is 0 until the first rollout has been seen.

    def __init__(self, competitors: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(competitors))
        self.register_buffer("std", torch.zeros(competitors))

    def observe(self, scores: Tensor) -> None:
        """Takes the statistics of the latest rollout's `scores[sample, competitor]`."""
        std, mean = torch.std_mean(scores, 0, correction=0)
        self.mean.copy_(mean)
        self.std.copy_(std + 1e-6)
