"""Fourier position features (Jaegle et al. 2021, Perceiver)."""

import math

import torch
from torch import Tensor


def fourier_features(grid: tuple[int, int], bands: int) -> Tensor:
    """`[position, 2 * (2 * bands + 1)]`: for each axis x, then sin(pi f x), then cos(pi f x).

    The coordinate x runs from -1 to 1, and the frequencies f from 1 to half the axis's length.
    """
    axes = []
    for length in grid:
        coordinates = torch.linspace(-1, 1, length)[:, None]
        angles = math.pi * coordinates * torch.linspace(1, length / 2, bands)
        axes.append(torch.cat([coordinates, angles.sin(), angles.cos()], dim=1))
    rows, columns = torch.broadcast_tensors(axes[0][:, None], axes[1][None])
    return torch.cat([rows, columns], dim=2).flatten(0, 1)
