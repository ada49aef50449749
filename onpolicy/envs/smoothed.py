"""Shows each agent how well every player has been doing lately (Hughes et al. 2018)."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from onpolicy.envs.protocol import EnvSpec, Observation, Replay, Step, VectorEnv
from onpolicy.envs.wrapper import Wrapper


def with_smoothed_rewards(spec: EnvSpec) -> EnvSpec:
    return dataclasses.replace(spec, num_extras=spec.num_extras + spec.num_agents)


class ShowingRewards(Wrapper):
    """A `VectorEnv` that appends all the players' smoothed rewards to another's extras.

    An agent gets its own first and then the others', from the highest to the lowest. So the same
    policy can play any seat.
    """

    def __init__(self, env: VectorEnv, smoothing: float) -> None:
        super().__init__(env)
        self._smoothing = smoothing
        self.spec, agents = with_smoothed_rewards(env.spec), env.spec.num_agents
        self.smoothed = np.zeros((env.num_envs, agents))  # Checkpoints keep this.
        self._others = np.nonzero(~np.eye(agents, dtype=bool))[1].reshape(agents, agents - 1)
        self._extras = np.empty((env.num_envs, agents, env.spec.num_extras), np.float32)

    def start(self, replays: Sequence[Replay]) -> Observation[np.ndarray]:
        self.smoothed[[len(replay.actions) == 0 for replay in replays]] = 0
        return self._shown(self._env.start(replays), self.smoothed)

    def step(
        self,
        actions: np.ndarray,
        out: Observation[np.ndarray] | None = None,
        cut: np.ndarray | None = None,
    ) -> Step:
        step = self._env.step(actions, out and out._replace(extras=self._extras), cut)
        self.smoothed[:] = self._smoothing * self.smoothed + step.rewards
        final = self._shown(step.final, self.smoothed[step.truncated])
        self.smoothed[step.terminated | step.truncated] = 0
        observation = self._shown(step.observation, self.smoothed)
        if out:
            out.extras[:] = observation.extras
        return step._replace(observation=observation, final=final)

    def _shown(
        self, observation: Observation[np.ndarray], smoothed: np.ndarray
    ) -> Observation[np.ndarray]:
        others = -np.sort(-smoothed[:, self._others])
        parts = [observation.extras, smoothed[..., None], others]
        return observation._replace(extras=np.concatenate(parts, -1, dtype=np.float32))
