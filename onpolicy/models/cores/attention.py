"""The two kinds of attention that RIM and SCOFF share: to positions, and between slots."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import AttentionArch
from onpolicy.models.cores.base import Core
from onpolicy.models.fourier import fourier_features
from onpolicy.models.layers import GroupLinear, orthogonal_stack


class InputAttention(nn.Module):
    """Multi-head attention from slots to positions. The core chooses how scores are normalised.

    Keys and values are linear in a position's features x, so neither is made per position:
    q . (W x) is computed as (q W) . x, and sum(a W x) as W sum(a x).
    """

    def __init__(self, arch: AttentionArch, width: int, groups: int) -> None:
        super().__init__()
        # A bias that all slots shared would cancel when they compete.
        self.query = GroupLinear(
            groups, arch.hidden_size, arch.heads * arch.key_size, bias=groups > 1
        )
        self.key = orthogonal_stack(arch.heads, width, arch.key_size)
        self.value = orthogonal_stack(arch.heads, width, arch.input_size // arch.heads)

    def scores(self, hidden: Tensor, positions: Tensor) -> Tensor:
        """`[batch, slot, head, position]`."""
        heads, key_size, _ = self.key.shape
        queries = self.query(hidden).unflatten(2, (heads, key_size)) / math.sqrt(key_size)
        probes = torch.einsum("bshk,hkw->bshw", queries, self.key)
        return (probes.flatten(1, 2) @ positions.mT).unflatten(1, (-1, heads))

    def read(self, weights: Tensor, positions: Tensor) -> Tensor:
        """`[batch, slot, input]`: the weighted sums of the values, with the heads side by side."""
        pooled = (weights.flatten(1, 2) @ positions).unflatten(1, weights.shape[1:3])
        return torch.einsum("bshw,hvw->bshv", pooled, self.value).flatten(2)


class Communication(nn.Module):
    """Attention from each slot to all slots, giving what is added to its hidden vector."""

    def __init__(self, arch: AttentionArch, groups: int) -> None:
        super().__init__()
        self.query = GroupLinear(groups, arch.hidden_size, arch.key_size)
        self.key = GroupLinear(groups, arch.hidden_size, arch.key_size, bias=False)
        self.value = GroupLinear(groups, arch.hidden_size, arch.hidden_size, gain=0.1)

    def forward(self, readers: Tensor, sources: Tensor) -> Tensor:
        queries = self.query(readers)
        scores = queries @ self.key(sources).mT / math.sqrt(queries.shape[-1])
        return scores.softmax(-1) @ self.value(sources)


class AttentionCore(Core):
    """Slots that attend over positions. They have `groups` sets of attention weights."""

    fourier: Tensor
    slot_names: list[str]
    activity_names: list[str]  # of `activity`'s last two axes, flattened
    attended: Tensor  # [batch, slot, head, position] in the last step, for people to look at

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
        self.register_buffer("fourier", fourier_features(grid, arch.fourier_bands), False)
        self.attention = InputAttention(arch, channels + self.fourier.shape[1], groups)
        self.communication = Communication(arch, groups)
        # Learned, and different for each slot: object files differ in nothing else.
        self.initial = nn.Parameter(torch.empty(self.state_shape).uniform_(-1, 1))

    def activity(self, routing: Tensor) -> Tensor:
        """`[batch, slot, choice]`: 1 for what ran in each slot."""
        return routing[..., : len(self.activity_names) // len(self.slot_names)]

    def embed(self, features: Tensor) -> Tensor:
        features = nn.functional.layer_norm(features.float(), features.shape[-1:])
        fourier = self.fourier.expand(len(features), -1, -1)
        return torch.cat([features, fourier], dim=2)
