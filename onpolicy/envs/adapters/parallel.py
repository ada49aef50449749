"""Melting Pot behind PettingZoo's parallel interface, in pixels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from onpolicy.envs import backends
from onpolicy.envs.adapters.common import box_like, check_render_mode, event_names
from onpolicy.envs.meltingpot.changes import whole_number
from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.native.game import NativeGame
from onpolicy.errors import UserError

Observations = dict[str, dict[str, np.ndarray]]


class MeltingPotParallelEnv(ParallelEnv):
    """`reset(seed=s)` plays Melting Pot's `env_seed=s`, and fixes the unseeded resets after it.

    A copy, made by `pickle` or `copy.deepcopy`, goes on with the current episode exactly. Its later
    episodes are its own until it is given a seed, as those of PettingZoo's envs are. Otherwise the
    copies that SuperSuit makes would all play the same games.
    """

    metadata = {"name": "meltingpot", "render_modes": ["rgb_array"]}  # noqa: RUF012
    agents: list[str]
    _game: Game | NativeGame | None
    _history: list[list[int]]  # the actions of the current episode, by step and agent

    def __init__(self, substrate: Substrate, backend: str, render_mode: str | None) -> None:
        self.render_mode = check_render_mode(render_mode)
        self._load(substrate, backend)
        self._seeds = np.random.default_rng()
        self.possible_agents = [f"player_{i}" for i in range(len(substrate.roles))]
        self._start(seed=0)
        self.observation_spaces = {
            agent: spaces.Dict({name: box_like(value) for name, value in observation.items()})
            for agent, observation in self._observe(np.zeros(len(substrate.roles))).items()
        }
        spec = self._current().spec()
        self.action_spaces = {agent: spaces.Discrete(spec.num_actions) for agent in self.agents}
        self.state_space = box_like(self.state())
        self._valid_actions = {action: action for action in range(spec.num_actions)}
        self._event_names = event_names(spec)
        # PettingZoo's name for the frame cap. A new value counts from the next reset.
        self.max_cycles = self._frame_cap = substrate.nested_settings(0).get(
            "maxEpisodeLengthFrames"
        )
        self.close()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, dict[str, Any]]]:
        if seed is None:
            seed = int(self._seeds.integers(2**32))
        else:
            seed = whole_number("seed", seed, 0)
            self._seeds = np.random.default_rng(seed)
        self.close()
        if self.max_cycles != self._frame_cap:
            self._load(self._substrate.with_frame_cap(self.max_cycles), self.backend)
            self._frame_cap = self.max_cycles
        self._start(seed % 2**32)
        rewards = self._current().observe("REWARD")
        return self._observe(rewards), {agent: {} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[
        Observations, dict[str, float], dict[str, bool], dict[str, bool], dict[str, dict[str, Any]]
    ]:
        if not self.agents:
            raise UserError("No episode is running. Call reset() first.")
        agents, game = self.possible_agents, self._current()
        try:
            chosen = [self._valid_actions[actions[agent]] for agent in agents]
        except KeyError, TypeError:
            chosen = [self._read_action(agent, actions.get(agent)) for agent in agents]
        game.step(np.array(chosen))
        self._history.append(chosen)
        if game.terminated or game.truncated:
            self.agents = []
        rewards, events = game.observe("REWARD"), game.events()
        quiet = dict.fromkeys(self._event_names, 0)  # On most steps, nothing happens to an agent.
        return (
            self._observe(rewards),
            dict(zip(agents, rewards.tolist(), strict=True)),
            dict.fromkeys(agents, game.terminated),
            dict.fromkeys(agents, game.truncated),
            {
                agent: {"events": self._name_events(counts) if any(counts) else quiet.copy()}
                for agent, counts in zip(agents, events.tolist(), strict=True)
            },
        )

    def state(self) -> np.ndarray:
        """Returns `WORLD.RGB`."""
        return self._current().world()

    def render(self) -> np.ndarray | None:
        return self.state() if self.render_mode else None

    def close(self) -> None:
        self._game = None
        self.agents = []

    def __getstate__(self) -> dict[str, Any]:
        """Engines cannot be pickled, but an episode's seed and actions rebuild it."""
        state = vars(self) | {"_game": self._game is not None}
        del state["_start_game"], state["_seeds"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._seeds = np.random.default_rng()
        self._load(self._substrate, self.backend)
        self.close()
        if state["_game"]:
            self._start(self._seed)
            for actions in state["_history"]:
                self._current().step(np.array(actions))
            self._history, self.agents = list(state["_history"]), list(state["agents"])

    def _load(self, substrate: Substrate, backend: str) -> None:
        level = backends.native_level(substrate, backend)
        self._substrate, self.backend = substrate, "native" if level else "dmlab2d"
        self._start_game = backends.game_starter(substrate, level)

    def _start(self, seed: int) -> None:
        self._game, self._seed = self._start_game(seed), seed
        self._history = []
        self.agents = list(self.possible_agents)

    def _current(self) -> Game | NativeGame:
        if self._game is None:
            raise UserError("No episode has started. Call reset() first.")
        return self._game

    def _read_action(self, agent: str, action: Any) -> int:
        """Accepts any array or tensor that holds one valid number, such as `np.array([3])`."""
        try:
            return self._valid_actions[np.asarray(action).item()]
        except KeyError, TypeError, ValueError:
            raise UserError(
                f"The action of {agent} must be in {self.action_spaces[agent]}, not {action!r}."
            ) from None

    def _name_events(self, counts: list[int]) -> dict[str, int]:
        return {name: counts[index] for name, index in self._event_names.items()}

    def _observe(self, rewards: np.ndarray) -> Observations:
        game = self._current()
        values = {name: game.observe(name) for name in ("RGB", *game.extra_names)}
        values["COLLECTIVE_REWARD"] = rewards.sum(keepdims=True).repeat(len(rewards))
        return {
            agent: {name: value[index, ...] for name, value in values.items()}
            for index, agent in enumerate(self.possible_agents)
        }
