"""Distributions over actions. Acting, learning and evaluation all go through these."""

import abc
import math

import torch
from torch import Tensor, nn

from onpolicy.models.layers import orthogonal

_FORBIDDEN = -1e9  # This logit is finite, so that a forbidden action adds 0 to the entropy.


def gumbel_noise(like: Tensor) -> Tensor:
    return -torch.empty_like(like).exponential_().clamp(min=1e-30).log()


class ActionDistribution(abc.ABC):
    """It is made of a policy head's outputs and, if the game has one, of the action mask."""

    @abc.abstractmethod
    def __init__(self, outputs: Tensor, mask: Tensor | None = None) -> None: ...

    @staticmethod
    @abc.abstractmethod
    def make_head(inputs: int, num_actions: int) -> nn.Module:
        """Returns the output layer of a policy that has this kind of distribution."""

    @abc.abstractmethod
    def sample(self, noise: Tensor | None = None) -> Tensor:
        """Draws actions. The noise comes from torch's generator unless it is given."""

    @abc.abstractmethod
    def log_prob(self, actions: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def entropy(self) -> Tensor: ...

    @abc.abstractmethod
    def total_variation(self, other: ActionDistribution) -> Tensor:
        """Returns the distance from another distribution of the same policy, between 0 and 1."""


class Categorical(ActionDistribution):
    """One action out of several. The mask says which of them are allowed."""

    def __init__(self, outputs: Tensor, mask: Tensor | None = None) -> None:
        logits = outputs if mask is None else outputs.masked_fill(~mask, _FORBIDDEN)
        self.log_probs = logits.log_softmax(-1)

    @staticmethod
    def make_head(inputs: int, num_actions: int) -> nn.Module:
        return orthogonal(nn.Linear(inputs, num_actions), gain=0.01)

    @property
    def probs(self) -> Tensor:
        return self.log_probs.exp()

    def sample(self, noise: Tensor | None = None) -> Tensor:
        # The Gumbel-max trick draws a sample without making the host wait for a GPU.
        noise = gumbel_noise(self.log_probs) if noise is None else noise
        return (self.log_probs + noise).argmax(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(-1, actions[..., None]).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * self.log_probs).sum(-1)

    def total_variation(self, other: ActionDistribution) -> Tensor:
        assert isinstance(other, Categorical)
        return (self.probs - other.probs).abs().sum(-1) / 2


class Gaussian(ActionDistribution):
    """A vector of independent normal numbers. The mask says which of them an agent has.

    The environment clips each number to between -1 and 1, and stretches that to its own bounds.
    """

    def __init__(self, outputs: Tensor, mask: Tensor | None = None) -> None:
        self.mean, self.log_std = outputs.chunk(2, -1)
        self._mask = mask

    @staticmethod
    def make_head(inputs: int, num_actions: int) -> nn.Module:
        return GaussianHead(inputs, num_actions)

    def sample(self, noise: Tensor | None = None) -> Tensor:
        noise = torch.randn_like(self.mean) if noise is None else noise
        return self.mean + self.log_std.exp() * noise

    def log_prob(self, actions: Tensor) -> Tensor:
        squares = self._standardise(actions).square()
        return -self._total(squares / 2 + self.log_std + math.log(2 * math.pi) / 2)

    def entropy(self) -> Tensor:
        return self._total(self.log_std + math.log(2 * math.pi * math.e) / 2)

    def total_variation(self, other: ActionDistribution) -> Tensor:
        assert isinstance(other, Gaussian)
        return torch.erf((self._total(self._standardise(other.mean).square()) / 8).sqrt())

    def _standardise(self, actions: Tensor) -> Tensor:
        return (actions - self.mean) / self.log_std.exp()

    def _total(self, terms: Tensor) -> Tensor:
        return (terms if self._mask is None else terms * self._mask).sum(-1)


class GaussianHead(nn.Module):
    """Outputs the means, and then log standard deviations that do not depend on the state."""

    def __init__(self, inputs: int, num_actions: int) -> None:
        super().__init__()
        self.mean = orthogonal(nn.Linear(inputs, num_actions), gain=0.01)
        self.log_std = nn.Parameter(torch.full((num_actions,), -0.5))

    def forward(self, features: Tensor) -> Tensor:
        mean = self.mean(features)
        return torch.cat([mean, self.log_std.expand_as(mean)], -1)
