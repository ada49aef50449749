"""The two kinds of attention that RIM and SCOFF share: to positions, and between slots."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import ArchConfig, AttentionArch
from onpolicy.models.cores.base import Core
from onpolicy.models.fourier import fourier_features
from onpolicy.models.layers import GroupLinear


class InputAttention(nn.Module):
    """Multi-head attention from slots to positions. The core chooses how scores are normalised.

    Keys and values are linear in a position's features x, so neither is made per position:
    q . (W x) is computed as (q W) . x, and sum(a W x) as W sum(a x).
    """

    def __init__(self, arch: AttentionArch, width: int, groups: int) -> None:
        super().__init__()
        self.query = GroupLinear(groups, arch.hidden_size, arch.heads * arch.key_size)
        self.key = _per_head(arch.heads, arch.key_size, width)
        self.value = _per_head(arch.heads, arch.input_size // arch.heads, width)

    def scores(self, hidden: Tensor, positions: Tensor) -> Tensor:
        """`[batch, slot, head, position]`."""
        heads, key_size, _ = self.key.shape
        queries = self.query(hidden).unflatten(2, (heads, key_size)) / math.sqrt(key_size)
        probes = torch.einsum("bshk,hkw->bshw", queries, self.key)
        return (probes.flatten(1, 2) @ positions.mT).unflatten(1, (-1, heads)).float()

    def read(self, weights: Tensor, positions: Tensor) -> Tensor:
        """`[batch, slot, input]`: the weighted sums of the values, with the heads side by side."""
        pooled = (weights.flatten(1, 2) @ positions).unflatten(1, weights.shape[1:3])
        return torch.einsum("bshw,hvw->bshv", pooled, self.value).flatten(2)


class Communication(nn.Module):
    """Attention from each slot to all slots, giving what is added to its hidden vector."""

    def __init__(self, arch: AttentionArch, groups: int) -> None:
        super().__init__()
        self.query = GroupLinear(groups, arch.hidden_size, arch.key_size)
        self.key = GroupLinear(groups, arch.hidden_size, arch.key_size)
        self.value = GroupLinear(groups, arch.hidden_size, arch.hidden_size, gain=0.1)

    def forward(self, readers: Tensor, sources: Tensor) -> Tensor:
        queries = self.query(readers)
        scores = queries @ self.key(sources).mT / math.sqrt(queries.shape[-1])
        # Unbounded, this residual could grow geometrically over an episode's thousands of steps,
        # which chunks of a few steps would never show to the gradient.
        return torch.tanh((scores.softmax(-1) @ self.value(sources)).float())


class AttentionCore(Core):
    """Slots that attend over positions. They have `groups` sets of attention weights."""

    fourier: Tensor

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

    def embed(self, features: Tensor) -> Tensor:
        fourier = self.fourier.to(features.dtype).expand(len(features), -1, -1)
        return torch.cat([features, fourier], dim=2)


def _per_head(heads: int, size: int, width: int) -> nn.Parameter:
    return nn.Parameter(GroupLinear(heads, width, size).weight.detach())
