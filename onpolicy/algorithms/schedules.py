"""How the learning rate and the entropy coefficient change over a run."""

import math

from onpolicy.config import Schedule


def schedule_factor(schedule: Schedule, progress: float) -> float:
    """What the initial value is multiplied by, as `progress` goes from 0 to 1."""
    factors = {
        "constant": 1.0,
        "linear": 1 - progress,
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
    }
    return factors[schedule]
