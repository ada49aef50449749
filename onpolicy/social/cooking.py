"""A hint for Collaborative cooking, where random play seldom finds out what an item is for."""

from typing import ClassVar

import numpy as np

from onpolicy.envs.protocol import Step
from onpolicy.social.signals import Signal


class UsefulItem(Signal):
    """1 when the agent comes to hold a useful item, and -1 when it no longer holds one.

    A tomato is useful while some pot has room, a dish while some pot is full, and a soup always.
    Putting an item down costs what picking it up paid, so doing that over and over earns nothing.
    """

    needs: ClassVar[tuple[str, ...]] = ("holds_useful_item",)

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        change = step.facts["holds_useful_item"] - memory
        memory[:] = step.facts["holds_useful_item"]
        return np.asarray(change)
