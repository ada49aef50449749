"""Many copies of a Melting Pot substrate behind Gymnasium's vector interface."""

import functools
import secrets
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from onpolicy.envs import backends
from onpolicy.envs.adapters.common import box_like, check_render_mode, event_names
from onpolicy.envs.meltingpot.changes import whole_number
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.protocol import Observation, Replay, Step, blank_observation, episode_seed
from onpolicy.errors import UserError
from onpolicy.machine import require_memory, usable_memory

Observations = dict[str, np.ndarray]

# The backend derives an episode's seed from its number. So `reset(seed=s)` can go on with the same
# backend, and keep its tile ids, by jumping to episode `s * _EPISODES_PER_SEED`.
_EPISODES_PER_SEED = 2**64


class MeltingPotVectorEnv(gymnasium.vector.VectorEnv[Observations, Any, np.ndarray]):
    """Envs that step together. One that ends starts its next episode in the same step."""

    def __init__(
        self,
        substrate: Substrate,
        num_envs: int,
        observations: str,
        backend: str,
        world: bool,
        copy: bool,
        workers: int | str,
        render_mode: str | None,
    ) -> None:
        if observations not in ("pixels", "tiles"):
            raise UserError(f"observations must be 'pixels' or 'tiles', not {observations!r}.")
        self.num_envs = num_envs = whole_number("num_envs", num_envs, 1)
        self.render_mode = check_render_mode(render_mode)
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": ["rgb_array"]}
        self._pixels, self._world, self._copy = observations == "pixels", world, copy

        level = backends.native_level(substrate, backend)
        self._extras = [
            (name, int(places.min()), places.size, places.shape)
            for name, places in substrate.extra_places().items()
        ]
        if self._pixels:
            game = backends.game_starter(substrate, level)(0)
            # The caller still holds one step's frames while the next ones are drawn.
            size = (game.observe("RGB").nbytes + world * game.world().nbytes) * (1 + copy)
            what, remedy = f"The pixels of {num_envs:,} envs", "Lower num_envs, or use tiles."
            require_memory(num_envs * size, usable_memory(), what, remedy)
        self._env = backends.make_vector(substrate, level, num_envs, 0, workers, all_finals=True)
        self.backend, self.atlas, spec = self._env.backend, self._env.atlas, self._env.spec
        self.roles, self.num_agents, self.num_actions = (
            spec.roles,
            spec.num_agents,
            spec.num_actions,
        )

        self.single_action_space = spaces.MultiDiscrete([spec.num_actions] * spec.num_agents)
        self.action_space = batch_space(self.single_action_space, num_envs)
        no_envs = self._present(blank_observation(spec, 0), {})
        self.single_observation_space = spaces.Dict(
            {name: box_like(np.empty(x.shape[1:], x.dtype)) for name, x in no_envs.items()}
        )
        self._event_names = event_names(spec)
        self._every_env = np.broadcast_to(True, num_envs)
        self._event_masks = self._masks(self._every_env)
        self._episodes: list[int] = []
        self._frames: Observation[np.ndarray] | None = None
        self._observations: Observations = {}

    @functools.cached_property
    def observation_space(self) -> spaces.Space[Any]:  # type: ignore[override]
        """It is made on first use, because its bounds take four times the memory of the frames."""
        return batch_space(self.single_observation_space, self.num_envs)

    @property
    def episode_seeds(self) -> list[int]:
        """The seed with which `parallel_env` would play each env's current episode."""
        return [episode_seed(0, env, episode) for env, episode in enumerate(self._episodes)]

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Starts a new episode in every env. A seed also fixes all the episodes that follow."""
        if options:
            raise UserError(f"reset() takes no options, but got {', '.join(options)}.")
        if seed is None and self._episodes:
            self._episodes = [episode + 1 for episode in self._episodes]
        else:
            seeds: Any = secrets.randbits(64) if seed is None else seed
            seeds = list(seeds) if np.ndim(seeds) else [seeds] * self.num_envs
            if len(seeds) != self.num_envs:
                raise UserError(f"There are {len(seeds)} seeds for {self.num_envs} envs.")
            seeds = [whole_number("seed", each, 0) for each in seeds]
            self._episodes = [each * _EPISODES_PER_SEED for each in seeds]
            super().reset(seed=seeds[0])
        no_actions = np.zeros((0, self.num_agents), np.int16)
        frames = self._env.start([Replay(episode, no_actions) for episode in self._episodes])
        return self._observe(frames), {}

    def step(
        self, actions: Any
    ) -> tuple[Observations, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Applies `actions[env, agent]`. Rewards are `[env, agent]`, and the two ends `[env]`."""
        if self._frames is None:
            raise UserError("No episode is running. Call reset() first.")
        step = self._env.step(self._checked(actions), None if self._copy else self._frames)
        counts = {name: step.events[..., index] for name, index in self._event_names.items()}
        infos = {"events": counts | self._event_masks, "_events": self._every_env}
        if len(step.final.views):
            infos |= self._ends(step, counts)
        return self._observe(step.observation), step.rewards, step.terminated, step.truncated, infos

    def render(self) -> tuple[Any, ...] | None:
        """Returns each env's `WORLD.RGB` in pixels."""
        if self._frames is None:
            raise UserError("No episode is running. Call reset() first.")
        return tuple(self.atlas.decode(self._frames.world)) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        self._frames = None
        self._env.close()

    def _checked(self, actions: Any) -> np.ndarray:
        actions, shape = np.asarray(actions), (self.num_envs, self.num_agents)
        if actions.shape != shape or actions.dtype.kind not in "iu":
            raise UserError(
                f"Actions must be integers of the shape {shape}, that is [env, agent], "
                f"not {actions.dtype} of the shape {actions.shape}."
            )
        actions = np.ascontiguousarray(actions, np.int64)
        # Negative numbers are huge as unsigned ones, so one pass checks both ends.
        unsigned = actions.reshape(-1).view(np.uint64)
        if unsigned[worst := unsigned.argmax()] >= self.num_actions:
            raise UserError(
                f"Actions must be from 0 to {self.num_actions - 1}, not {actions.flat[worst]}."
            )
        return actions

    def _observe(self, frames: Observation[np.ndarray]) -> Observations:
        self._frames = frames
        if self._copy:
            return self._present(frames, {})
        self._observations = self._present(frames, self._observations)
        return dict(self._observations)

    def _present(self, frames: Observation[np.ndarray], reuse: Observations) -> Observations:
        """Names the parts of the frames as Melting Pot does. Pixels go into `reuse`, if given."""
        named = {"RGB": frames.views}
        if self._world:
            named["WORLD.RGB"] = frames.world
        if self._pixels:
            named = {name: self.atlas.decode(ids, reuse.get(name)) for name, ids in named.items()}
        extras = frames.extras
        for name, start, size, shape in self._extras:  # Slices, unlike `places`, copy nothing.
            if shape:
                named[name] = extras[..., start : start + size].reshape(*extras.shape[:2], *shape)
            else:
                named[name] = extras[..., start]
        return named

    def _ends(self, step: Step, counts: dict[str, np.ndarray]) -> dict[str, Any]:
        """Returns the infos of the episodes that have just ended, and counts those episodes."""
        ended = step.terminated | step.truncated
        final, final_observations = self._present(step.final, {}), np.full(self.num_envs, None)
        for row, env in enumerate(np.flatnonzero(ended).tolist()):
            final_observations[env] = {name: values[row] for name, values in final.items()}
            self._episodes[env] += 1
        return {
            "final_obs": final_observations,
            "_final_obs": ended,
            "final_info": {"events": counts | self._masks(ended), "_events": ended},
            "_final_info": ended,
        }

    def _masks(self, envs: np.ndarray) -> dict[str, np.ndarray]:
        """Gymnasium pairs each key of the infos with `_key`, which marks the envs that have it."""
        return {f"_{name}": envs for name in self._event_names}
