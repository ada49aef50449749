"""A checkpoint as a Melting Pot `Policy`, for DeepMind's own evaluation code."""

from pathlib import Path
from typing import Any

import dm_env
import numpy as np
from torch import Tensor

from onpolicy.envs.meltingpot import source
from onpolicy.envs.tiles import TileAtlas
from onpolicy.envs.withheld import withheld_extras
from onpolicy.errors import UserError
from onpolicy.population.players import Turn
from onpolicy.population.trained import NetworkPlayer, TrainedRun

_Policy: Any = source.load("utils.policies.policy").Policy


class PixelPolicy(_Policy):
    """Acts on `RGB` and on the other observations that it was trained with.

    One that a scenario withholds has the value that it has while nothing happens.
    """

    def __init__(self, run: TrainedRun, player: NetworkPlayer, seed: int | None = None) -> None:
        if run.game.smoothed_rewards is not None:
            raise UserError(
                f"{run.path} was trained with env.smoothed_rewards, and a Melting Pot Policy is "
                "not told the other players' rewards. Score it with onpolicy-eval."
            )
        self._player, self._atlas = player, TileAtlas()
        self._places, self._num_extras = run.substrate.extra_places(), run.spec.num_extras
        self._withheld = withheld_extras(run.substrate)
        self._names = [name for name, places in self._places.items() for _ in range(places.size)]
        self._random = np.random.default_rng(seed)

    def initial_state(self) -> Tensor:
        return self._player.network.core.initial_state(1).detach()

    def step(self, timestep: dm_env.TimeStep, prev_state: Tensor) -> tuple[int, Tensor]:
        logits, state = self.logits(timestep, prev_state)
        return int(self._player.sample(logits, None, self._random)), state

    def logits(self, timestep: dm_env.TimeStep, state: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the logits of the actions, and the next state."""
        extras = np.zeros((1, self._num_extras), np.float32)
        for name, places in self._places.items():
            extras[0, places] = timestep.observation.get(name, 0)
        for index, idle in self._withheld.items():
            if not (self._player.sees_withheld and self._names[index] in timestep.observation):
                extras[0, index] = idle
        views, seat = self._atlas.encode(timestep.observation["RGB"])[None], np.zeros(1, int)
        turn = Turn(seat, seat, np.array([timestep.first()]), views, extras, self._atlas, {})
        unrolled = self._player.forward(turn, state)
        return unrolled.outputs[0, 0, 0], unrolled.states[0, :, 0]

    def close(self) -> None:
        """It holds nothing that needs closing."""


def load_population(
    run_dir: str | Path, seed: int | None = None, trust_code: bool = False
) -> tuple[dict[str, PixelPolicy], dict[str, list[str]]]:
    """The `population` and `names_by_role` that `evaluate_population` takes."""
    run, seeds = TrainedRun(run_dir, trust_code), np.random.default_rng(seed)
    names = {player: f"policy_{index}" for index, player in enumerate(run.players)}
    roles = filter(run.trained_for, run.substrate.config.valid_roles)
    return (
        {
            name: PixelPolicy(run, player, int(seeds.integers(2**32)))
            for player, name in names.items()
        },
        {role: [names[player] for player in run(role)] for role in roles},
    )
