"""The encoder's second convolution on the CPU, as sums of rows looked up by tile.

A tile's share in an output depends only on the tile and on its place under the kernel. With those
shares in a table, an output takes one addition for each place, instead of a multiplication and an
addition for each place and input channel.
"""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import kernel, lean_kernel
from onpolicy.models.kernels.lanes import LANES, add_to, first, inline, load, store, where_positive
from onpolicy.models.kernels.tensors import Function, array

_PAIR = 2 * LANES


def tiles_in_use(ids: Tensor, atlas_size: int, padding: list[int]) -> tuple[Tensor, np.ndarray]:
    """The distinct ids, and the frames in terms of those. Padding comes after the last of them."""
    batch, rows, columns = ids.shape
    frames = np.empty((batch, rows + padding[0], columns + padding[1]), np.int32)
    return torch.from_numpy(_renumber(ids.contiguous().numpy(), atlas_size, frames)), frames


@kernel
def _renumber(ids: np.ndarray, atlas_size: int, frames: np.ndarray) -> np.ndarray:
    if ids.size and ids.max() >= atlas_size:
        raise IndexError("A frame has a tile that is not in the atlas.")
    numbers = np.zeros(atlas_size, np.int32)
    for tile in ids.ravel():
        numbers[tile] = 1
    used = np.flatnonzero(numbers)
    for number, tile in enumerate(used):
        numbers[tile] = number
    if frames.shape != ids.shape:
        frames[:] = len(used)
    for frame in range(ids.shape[0]):
        for row in range(ids.shape[1]):
            for column in range(ids.shape[2]):
                frames[frame, row, column] = numbers[ids[frame, row, column]]
    return used


class SumShares(Function):
    """`shares[tile, place, channel]` and `bias[batch, channel]` to `[batch, row, column, channel]`.

    It ends with the ReLU. The channels must be a multiple of `LANES`.
    """

    @staticmethod
    def forward(
        context: Any,
        shares: Tensor,
        bias: Tensor,
        frames: np.ndarray,
        side: int,
        stride: int,
        dtype: torch.dtype,
    ) -> Tensor:
        batch, rows, columns = frames.shape
        corners = _corners(rows, columns, side, stride)
        sizes = columns, (0,) * side, (0,) * (shares.shape[2] // LANES)
        features = torch.empty(batch, *corners.shape, shares.shape[2], dtype=dtype)
        context.geometry = frames.reshape(batch, rows * columns), corners.ravel(), *sizes
        _sum(array(shares), array(bias), *context.geometry, array(features))
        context.save_for_backward(features)
        context.shapes = shares.shape, bias.shape
        return features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        shares, bias = map(torch.zeros, context.shapes)
        outputs = array(*context.saved_tensors), array(gradient)
        _spread(array(shares), array(bias), *context.geometry, *outputs)
        return shares, bias, None, None, None, None


@functools.cache
def _corners(rows: int, columns: int, side: int, stride: int) -> np.ndarray:
    """Where in a flat frame each output's first tile is."""
    index = np.arange(rows * columns).reshape(rows, columns)
    return index[: rows - side + 1 : stride, : columns - side + 1 : stride].copy()


@inline
def _share(frame: np.ndarray, corner: int, width: int, side: int, row: int, column: int) -> Any:
    return (frame[np.uintp(corner + row * width + column)] * side + row) * side + column


# `side` and `blocks` are tuples so that their lengths are known when compiling. Their items are
# not used: indexing a tuple would put a jump table in the inner loop.
@lean_kernel
def _sum(
    shares: np.ndarray,
    bias: np.ndarray,
    frames: np.ndarray,
    corners: np.ndarray,
    width: int,
    side: tuple[int, ...],
    blocks: tuple[int, ...],
    features: np.ndarray,
) -> None:
    channels, output = len(blocks) * LANES, 0
    for frame in range(len(frames)):
        for corner in corners:
            for block in range(0, channels, _PAIR):
                mask = first(channels - block, _PAIR)
                sums = load(bias, frame * channels + block, mask)
                for row in range(len(side)):
                    for column in range(len(side)):
                        share = _share(frames[frame], corner, width, len(side), row, column)
                        sums += load(shares, share * channels + block, mask)
                store(features, output + block, mask, where_positive(sums, sums))
            output += channels


@lean_kernel
def _spread(
    shares: np.ndarray,
    bias: np.ndarray,
    frames: np.ndarray,
    corners: np.ndarray,
    width: int,
    side: tuple[int, ...],
    blocks: tuple[int, ...],
    features: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Adds each output's gradient to all that `_sum` made it from."""
    channels, output = len(blocks) * LANES, 0
    for frame in range(len(frames)):
        for corner in corners:
            for block in range(0, channels, _PAIR):
                mask, index = first(channels - block, _PAIR), output + block
                part = where_positive(load(gradient, index, mask), load(features, index, mask))
                add_to(bias, frame * channels + block, mask, part)
                for row in range(len(side)):
                    for column in range(len(side)):
                        share = _share(frames[frame], corner, width, len(side), row, column)
                        add_to(shares, share * channels + block, mask, part)
            output += channels
