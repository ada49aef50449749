"""The batched multi-agent environment that the learner sees."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from onpolicy.envs.events import Event
from onpolicy.envs.tiles import TileAtlas

Frames = Literal["tiles", "pixels", "vector"]
FRAME_TYPES = {"tiles": np.uint16, "pixels": np.uint8, "vector": np.float32}
_NO_ACTIONS = np.zeros((0, 0), np.int64)


@dataclass(frozen=True)
class EnvSpec:
    roles: tuple[str, ...]  # one for each agent
    num_actions: int
    view_shape: tuple[int, ...]  # rows and columns of tiles, unless `frames` says otherwise
    world_shape: tuple[int, ...]
    num_extras: int
    frames: Frames = "tiles"
    world_frames: Frames = "tiles"
    events: tuple[Event, ...] = ()  # those that the game has; the others' counts are always 0
    masked: bool = False  # whether observations have `action_mask` and `present`
    continuous: bool = False  # whether an action is a vector of `num_actions` numbers

    @property
    def num_agents(self) -> int:
        return len(self.roles)


class Observation[ArrayT](NamedTuple):
    """The leading axes are `[env]` in an environment and `[time, env]` in the learner."""

    views: ArrayT  # [..., agent, row, column] tile ids of RGB
    world: ArrayT  # [..., row, column] tile ids of WORLD.RGB
    extras: ArrayT  # [..., agent, extra] READY_TO_SHOOT, INVENTORY and the like, flattened
    # These two are None in games such as Melting Pot's, where every agent may always do anything.
    action_mask: ArrayT | None = None  # [..., agent, action] whether the action is allowed
    present: ArrayT | None = None  # [..., agent] whether the agent is still in the game

    def arrays(self) -> list[ArrayT]:
        """Returns the fields that this game has."""
        return [field for field in self if field is not None]

    def map[ResultT](self, function: Callable[[ArrayT], ResultT]) -> Observation[ResultT]:
        """Applies a function to each field that this game has."""
        return Observation._make(None if field is None else function(field) for field in self)

    def map_agents(self, function: Callable[[ArrayT], ArrayT]) -> Observation[ArrayT]:
        """Applies a function to each field that has an axis of agents, so to all but `world`."""
        by_agent = self._replace(world=None).map(function)  # type: ignore[arg-type]
        return by_agent._replace(world=self.world)

    def select(self, index: Any) -> Observation[Any]:
        """Indexes the leading axis of each field."""
        return self.map(operator.itemgetter(index))  # type: ignore[arg-type]

    @staticmethod
    def concatenate(parts: Sequence[Observation[np.ndarray]]) -> Observation[np.ndarray]:
        """Joins observations along their leading axis."""
        fields = zip(*parts, strict=True)
        return Observation._make(None if f[0] is None else np.concatenate(f) for f in fields)


class Step(NamedTuple):
    observation: Observation[np.ndarray]  # of the next episode, where one has just ended
    rewards: np.ndarray  # [env, agent]
    terminated: np.ndarray  # [env] the game ended itself: nothing follows
    truncated: np.ndarray  # [env] the game was cut short, as by the frame cap
    final: Observation[np.ndarray]  # the last frames of the truncated envs alone, in order
    events: np.ndarray  # [env, agent, event] how often each `Event` happened
    facts: Mapping[str, np.ndarray] = MappingProxyType({})  # [env, agent] hidden state, by name
    actions: np.ndarray = _NO_ACTIONS  # [env, agent] what was done; reward signals get this
    checksums: Sequence[int] = ()  # [env] of the episodes so far, if the game may not repeat them


class Replay(NamedTuple):
    """Where an env stands. With the run's seed, this rebuilds its state exactly."""

    episode: int  # how many it has finished
    actions: np.ndarray  # [time, agent] taken so far in the current one
    checksum: int | None = None  # what `Step.checksums` had for it after those actions


class ReplayDiverged(Exception):
    """An env did not repeat an episode from its seed and actions. Only PettingZoo's raise this."""


class VectorEnv(Protocol):
    """Envs that step together and restart by themselves. Results are the caller's to keep."""

    backend: str
    spec: EnvSpec
    num_envs: int
    atlas: TileAtlas
    fact_names: tuple[str, ...]  # what it can tell of the game's hidden state

    def report_facts(self) -> None:
        """Fills `Step.facts` from now on. Call it before `start`."""

    def start(self, replays: Sequence[Replay]) -> Observation[np.ndarray]:
        """Brings each env to the point that its replay describes."""

    def step(
        self,
        actions: np.ndarray,
        out: Observation[np.ndarray] | None = None,
        cut: np.ndarray | None = None,
    ) -> Step:
        """Applies `actions[env, agent]`. The observation is written into `out`, if given.

        Where `cut[env]` is true, this step truncates the episode, as the frame cap would.
        """

    def close(self) -> None: ...


def blank_observation(spec: EnvSpec, num_envs: int) -> Observation[np.ndarray]:
    return Observation(
        np.empty((num_envs, spec.num_agents, *spec.view_shape), FRAME_TYPES[spec.frames]),
        np.empty((num_envs, *spec.world_shape), FRAME_TYPES[spec.world_frames]),
        np.empty((num_envs, spec.num_agents, spec.num_extras), np.float32),
        np.empty((num_envs, spec.num_agents, spec.num_actions), bool) if spec.masked else None,
        np.empty((num_envs, spec.num_agents), bool) if spec.masked else None,
    )


def blank_actions(spec: EnvSpec, num_envs: int) -> np.ndarray:
    if spec.continuous:
        return np.zeros((num_envs, spec.num_agents, spec.num_actions), np.float32)
    return np.zeros((num_envs, spec.num_agents), np.int64)


def episode_seed(seed: int, env: int, episode: int) -> int:
    """Mixes the three, because `seed + env` would make envs repeat each other's episodes."""
    return int(np.random.SeedSequence(seed, spawn_key=(env, episode)).generate_state(1)[0])


def fresh_replays(num_envs: int, num_agents: int) -> list[Replay]:
    return [Replay(0, np.zeros((0, num_agents), np.int16)) for _ in range(num_envs)]
