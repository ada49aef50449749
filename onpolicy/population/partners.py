"""The frozen partners that a run trains with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.config import Config, EnvConfig
from onpolicy.config.population import PAST
from onpolicy.envs.backends import make_substrate
from onpolicy.envs.protocol import EnvSpec, Observation, Replay, Step, VectorEnv
from onpolicy.envs.withheld import withheld_extras
from onpolicy.population.players import Player
from onpolicy.population.pools import FrozenPool, load_runs, refuse_own_folder
from onpolicy.population.seating import NOBODY, Lineup, Seating
from onpolicy.population.seats import TrainingSeats
from onpolicy.population.trained import NetworkPlayer, TrainedTeam

Weights = Mapping[str, Tensor]


def past_self(config: Config, game: EnvSpec, env_steps: int, weights: Weights) -> TrainedTeam:
    return TrainedTeam(config, game, weights, f"{PAST}@{env_steps}")


class Partners:
    """A run's line-up, with its pools loaded, and the copies of its own earlier weights."""

    def __init__(
        self, config: Config, seats: TrainingSeats, game: EnvSpec, device: torch.device
    ) -> None:
        self._config, self._game, self._device, self.seats = config, game, device, seats
        self._past: list[TrainedTeam] = []
        self._past_weights: dict[int, Weights] = {}  # by env steps
        self.has_past = any(PAST in sources for sources in seats.frozen.values())
        pools, folder = {}, Path(config.run_dir).expanduser() if config.run_dir else None
        for name, sources in seats.frozen.items():
            key = f"population.{name}.policy"
            if folder:
                refuse_own_folder(key, sources, folder)
            pettingzoo = None if isinstance(config.env, EnvConfig) else game
            runs = load_runs(key, sources, config.trust_code, folder, pettingzoo)
            for run in runs:
                run.actor.to(device)
            pools[name] = FrozenPool(key, sources, runs, config.env, game, self._past)
        self.lineup = Lineup(seats.kinds, pools, focal=seats.rewards.keys())
        self.withheld: dict[int, float] = {}
        if isinstance(config.env, EnvConfig) and config.env.observations == "substrate":
            self.withheld = withheld_extras(make_substrate(config.env))

    def require_all_roles(self, weights: Weights) -> None:
        """Finds out before training starts if a seat would have nobody to draw."""
        if self.has_past:
            self.add_past(0, weights)
        for seat, role in enumerate(self._game.roles):
            self.lineup.candidates(seat, role)
        self.load_state_dict({})

    def wants_copy(self, updates: int) -> bool:
        """The learners are copied at evenly spaced times, starting before the first update."""
        copies, total = self._config.past_copies, self._config.num_updates
        return self.has_past and (updates - 1) * copies // total < updates * copies // total

    def add_past(self, env_steps: int, weights: Weights) -> None:
        own = (name for name in weights if name.startswith("actor."))
        weights = {name: weights[name].to("cpu", copy=True) for name in own}
        self._past_weights[env_steps] = weights
        self._past.append(past_self(self._config, self._game, env_steps, weights))
        self._past[-1].actor.to(self._device)

    def state_dict(self) -> dict[int, Weights]:
        return dict(self._past_weights)

    def load_state_dict(self, state: Mapping[int, Weights]) -> None:
        self._past.clear()
        self._past_weights.clear()
        for env_steps, weights in state.items():
            self.add_past(env_steps, weights)


class PartneredEnv:
    """Plays an env's frozen seats. It takes the learners' actions, and returns everyone's steps."""

    def __init__(self, env: VectorEnv, partners: Partners, seed: int) -> None:
        self._env, self._lineup, self._learning = env, partners.lineup, partners.seats.learning
        self._seating = Seating(partners.lineup, env, partners.withheld)
        self._to_draw = np.ones(env.num_envs, bool)
        self.reseed(seed)

    def reseed(self, *seed: int) -> None:
        """Training does this before each rollout, so there is no random state to save."""
        self._random = np.random.default_rng(seed)

    def of_learners(self, observation: Observation[np.ndarray]) -> Observation[np.ndarray]:
        return observation.map_agents(lambda field: field.take(self._learning, 1))

    def describe(self, env: int) -> dict[str, list[Any]]:
        """Says who sat where in that env's last step."""
        return self._seating.describe(env)

    def start(self, replays: Sequence[Replay]) -> Observation[np.ndarray]:
        self._observation = self._env.start(replays)
        self._to_draw |= [len(replay.actions) == 0 for replay in replays]
        return self._observation

    def step(self, actions: np.ndarray, cut: np.ndarray | None = None) -> Step:
        for env in np.flatnonzero(self._to_draw).tolist():
            self._seating.draw(env, self._random)
        joint, _ = self._seating.act(self._observation, self._to_draw, self._random)
        joint[:, self._learning] = actions
        step = self._env.step(joint, None, cut)
        self._observation, self._to_draw = step.observation, step.terminated | step.truncated
        return step._replace(actions=joint)

    def state_dict(self) -> list[tuple[int, int, str, Tensor | None]]:
        """Returns the env, the seat, the player and its recurrent state, for each frozen seat."""
        seating, rows = self._seating, []
        for env, agent in np.argwhere(
            (seating.seated != NOBODY) & ~self._to_draw[:, None]
        ).tolist():
            number, state = seating.seated[env, agent], None
            if isinstance(player := seating.players[number], NetworkPlayer):
                states = player.states(seating.memories[number], env, agent)
                state = states[env, agent].to("cpu", copy=True)
            rows.append((env, agent, _key(player), state))
        return rows

    def load_state_dict(self, rows: list[tuple[int, int, str, Tensor | None]]) -> None:
        seating, roles = self._seating, self._env.spec.roles
        self._to_draw[:] = False
        for env, agent, key, state in rows:
            pool = self._lineup.candidates(agent, roles[agent])
            player = next((each for each in pool if _key(each) == key), None)
            if player is None:  # The pool has changed, and `allow_changes` let the run go on.
                self._to_draw[env] = True
                continue
            seating.seat(env, agent, player)
            if isinstance(player, NetworkPlayer) and state is not None:
                memory = seating.memories[seating.seated[env, agent]]
                player.states(memory, env, agent)[env, agent].copy_(state)


def _key(player: Player) -> str:
    return player.key if isinstance(player, NetworkPlayer) else player.name
