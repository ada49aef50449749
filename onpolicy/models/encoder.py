"""The convolutional encoder that all architectures share (psi in Algorithm 1)."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from onpolicy.config import EncoderConfig
from onpolicy.envs.tiles import TILE
from onpolicy.errors import UserError
from onpolicy.models.kernels.lanes import LANES
from onpolicy.models.kernels.tile_sums import SumShares, tiles_in_use
from onpolicy.models.layers import RELU_GAIN, orthogonal
from onpolicy.models.reuse import from_weights


class Encoder(nn.Module):
    """Two convolutions of the pixels, computed from tile ids.

    The first is 8x8 with stride 8, so its output at a position depends on one tile only.
    It is applied once to each tile of the atlas, and frames look the results up.
    """

    def __init__(
        self, config: EncoderConfig, shape: tuple[int, ...], num_extras: int, colours: int = 3
    ) -> None:
        super().__init__()
        if config.kernel > min(shape):
            raise UserError(
                f"encoder.kernel ({config.kernel}) cannot be more than the frame's "
                f"{min(shape)} tiles a side."
            )
        self.tile_conv = orthogonal(nn.Conv2d(colours, config.tile_channels, TILE, TILE), RELU_GAIN)
        self.conv = orthogonal(
            nn.Conv2d(config.tile_channels, config.channels, config.kernel, config.stride),
            RELU_GAIN,
        )
        self.extras = (
            orthogonal(nn.Linear(num_extras, config.channels, bias=False)) if num_extras else None
        )
        # Zeros at the far edges, where the stride would otherwise leave tiles unseen.
        self.padding = [(config.kernel - side) % config.stride for side in shape]
        rows, columns = (-((config.kernel - side) // config.stride) + 1 for side in shape)
        per_tile = config.tile_channels + config.channels / config.stride**2
        self.floats_per_frame = math.prod(shape) * per_tile
        self.shape, self.unpooled = shape, (rows, columns)
        self.grid = (min(rows, config.max_side or rows), min(columns, config.max_side or columns))
        self.channels, self.kernel, self.stride = config.channels, config.kernel, config.stride

    def forward(self, atlas: Tensor, ids: Tensor, extras: Tensor, dtype: torch.dtype) -> Tensor:
        """`[batch, row, column]` ids and `[batch, extra]` to `[batch, position, channel]`.

        The ids have 16 bits, and count as unsigned whatever their type.
        """
        bias = cast(Tensor, self.conv.bias).expand(len(ids), -1)
        if self.extras is not None:
            # Inventories run into the hundreds, so they enter on a logarithmic scale.
            bias = torch.addmm(bias, extras.abs().log1p().copysign(extras), self.extras.weight.T)
        features = self._features(atlas, ids, bias, dtype)
        if features.shape[1:3] != self.grid:
            pooled = functional.adaptive_avg_pool2d(features.permute(0, 3, 1, 2), self.grid)
            features = pooled.permute(0, 2, 3, 1)
        return features.flatten(1, 2)

    def to_tiles(self, weights: Tensor) -> Tensor:
        """`[map, position]` to `[map, row, column]`: the mean of the positions that see a tile."""
        maps = functional.interpolate(weights.view(-1, 1, *self.grid), self.unpooled)
        window = maps.new_ones(1, 1, self.kernel, self.kernel)
        sums, counts = (
            functional.conv_transpose2d(each, window, stride=self.stride)
            for each in (maps, torch.ones_like(maps))
        )
        return (sums / counts)[:, 0, : self.shape[0], : self.shape[1]]

    @from_weights
    def _matrices(self) -> tuple[Tensor, Tensor]:
        """`[channel, pixel and colour]` for pixels up to 255, and `[channel, place and output]`."""
        first = self.tile_conv.weight.permute(0, 2, 3, 1).flatten(1) / 255
        return first, self.conv.weight.permute(1, 2, 3, 0).flatten(1)

    def _see_tiles(self, tiles: Tensor) -> Tensor:
        """The first convolution: `[tile, 8, 8, 3]` uint8 pixels to `[tile, channel]`."""
        pixels = tiles.flatten(1).float()
        return functional.linear(pixels, self._matrices()[0], self.tile_conv.bias).relu_()

    def _features(self, atlas: Tensor, ids: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
        """`[batch, row, column, channel]`."""
        assert ids.itemsize == 2
        if ids.is_cpu and self.channels % LANES == 0:
            return self._sum_shares(atlas, ids.view(torch.uint16), bias, dtype)
        tiles = self._see_tiles(atlas).index_select(0, ids.flatten().int() & 0xFFFF)
        return self._convolve(tiles.view(*ids.shape, -1), bias, dtype)

    def _convolve(self, tiles: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
        tiles = functional.pad(tiles.to(dtype), (0, 0, 0, self.padding[1], 0, self.padding[0]))
        weight = self.conv.weight.to(dtype)
        features = functional.conv2d(tiles.permute(0, 3, 1, 2), weight, None, self.stride)
        return (features.permute(0, 2, 3, 1) + bias.to(dtype)[:, None, None]).relu_()

    def _sum_shares(self, atlas: Tensor, ids: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
        """The same, several times faster on a CPU."""
        used, frames = tiles_in_use(ids, len(atlas), self.padding)
        table = self._see_tiles(atlas.index_select(0, used))
        if any(self.padding):
            table = functional.pad(table, (0, 0, 0, 1))
        shares = (table @ self._matrices()[1]).view(len(table), -1, self.channels)
        return SumShares.run(shares, bias, frames, self.kernel, self.stride, dtype)
