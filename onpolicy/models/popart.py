"""The critic's output layer, with running statistics of its targets."""

import torch
from torch import Tensor, nn

from onpolicy.config import ValueNorm
from onpolicy.models.layers import orthogonal

_MIN_STD = 0.1  # Rewards can be absent for long stretches; noise must not be magnified then.


class ValueHead(nn.Module):
    """Predicts normalised values: `value = mean + std * output`.

    `popart` (van Hasselt et al. 2016) rewrites the layer when the statistics move, so that values
    stay as they were. `plain` moves the statistics alone, and `none` leaves them at 0 and 1.
    """

    mean: Tensor
    variance: Tensor
    mass: Tensor  # the total weight of the batches seen, which corrects for starting at nothing

    def __init__(self, inputs: int, outputs: int, norm: ValueNorm, decay: float) -> None:
        super().__init__()
        self.linear = orthogonal(nn.Linear(inputs, outputs), gain=0.1)
        self.norm = norm
        self.decay = decay
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("variance", torch.ones(outputs))
        self.register_buffer("mass", torch.zeros(()))

    @property
    def std(self) -> Tensor:
        return self.variance.sqrt().clamp(min=_MIN_STD)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)

    @torch.no_grad()
    def observe(self, targets: Tensor) -> None:
        """Moves the statistics toward those of `targets[sample, output]`."""
        if self.norm == "none":
            return
        old_mean, old_std = self.mean.clone(), self.std
        self.mass.lerp_(torch.ones_like(self.mass), 1 - self.decay)
        rate = (1 - self.decay) / self.mass
        variance, mean = torch.var_mean(targets, dim=0, correction=0)
        self.variance.lerp_(variance + (1 - rate).clamp(min=0) * (mean - old_mean) ** 2, rate)
        self.mean.lerp_(mean, rate)
        if self.norm == "popart":
            self.linear.weight.mul_((old_std / self.std)[:, None])
            self.linear.bias.mul_(old_std).add_(old_mean - self.mean).div_(self.std)
