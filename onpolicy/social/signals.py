"""Reward signals that need only the game's rewards, and so suit any substrate."""

import abc
from typing import Annotated, ClassVar

import numpy as np
import pydantic
from pydantic import Field

from onpolicy.envs.events import Event
from onpolicy.envs.protocol import Step

Smoothing = Annotated[float, Field(ge=0, lt=1)]


class Signal(pydantic.BaseModel, abc.ABC):
    """One term of the reward. Its fields are taken from `reward.options`."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False)

    needs: ClassVar[tuple[str, ...]] = ()  # of `Step.facts`

    @abc.abstractmethod
    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        """`[env, agent]`. `memory` has that shape and is the signal's to write.

        It is 0 at the start of an episode, and checkpoints keep it.
        """


class Own(Signal):
    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return step.rewards


class Collective(Signal):
    """The reward per capita."""

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return np.broadcast_to(step.rewards.mean(1, keepdims=True), memory.shape)


class EventCount(Signal):
    """1 each time that the agent causes an event such as `cleaned`, or any of a list of them."""

    event: str | Annotated[list[str], Field(min_length=1)]

    @property
    def names(self) -> list[str]:
        return [self.event] if isinstance(self.event, str) else self.event

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return np.asarray(step.events[..., [Event[name.upper()] for name in self.names]].sum(-1))


class _Smoothed(Signal):
    smoothing: Smoothing

    def smoothed(self, step: Step, memory: np.ndarray) -> np.ndarray:
        memory[:] = self.smoothing * memory + step.rewards
        return memory


def _mean_lead(values: np.ndarray) -> np.ndarray:
    """How far each agent is ahead of the others on average, counting 0 where it is behind."""
    leads = np.maximum(values[:, :, None] - values[:, None], 0)
    return np.asarray(leads.sum(2) / max(values.shape[1] - 1, 1))


class Envy(_Smoothed):
    """Aversion to disadvantageous inequity (Hughes et al. 2018, arXiv 1803.08884)."""

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return -_mean_lead(-self.smoothed(step, memory))


class Guilt(_Smoothed):
    """Aversion to advantageous inequity, from the same paper."""

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        return -_mean_lead(self.smoothed(step, memory))


class Orientation(_Smoothed):
    """Social value orientation (McKee et al. 2020, arXiv 2002.02325).

    Minus the angle, in radians, between the split of rewards and the one that the agent likes:
    0 degrees is all for itself, 45 even, and 90 all for the others.
    """

    degrees: float | list[float]  # for all, or for each agent

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        own = self.smoothed(step, memory)
        others = (own.sum(1, keepdims=True) - own) / max(own.shape[1] - 1, 1)
        apart = np.arctan2(others, own) - np.radians(self.degrees)
        shortest = np.abs((apart + np.pi) % (2 * np.pi) - np.pi)
        return np.where((own == 0) & (others == 0), 0.0, -shortest)
