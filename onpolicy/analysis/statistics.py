"""Means of independent samples, how sure they are, and whether they differ."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

Z_95 = 1.96  # standard errors either side, for a 95% interval
LEVEL = 0.05
_DRAWS = 10_000

Samples = Sequence[float] | np.ndarray


def standard_deviation(samples: Samples) -> float | None:
    """Returns None for a single sample, which says nothing of the spread."""
    return float(np.std(samples, ddof=1)) if len(samples) > 1 else None


def standard_error(samples: Samples) -> float | None:
    spread = standard_deviation(samples)
    return None if spread is None else spread / math.sqrt(len(samples))


def margin_of_error(error: Any, samples: int) -> Any:
    """Half the width of Student's 95% confidence interval for a mean with that standard error."""
    from scipy.special import stdtrit

    return stdtrit(samples - 1, 1 - LEVEL / 2) * error


def plus_minus(mean: float, margin: float | None, decimals: int = 0) -> str:
    return f"{mean:z,.{decimals}f}" + ("" if margin is None else f" ± {margin:,.{decimals}f}")


def over_seeds(means: Sequence[float], errors: Sequence[float | None]) -> str:
    """Gives the mean of some seeds' scores with its standard error. A single seed keeps its own."""
    error = standard_error(means) if len(means) > 1 else errors[0]
    return plus_minus(float(np.mean(means)), error, 1)


def interquartile_mean(samples: np.ndarray) -> np.ndarray:
    """Averages along the last axis, without the lowest and highest quarter (rounded down)."""
    count = samples.shape[-1]
    return np.asarray(np.sort(samples)[..., count // 4 : count - count // 4].mean(-1))


def bootstrap(samples: Samples, random: np.random.Generator) -> np.ndarray:
    """Resamples with replacement many times, and returns each resample's interquartile mean."""
    return interquartile_mean(random.choice(samples, (_DRAWS, len(samples))))


def can_differ(first: int, second: int) -> bool:
    """Whether groups with that many seeds are large enough for `differs` ever to find anything."""
    return (1 + (first == second)) / math.comb(first + second, first) <= LEVEL


def differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns whether two groups of `[seed, time]` curves differ at each time.

    If both come from one distribution, the chance of any True at all is at most `LEVEL`. Each
    point's t statistic is held against the largest t at any time, over the ways to deal the seeds
    into two such groups (Westfall and Young's max-T permutation test).
    """
    curves, size = np.concatenate([first, second]), len(first)
    count, curves = len(curves), curves - curves.mean(0)
    if math.comb(count, size) <= _DRAWS:
        deals = np.array(list(itertools.combinations(range(count), size)))
    else:
        deals = np.random.default_rng(0).random((_DRAWS, count)).argsort()[:, :size]
        deals[0] = range(size)
    members = np.eye(count)[deals].sum(1)
    # This rises with Student's t, and by the same rule at every time.
    strengths = np.abs(members @ curves) / (np.linalg.norm(curves, axis=0) + 1e-9)
    as_strong = strengths.max(1, initial=0)[:, None] >= strengths[0] - 1e-9
    return np.asarray(as_strong.mean(0) <= LEVEL)
