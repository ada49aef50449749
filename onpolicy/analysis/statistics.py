"""Means of independent samples, and how sure they are."""

import math
from collections.abc import Sequence

import numpy as np

Z_95 = 1.96  # standard errors either side, for a 95% interval

Samples = Sequence[float] | np.ndarray


def standard_deviation(samples: Samples) -> float | None:
    """None for a single sample, which says nothing of the spread."""
    return float(np.std(samples, ddof=1)) if len(samples) > 1 else None


def standard_error(samples: Samples) -> float | None:
    spread = standard_deviation(samples)
    return None if spread is None else spread / math.sqrt(len(samples))


def plus_minus(mean: float, margin: float | None, decimals: int = 0) -> str:
    return f"{mean:,.{decimals}f}" + ("" if margin is None else f" ± {margin:,.{decimals}f}")
