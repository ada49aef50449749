"""Advantage estimates."""

import torch
from torch import Tensor

from onpolicy.models.popart import weighted_moments


def generalized_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    gae_lambda: float,
    present: Tensor | None = None,
) -> Tensor:
    """GAE (Schulman et al. 2016, eq. 16), for `[time, env, agent]` in the game's own units.

    `next_values` are those of the state that each step led to, before any reset. The flags are
    `[time, env]`. Either kind of end stops the sum, but only a termination has no future.
    An agent's sum also stops where it is not `present`, even if it comes back later.
    """
    deltas = rewards + gamma * next_values * ~terminated[..., None] - values
    carries = gamma * gae_lambda * ~(terminated | truncated)[..., None]
    if present is not None:
        deltas, carries = deltas * present, carries * present
    advantages = torch.empty_like(deltas)
    advantage = torch.zeros_like(deltas[0])
    for time in reversed(range(len(deltas))):
        advantage = advantages[time] = deltas[time] + carries[time] * advantage
    return advantages


def remove_predictable(advantages: Tensor, predictor: Tensor, weights: Tensor) -> Tensor:
    """Subtracts the least-squares fit on a predictor that was known before each action.

    Like any baseline that does not depend on the action, this lowers the policy gradient's
    variance and leaves its expectation. Each column of `[sample, column]` is fitted by itself.
    """
    mean, variance = weighted_moments(predictor, weights)
    covariance, _ = weighted_moments(advantages * (predictor - mean), weights)
    return advantages - covariance / (variance + 1e-8) * (predictor - mean)


def standardize(advantages: Tensor, weights: Tensor, floor: Tensor) -> Tensor:
    """Gives each column of `[sample, column]` a mean of 0 and a standard deviation of 1.

    A column whose spread is below its `floor` is mostly the critic's noise, and stays small.
    """
    mean, variance = weighted_moments(advantages, weights)
    return (advantages - mean) / (variance.sqrt().maximum(floor) + 1e-8)
