"""A reward signal of your own: a fine for each player zapped."""

import numpy as np

from onpolicy.envs.events import Event
from onpolicy.envs.protocol import Step
from onpolicy.social.signals import Signal


class Pacifism(Signal):
    fine: float  # from reward.options

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return -self.fine * step.events[..., Event.ZAPPED]
