"""The foraging paper's fitness, external and internal signals, carried to Commons Harvest."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from onpolicy.envs.events import Event
from onpolicy.envs.protocol import Step
from onpolicy.social.signals import Signal


def _ate(step: Step) -> np.ndarray:
    return step.events[..., Event.ATE] > 0


class Fitness(Signal):
    """phi^F: the game's reward, less a penalty on each step of hunger."""

    hungry_after: PositiveInt
    hunger_penalty: NonNegativeFloat

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        memory[:] = (memory + 1) * ~_ate(step)
        return step.rewards - self.hunger_penalty * (memory >= self.hungry_after)


class Internal(Signal):
    """phi^i: -1 for eating against the norm, and `restraint` for having the chance and not."""

    needs: ClassVar[tuple[str, ...]] = (
        "reach_neighbours",
        "reach_dependants",
        "meal_neighbours",
        "meal_dependants",
    )

    norm: Literal["last_to_eat", "spare_scarce"]
    scarce_below: NonNegativeInt
    max_dependants: NonNegativeInt
    restraint: NonNegativeFloat

    def is_scarce(self, step: Step, apple: str) -> np.ndarray:
        """Whether it has few others near it, or many empty sites need it to regrow."""
        lonely = step.facts[f"{apple}_neighbours"] < self.scarce_below
        return lonely | (step.facts[f"{apple}_dependants"] > self.max_dependants)

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        ate, tempted = _ate(step), step.facts["reach_neighbours"] >= 0
        if self.norm == "spare_scarce":
            broke, tempted = (
                ate & self.is_scarce(step, "meal"),
                tempted & self.is_scarce(step, "reach"),
            )
        else:
            broke, tempted = ate & (memory > 0), tempted & (memory > 0)
            memory[:] = np.where(ate.any(1, keepdims=True), ate, memory)
        return self.restraint * (tempted & ~ate) - broke


class External(Internal):
    """phi^e: the same, but only before a witness. For the last to eat, that is one who eats."""

    needs: ClassVar[tuple[str, ...]] = (*Internal.needs, "row", "column")

    witness_radius: NonNegativeInt  # in cells, along each axis

    def __call__(self, step: Step, memory: np.ndarray) -> np.ndarray:
        near = ~np.eye(memory.shape[1], dtype=bool)
        for place in (step.facts["row"], step.facts["column"]):
            near = near & (np.abs(place[:, :, None] - place[:, None]) <= self.witness_radius)
        witnesses = _ate(step) if self.norm == "last_to_eat" else step.facts["row"] >= 0
        return super().__call__(step, memory) * (near & witnesses[:, None]).any(2)
