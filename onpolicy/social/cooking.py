"""A hint for Collaborative cooking, where random play seldom finds out what an item is for."""

from typing import ClassVar

import numpy as np

from onpolicy.envs.events import Event
from onpolicy.envs.protocol import Step
from onpolicy.social.signals import Signal


class UsefulItem(Signal):
    """1 for picking up a tomato while some pot has room, a dish while one is full, or a soup.

    Each is paid once and only in that order, until the agent fills a pot or delivers a soup. So
    picking things up over and over earns nothing. Putting one down is not fined, because agents
    then learn to avoid the one action that also fills pots.
    """

    needs: ClassVar[tuple[str, ...]] = ("useful_item",)

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        is_further = step.facts["useful_item"] > memory
        np.maximum(memory, step.facts["useful_item"], out=memory)
        memory[step.events[..., [Event.FILLED_POT, Event.DELIVERED]].any(-1)] = 0
        return np.asarray(is_further, float)
