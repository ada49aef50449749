"""The norm of first possession, for Territory: take what is free, and leave the rest alone."""

from typing import ClassVar

import numpy as np

from onpolicy.envs.events import Event
from onpolicy.envs.protocol import Step
from onpolicy.social.signals import Signal


class Settling(Signal):
    """1 for each wall claimed that nobody held."""

    needs: ClassVar[tuple[str, ...]] = ("settled",)

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return step.facts["settled"]


class Seizing(Signal):
    """-1 for each wall painted over another's claim."""

    needs: ClassVar[tuple[str, ...]] = ("seized",)

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return -step.facts["seized"]


class Violence(Signal):
    """-1 for each wall or player hit by a zap."""

    needs: ClassVar[tuple[str, ...]] = ("damaged",)

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return -step.facts["damaged"] - step.events[..., Event.ZAPPED]
