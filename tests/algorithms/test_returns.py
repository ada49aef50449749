import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from onpolicy.algorithms.returns import generalized_advantages, remove_predictable


@pytest.mark.parametrize(("truncated", "target"), [(True, 10.9), (False, 1.0)])
def test_a_time_limit_bootstraps_and_the_games_end_does_not(truncated, target):
    one, flag = torch.ones(1, 1, 1), torch.tensor([[truncated]])
    advantage = generalized_advantages(one, 3 * one, 10 * one, ~flag, flag, 0.99, 0.95)
    assert advantage.item() + 3 == pytest.approx(target)


def test_what_is_removed_is_the_least_squares_line_about_its_mean():
    predictor = torch.rand(200, dtype=torch.float64)
    advantages = 3 * predictor + torch.randn(200)
    line = np.polyval(np.polyfit(predictor, advantages, 1), predictor.numpy())
    expected = advantages.numpy() - line + line.mean()
    ones = torch.ones(200)
    np.testing.assert_allclose(remove_predictable(advantages, predictor, ones), expected, atol=1e-5)
    assert torch.equal(remove_predictable(advantages, 0 * predictor, ones), advantages)


@given(st.integers(0, 1000), st.floats(0, 1), st.floats(0, 1))
def test_gae_is_the_weighted_sum_of_n_step_returns(seed, gamma, lam):
    random = np.random.default_rng(seed)
    rewards, values, next_values = random.normal(size=(3, 8))
    ends = random.choice(["", "terminated", "truncated"], 8, p=[0.7, 0.15, 0.15])
    next_values[:-1] = np.where(ends[:-1] == "", values[1:], next_values[:-1])

    def n_step(t, n):
        future = 0 if ends[t + n - 1] == "terminated" else gamma**n * next_values[t + n - 1]
        return sum(gamma**i * rewards[t + i] for i in range(n)) + future

    expected = []
    for t in range(8):
        steps = next(n for n in range(1, 9) if t + n == 8 or ends[t + n - 1])
        mixed = sum((1 - lam) * lam ** (n - 1) * n_step(t, n) for n in range(1, steps))
        expected.append(mixed + lam ** (steps - 1) * n_step(t, steps) - values[t])

    numbers = (torch.tensor(x).view(8, 1, 1) for x in (rewards, values, next_values))
    flags = (torch.tensor(ends == kind).view(8, 1) for kind in ("terminated", "truncated"))
    advantages = generalized_advantages(*numbers, *flags, gamma, lam)
    np.testing.assert_allclose(advantages.flatten(), expected, atol=1e-5)


def test_an_agent_who_leaves_gets_no_credit_for_what_it_earns_after_coming_back():
    rewards, present = torch.tensor([[1.0, 0, 100], [1, 0, 1]])[..., None, None]
    nothing, never = torch.zeros_like(rewards), torch.zeros(3, 1, dtype=torch.bool)
    advantages = generalized_advantages(rewards, nothing, nothing, never, never, 1, 1, present)
    assert advantages.flatten().tolist() == [1, 0, 100]
