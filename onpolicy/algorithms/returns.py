"""Advantage estimates."""

import torch
from torch import Tensor


def generalized_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """GAE (Schulman et al. 2016, eq. 16), for `[time, env, agent]` in the game's own units.

    `next_values` are those of the state that each step led to, before any reset. The flags are
    `[time, env]`. Either kind of end stops the sum, but only a termination has no future.
    """
    deltas = rewards + gamma * next_values * ~terminated[..., None] - values
    carries = gamma * gae_lambda * ~(terminated | truncated)[..., None]
    advantages = torch.empty_like(deltas)
    advantage = torch.zeros_like(deltas[0])
    for time in reversed(range(len(deltas))):
        advantage = advantages[time] = deltas[time] + carries[time] * advantage
    return advantages


def remove_predictable(advantages: Tensor, predictor: Tensor) -> Tensor:
    """Subtracts the least-squares fit on a predictor that was known before each action.

    Like any baseline that does not depend on the action, this lowers the policy gradient's
    variance and leaves its expectation.
    """
    centred = predictor - predictor.mean()
    slope = (advantages * centred).mean() / (centred.square().mean() + 1e-8)
    return advantages - slope * centred


def standardize(advantages: Tensor) -> Tensor:
    return (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-5)
