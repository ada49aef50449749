"""The two kinds of attention that RIM and SCOFF share: to positions, and between slots."""

import math

import torch
from torch import Tensor, nn

from onpolicy.config import AttentionArch
from onpolicy.models.cores.base import Core
from onpolicy.models.fourier import fourier_features
from onpolicy.models.kernels.products import einsum
from onpolicy.models.kernels.rows import layer_norm_beside, softmax
from onpolicy.models.layers import GroupLinear, orthogonal_stack
from onpolicy.models.reuse import from_weights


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

    @from_weights
    def _scaled_key(self) -> Tensor:
        return self.key / math.sqrt(self.key.shape[1])

    @from_weights
    def _transposed_value(self) -> Tensor:
        return self.value.mT.contiguous()

    def scores(self, hidden: Tensor, positions: Tensor) -> Tensor:
        """`[batch, slot, head, position]`."""
        (batch, slots, _), (heads, key_size, width) = hidden.shape, self.key.shape
        queries = self.query(hidden).reshape(-1, heads, key_size)
        probes = einsum("nhk,hkw->nhw", queries, self._scaled_key()).reshape(batch, -1, width)
        return einsum("bqw,bpw->bqp", probes, positions).view(batch, slots, heads, -1)

    def read(self, weights: Tensor, positions: Tensor) -> Tensor:
        """`[batch, slot, input]`: the weighted sums of the values, with the heads side by side."""
        batch, slots, heads, _ = weights.shape
        pooled = einsum("bqp,bpw->bqw", weights.flatten(1, 2), positions)
        pooled = pooled.view(batch * slots, heads, -1)
        return einsum("nhw,hwv->nhv", pooled, self._transposed_value()).reshape(batch, slots, -1)


class Communication(nn.Module):
    """Attention from each slot to all slots, giving what is added to its hidden vector."""

    def __init__(self, arch: AttentionArch, groups: int) -> None:
        super().__init__()
        self.query = GroupLinear(groups, arch.hidden_size, arch.key_size)
        self.key = GroupLinear(groups, arch.hidden_size, arch.key_size, bias=False)
        self.value = GroupLinear(groups, arch.hidden_size, arch.hidden_size, gain=0.1)

    def forward(self, readers: Tensor, sources: Tensor) -> Tensor:
        queries = self.query(readers)
        scores = einsum("brk,bsk->brs", queries, self.key(sources)) / math.sqrt(queries.shape[-1])
        return einsum("brs,bsv->brv", softmax(scores), self.value(sources))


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

    def positions(self, features: Tensor) -> Tensor:
        """What slots attend to: each position's normalised features, and its Fourier features."""
        return layer_norm_beside(features, self.fourier)
