import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onpolicy.analysis.statistics import (
    bootstrap,
    can_differ,
    differs,
    interquartile_mean,
    plus_minus,
)


def student(first, second):
    squares = sum(((group - group.mean(0)) ** 2).sum(0) for group in (first, second))
    return np.abs(first.mean(0) - second.mean(0)) / np.sqrt(squares)


@given(st.integers(0, 10**6), st.integers(3, 5), st.integers(3, 5))
def test_the_test_equals_a_loop_over_all_deals(seed, size, other):
    curves = np.random.default_rng(seed).normal(size=(size + other, 6))
    curves[:size] += np.arange(6)
    largest = [
        student(curves[list(deal)], np.delete(curves, deal, 0)).max()
        for deal in itertools.combinations(range(len(curves)), size)
    ]
    observed = student(curves[:size], curves[size:])
    expected = [np.mean(np.array(largest) >= t - 1e-12) <= 0.05 for t in observed]
    assert differs(curves[:size], curves[size:]).tolist() == expected


NULLS = {
    "independent": lambda random, shape: random.normal(size=shape),
    "wandering": lambda random, shape: random.normal(size=shape).cumsum(-1),
    # Some seeds never learn.
    "two kinds of seed": lambda random, shape: (
        random.exponential(size=shape) + (random.random((*shape[:-1], 1)) < 0.3) * range(shape[-1])
    ),
}


@pytest.mark.parametrize("null", NULLS)
def test_false_stripes_come_in_one_figure_of_twenty_at_most(null):
    figures = NULLS[null](np.random.default_rng(0), (2000, 2, 5, 100))
    rate = np.mean([differs(*groups).any() for groups in figures])
    assert 0.035 < rate < 0.06  # 12 of the 252 deals, give or take 0.005
    critical = 2.306 * np.sqrt(2 / 5 / 8)  # Student's, for one point and 8 degrees of freedom
    assert np.mean([(student(*groups) > critical).any() for groups in figures]) > 0.2


@pytest.mark.parametrize("seeds", [5, 12])
def test_a_real_difference_is_found_where_it_is(seeds):
    first, second = np.random.default_rng(0).normal(size=(2, seeds, 100))
    first[:, 60:] += 8
    assert differs(first, second).tolist() == [False] * 60 + [True] * 40


def test_equal_or_lone_curves_never_differ():
    assert not differs(np.ones((5, 9)), np.ones((5, 9))).any()
    assert not differs(np.ones((1, 9)), np.zeros((1, 9))).any()


def test_the_interquartile_mean_by_hand():
    assert interquartile_mean(np.array([100, 1, 2, 6, -50])) == 3
    assert interquartile_mean(np.array([[1, 2, 9]])).tolist() == [4]


def test_the_bootstraps_spread_is_that_of_fresh_samples():
    random = np.random.default_rng(0)
    fresh = interquartile_mean(random.normal(size=(2000, 400))).std()
    assert bootstrap(random.normal(size=400), random).std() == pytest.approx(fresh, rel=0.15)


@pytest.mark.parametrize("sizes", [(1, 5), (3, 3), (3, 4), (2, 5), (4, 4), (2, 6)])
def test_it_knows_when_there_are_too_few_seeds_for_even_a_huge_difference(sizes):
    first, second = (np.arange(size)[:, None] + 1e3 * n for n, size in enumerate(sizes))
    assert can_differ(*sizes) == differs(first, second).any()


def test_a_mean_that_rounds_to_zero_has_no_minus_sign():
    assert plus_minus(-0.04, 0.01, 1) == "0.0 ± 0.0"
    assert plus_minus(-0.06, None, 1) == "-0.1"
