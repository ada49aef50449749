"""The two kinds of attention that RIM and SCOFF share: to positions, and between slots."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import AttentionArch
from onpolicy.models.cores.base import Core
from onpolicy.models.fourier import fourier_features
from onpolicy.models.kernels.attention import attend, attend_to_positions
from onpolicy.models.kernels.linear import group_linear
from onpolicy.models.layers import GroupLinear, orthogonal_stack
from onpolicy.models.reuse import from_weights


class InputAttention(nn.Module):
    """Multi-head attention from slots to positions.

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

    @from_weights
    def _probe(self) -> tuple[Tensor, Tensor | None]:
        """The weight and bias of the map from a hidden vector to each head's scaled q W."""
        (heads, size, _), bias = self.key.shape, self.query.bias
        key = self.key.mT / math.sqrt(size)
        weight = (key @ self.query.weight.unflatten(1, (heads, size))).flatten(1, 2)
        return weight, None if bias is None else (key @ bias.view(-1, heads, size, 1)).flatten()

    def forward(
        self, hidden: Tensor, features: Tensor, fourier: Tensor, *, compete: bool
    ) -> tuple[Tensor, Tensor]:
        """`[batch, slot, input]` with the heads side by side, and the attention's weights."""
        probes = group_linear(hidden, *self._probe()).unflatten(2, (len(self.key), -1))
        pooled, weights = attend_to_positions(probes, features, fourier, compete)
        return group_linear(pooled, self.value).flatten(2), weights


class Communication(nn.Module):
    """Attention from each slot to all slots, giving what is added to its hidden vector."""

    def __init__(self, arch: AttentionArch, groups: int) -> None:
        super().__init__()
        self.query = GroupLinear(groups, arch.hidden_size, arch.key_size)
        self.key = GroupLinear(groups, arch.hidden_size, arch.key_size, bias=False)
        self.value = GroupLinear(groups, arch.hidden_size, arch.hidden_size, gain=0.1)

    @from_weights
    def _maps(self) -> list[tuple[Tensor, Tensor]]:
        """Weights and biases: for scaled queries, for keys beside values, and for all three."""
        query, value, (groups, size, _) = self.query, self.value, self.key.weight.shape
        assert query.bias is not None
        assert value.bias is not None
        ask = query.weight / math.sqrt(size), query.bias.view(groups, -1) / math.sqrt(size)
        offer = (
            torch.cat([self.key.weight, value.weight], 1),
            nn.functional.pad(value.bias.view(groups, -1), (size, 0)),
        )
        both = torch.cat([ask[0], offer[0]], 1), torch.cat([ask[1], offer[1]], 1)
        return [(weight, bias.flatten()) for weight, bias in (ask, offer, both)]

    def forward(self, readers: Tensor, sources: Tensor) -> Tensor:
        ask, offer, both = self._maps()
        if readers is sources:
            terms = group_linear(readers, *both)
        else:
            terms = torch.cat([group_linear(readers, *ask), group_linear(sources, *offer)], 2)
        return attend(terms, self.key.weight.shape[1])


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
        return features  # Made for all times at once, the positions would not stay in the cache.
