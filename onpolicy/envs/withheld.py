"""The observations that Melting Pot's scenarios withhold from the players being tested."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onpolicy.envs.meltingpot.substrate import Substrate, substrate_names
from onpolicy.envs.protocol import Observation, Replay, Step, VectorEnv
from onpolicy.envs.wrapper import Wrapper

# This is the list in `meltingpot.scenario`, which cannot be imported without TensorFlow.
PERMITTED_OBSERVATIONS = frozenset(
    {"RGB", "HUNGER", "INVENTORY", "MY_OFFER", "OFFERS", "READY_TO_SHOOT", "STAMINA", "VOTING"}
    | {"COLLECTIVE_REWARD"}
)
# While nothing happens, the other withheld observations are 0.
_IDLE_VALUES = {"INTERACTION_INVENTORIES": -1.0}


def withheld_extras(substrate: Substrate) -> dict[int, float]:
    """Maps each withheld index of the extras to the value that it has while nothing happens."""
    if substrate.name not in substrate_names():
        return {}  # A user's own substrate has no scenarios.
    return {
        index: _IDLE_VALUES.get(name, 0.0)
        for name, places in substrate.extra_places().items()
        if name not in PERMITTED_OBSERVATIONS
        for index in places.ravel().tolist()
    }


class Withholding(Wrapper):
    """A `VectorEnv` that replaces some of another's extras with constants."""

    def __init__(self, env: VectorEnv, constants: dict[int, float]) -> None:
        super().__init__(env)
        self._indices, self._values = list(constants), list(constants.values())

    def start(self, replays: Sequence[Replay]) -> Observation[np.ndarray]:
        observation = self._env.start(replays)
        observation.extras[..., self._indices] = self._values
        return observation

    def step(self, *arguments: Any, **keywords: Any) -> Step:
        step = self._env.step(*arguments, **keywords)
        for observation in (step.observation, step.final):
            observation.extras[..., self._indices] = self._values
        return step
