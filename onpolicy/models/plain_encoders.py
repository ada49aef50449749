"""Encoders for frames that are not Melting Pot's tiles: any image, or a vector."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from onpolicy.config import EncoderConfig
from onpolicy.envs.tiles import TILE
from onpolicy.models.encoder import Encoder
from onpolicy.models.layers import RELU_GAIN, orthogonal


class PixelEncoder(Encoder):
    """The same two convolutions, on `[batch, height, width, colour]` uint8 of any size."""

    def __init__(self, config: EncoderConfig, shape: tuple[int, ...], num_extras: int) -> None:
        height, width, colours = shape
        super().__init__(config, (-(-height // TILE), -(-width // TILE)), num_extras, colours)
        self._margins = (0, -width % TILE, 0, -height % TILE)

    def _features(self, atlas: Tensor, frames: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
        pixels = functional.pad(frames.permute(0, 3, 1, 2) / 255, self._margins)
        return self._convolve(self.tile_conv(pixels).relu().permute(0, 2, 3, 1), bias, dtype)


class VectorEncoder(nn.Module):
    """Two layers of `channels`, giving one position."""

    grid = (1, 1)

    def __init__(self, config: EncoderConfig, shape: tuple[int, ...], num_extras: int) -> None:
        super().__init__()
        self.channels = config.channels
        self.first = orthogonal(nn.Linear(shape[0] + num_extras, self.channels), RELU_GAIN)
        self.second = orthogonal(nn.Linear(self.channels, self.channels), RELU_GAIN)
        self.floats_per_frame = shape[0] + 2 * self.channels

    def forward(self, atlas: Tensor, frames: Tensor, extras: Tensor, dtype: torch.dtype) -> Tensor:
        hidden = self.first(torch.cat([frames, extras], 1)).relu()
        return self.second(hidden).relu().to(dtype)[:, None]
