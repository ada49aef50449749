"""A hint for Collaborative cooking, where random play seldom finds out what a dish is for."""

from typing import ClassVar

import numpy as np

from onpolicy.envs.protocol import Step
from onpolicy.social.signals import Signal


class Serving(Signal):
    """1 when the agent starts to serve a soup, and -1 when it stops.

    An agent is serving while it holds a soup, or holds a dish while some pot is full. Putting the
    dish down costs what picking it up paid, so nothing is gained by doing that over and over.
    """

    needs: ClassVar[tuple[str, ...]] = ("serving",)

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        change = step.facts["serving"] - memory
        memory[:] = step.facts["serving"]
        return np.asarray(change)
