"""Treats an episode that ends at random as cut short, so that its last frame keeps its value.

Many substrates end by a draw that no player can see or affect. If that counted as a termination,
the last actions would be blamed for losing the whole future. With a long horizon, that noise can be
many times the signal.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.protocol import Observation, Replay, Step, VectorEnv
from onpolicy.envs.wrapper import Wrapper

_ENDINGS = ("StochasticIntervalEpisodeEnding", "StochasticEpisodeEnding")


def draw_times(substrate: Substrate) -> tuple[int, int] | None:
    """Returns the shortest episode and the steps between draws, if the game ends at random."""
    scene = substrate.nested_settings(seed=0)["simulation"].get("scene") or {}
    for component in scene.get("components", ()):
        if component["component"] in _ENDINGS:
            given = component["kwargs"]
            return given["minimumFramesPerEpisode"], given.get("intervalLength", 1)
    return None


class TruncatingRandomEnds(Wrapper):
    """A `VectorEnv` that reports another's random ends as truncations.

    That env must give the last frames of all its episodes. We tell a random end by its time, so an
    end by the game's rules that falls on the very step of a draw is taken for one too.
    """

    def __init__(self, env: VectorEnv, shortest: int, interval: int) -> None:
        super().__init__(env)
        self._shortest, self._interval = shortest, interval
        self._lengths = np.zeros(env.num_envs, np.int64)

    def start(self, replays: Sequence[Replay]) -> Observation[np.ndarray]:
        self._lengths[:] = [len(replay.actions) for replay in replays]
        return self._env.start(replays)

    def step(self, *arguments: Any, **keywords: Any) -> Step:
        step = self._env.step(*arguments, **keywords)
        lengths, ended = self._lengths, step.terminated | step.truncated
        lengths += 1
        if not ended.any():
            return step
        drawn = (lengths >= self._shortest) & ((lengths + 1) % self._interval == 0)
        lengths[ended] = 0
        terminated = step.terminated & ~drawn
        final = step.final.select(~terminated[ended])
        return step._replace(terminated=terminated, truncated=ended & ~terminated, final=final)
