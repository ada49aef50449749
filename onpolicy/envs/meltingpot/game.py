"""Drives dmlab2d through one episode at a time."""

from typing import Any

import numpy as np

from onpolicy.envs.meltingpot.lua_events import count_events, events_of
from onpolicy.envs.meltingpot.stacks import StackTable
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.protocol import EnvSpec
from onpolicy.envs.tiles import TILE, TileAtlas


class Game:
    """The episode that Melting Pot's builder plays for `env_seed=seed`, with Lua's order pinned.

    Each episode needs a new `Game`: restarting an engine changes or aborts several substrates.
    """

    def __init__(self, substrate: Substrate, seed: int) -> None:
        import dmlab2d  # The native engine works without it.

        self._engine = substrate.start_engine(seed)
        self._level = substrate.settings(seed)["levelName"]
        try:
            self._actions = _action_vectors(self._engine, substrate)
        except ValueError as error:
            raise substrate.unplayable(error) from error
        self._running = dmlab2d.RUNNING
        self._substrate = substrate
        self._players = np.arange(len(substrate.roles))
        self.extra_names = substrate.extra_names
        self._keys = {
            name: [f"{player + 1}.{name}" for player in self._players]
            for name in ("RGB", "REWARD", *self.extra_names)
        }
        self._stack_keys = [f"{key}.STACKS" for key in (*self._keys["RGB"], "WORLD.RGB")]
        # Somebody else's Lua may paint over its frames, so only their pixels can be trusted.
        self._stacks: StackTable | None = None
        if substrate.is_official:
            self._stacks = StackTable(self._engine.observation(self._stack_keys[0]).shape[-1])
        self.terminated = False
        self.truncated = False

    def step(self, actions: np.ndarray) -> None:
        """Advances one frame on `actions[player]`, indices into the substrate's action set."""
        self._engine.act_discrete(self._actions[self._players, actions].sum(axis=0))
        try:
            status, _ = self._engine.advance()
        except RuntimeError as error:
            raise self._substrate.unplayable(error) from error
        if status != self._running:
            self.terminated = self._engine.read_property("gameOver") == "true"
            self.truncated = not self.terminated

    def observe(self, name: str) -> np.ndarray:
        """`[player, ...]`: `RGB`, `REWARD` or one of `extra_names`."""
        return np.array([self._engine.observation(key) for key in self._keys[name]])

    def events(self) -> np.ndarray:
        """`[player, event]` counts for the last step."""
        return count_events(self._level, self._engine.events(), len(self._players))

    def world(self) -> np.ndarray:
        return np.asarray(self._engine.observation("WORLD.RGB"))

    def write_tiles(self, atlas: TileAtlas, views: np.ndarray, world: np.ndarray) -> None:
        """Writes the ids of `observe("RGB")` and `world()`. Always pass the same atlas."""
        if self._stacks is None:
            views[:], world[:] = atlas.encode(self.observe("RGB")), atlas.encode(self.world())
            return
        for key, ids in zip(self._stack_keys, [*views, world], strict=True):
            stacks = self._engine.observation(key)
            if not self._stacks.look_up(stacks, ids):
                ids[:] = atlas.encode(self._engine.observation(key.removesuffix(".STACKS")))
                self._stacks.learn(stacks, ids)

    def spec(self) -> EnvSpec:
        view, world = self.observe("RGB").shape[1:], self.world().shape
        return EnvSpec(
            roles=self._substrate.roles,
            num_actions=self._actions.shape[1],
            view_shape=(view[0] // TILE, view[1] // TILE),
            world_shape=(world[0] // TILE, world[1] // TILE),
            num_extras=self._substrate.num_extras,
            events=events_of(self._level),
        )


def _action_vectors(engine: Any, substrate: Substrate) -> np.ndarray:
    """`[player, action, slot]`: each player's share of the engine's one action vector."""
    slots = {name: slot for slot, name in enumerate(engine.action_discrete_names())}
    players = len({name.partition(".")[0] for name in slots})
    if players != len(substrate.roles):
        raise ValueError(f"the game has {players} players")
    action_set = substrate.config.action_set
    vectors = np.zeros((players, len(action_set), len(slots)), np.int32)
    for player in range(players):
        for index, action in enumerate(action_set):
            for name, value in action.items():
                if f"{player + 1}.{name}" not in slots:
                    raise ValueError(f"the action set has {name}, which the avatars do not know")
                vectors[player, index, slots[f"{player + 1}.{name}"]] = value
    return vectors
