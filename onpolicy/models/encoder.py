"""The convolutional encoder that all architectures share (psi in Algorithm 1)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from onpolicy.config import EncoderConfig
from onpolicy.envs.tiles import TILE
from onpolicy.errors import UserError
from onpolicy.models.layers import RELU_GAIN, orthogonal


class Encoder(nn.Module):
    """Two convolutions of the pixels, computed from tile ids.

    The first is 8x8 with stride 8, so its output at a position depends on one tile only.
    It is applied once to each tile of the atlas, and frames look the results up.
    """

    def __init__(self, config: EncoderConfig, shape: tuple[int, int], num_extras: int) -> None:
        super().__init__()
        if config.kernel > min(shape):
            raise UserError(
                f"encoder.kernel ({config.kernel}) cannot be more than the frame's "
                f"{min(shape)} tiles a side."
            )
        self.tile_conv = orthogonal(nn.Conv2d(3, config.tile_channels, TILE, TILE), RELU_GAIN)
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
        self.grid = (min(rows, config.max_side or rows), min(columns, config.max_side or columns))
        self.channels = config.channels

    def tile_table(self, atlas: Tensor) -> Tensor:
        """The first convolution: `[tile, 8, 8, 3]` uint8 pixels to `[tile, channel]`."""
        pixels = atlas.flatten(1) / 255
        weight = self.tile_conv.weight.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(pixels, weight, self.tile_conv.bias).relu()

    def forward(self, table: Tensor, ids: Tensor, extras: Tensor) -> Tensor:
        """`[batch, row, column]` ids and `[batch, extra]` to `[batch, position, channel]`."""
        tiles = table.index_select(0, ids.flatten().long()).view(*ids.shape, -1)
        if any(self.padding):
            tiles = functional.pad(tiles, (0, 0, 0, self.padding[1], 0, self.padding[0]))
        features = self.conv(tiles.permute(0, 3, 1, 2))
        if self.extras is not None:
            # Inventories run into the hundreds, so they enter on a logarithmic scale.
            scaled = torch.sign(extras) * torch.log1p(extras.abs())
            features += self.extras(scaled)[:, :, None, None]
        features = features.relu_()
        if features.shape[2:] != self.grid:
            features = functional.adaptive_avg_pool2d(features, self.grid)
        return features.permute(0, 2, 3, 1).flatten(1, 2)
