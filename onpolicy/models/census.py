"""Tells a critic how many of each tile the world holds."""

import math

import torch
from torch import Tensor, nn

from onpolicy.envs.tiles import TILE
from onpolicy.models.operations import tiles_in_use

_SHARPNESS = 0.7  # With this, two tiles that look clearly different get almost unrelated codes.
_MEMORY = 50  # The statistics cover about this many rollouts.
_LIMIT = 5.0  # standard deviations


class Census(nn.Module):
    """Adds up a fixed random code of each tile of a frame, and whitens the sum.

    In a social dilemma, the future depends on counts: of the apples that are left, or of the
    berries of one colour. One action changes such a count by one in hundreds, which is lost among
    an encoder's features. The census is linear in the counts and magnifies what varies, so the
    critic can give that action its credit. The codes are random Fourier features of the pixels.
    """

    frequencies: Tensor
    phases: Tensor
    mean: Tensor
    covariance: Tensor
    whitening: Tensor  # It is 0 until the first rollout has been seen.
    rollouts: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.randn(TILE * TILE * 3, size) * _SHARPNESS / 255)
        self.register_buffer("phases", torch.rand(size) * 2 * math.pi)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("covariance", torch.zeros(size, size))
        self.register_buffer("whitening", torch.zeros(size, size))
        self.register_buffer("rollouts", torch.zeros(()))

    def forward(self, atlas: Tensor, frames: Tensor) -> Tensor:
        """Maps `frames[time, env, row, column]` to `[time, env, size]`."""
        return ((self.sum_codes(atlas, frames) - self.mean) @ self.whitening).clamp(-_LIMIT, _LIMIT)

    def sum_codes(self, atlas: Tensor, frames: Tensor) -> Tensor:
        tiles, indices = tiles_in_use(atlas, frames.flatten(0, 1))
        codes = (tiles.flatten(1).to(self.mean.dtype) @ self.frequencies + self.phases).cos()
        counts = codes.new_zeros(len(indices), len(tiles))
        places = indices.flatten(1).long()
        counts.scatter_add_(1, places, counts.new_ones(1).expand(places.shape))
        return (counts @ codes).unflatten(0, frames.shape[:2])

    def observe(self, sums: Tensor) -> None:
        """Moves the statistics toward those of the latest rollout's `sums[sample, size]`."""
        self.rollouts += 1
        rate, size = 1 / self.rollouts.clamp(max=_MEMORY), len(self.mean)
        self.mean.lerp_(sums.mean(0), rate)
        centred = sums - self.mean
        self.covariance.lerp_(centred.T @ centred / len(centred), rate)
        # A code's squared length is size / 2. So a count whose variance is below 2 stays small.
        identity = torch.eye(size, dtype=torch.float64, device=sums.device)
        floor = size + 1e-6 * self.covariance.trace()  # The second term outweighs any rounding.
        root, _ = torch.linalg.cholesky_ex(self.covariance + floor * identity, upper=True)
        self.whitening.copy_(torch.linalg.solve_triangular(root, identity, upper=True))
