"""The envs that one process steps, and the records through which it reports them."""

from collections.abc import Sequence

import numpy as np

from onpolicy.envs.events import Event
from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.protocol import EnvSpec, Replay, episode_seed
from onpolicy.envs.tiles import TileAtlas


def record_type(spec: EnvSpec) -> np.dtype:
    """One env's actions and results."""
    agents = spec.num_agents
    frame = [
        ("views", np.uint16, (agents, *spec.view_shape)),
        ("world", np.uint16, spec.world_shape),
        ("extras", np.float32, (agents, spec.num_extras)),
    ]
    fields = [
        ("actions", np.int64, (agents,)),
        ("cut", np.bool_),
        ("rewards", np.float64, (agents,)),
        ("events", np.int16, (agents, len(Event))),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("observation", frame),
        ("final", frame),
    ]
    return np.dtype(fields, align=True)


class Shard:
    """Writes ids from an atlas of its own. Each method returns the tiles that it added to it."""

    def __init__(self, substrate: Substrate, seed: int, envs: range, records: np.ndarray) -> None:
        self._substrate = substrate
        self._extra_places = substrate.extra_places()
        self._seed = seed
        self._records = {env: records[env] for env in envs}
        self._episodes: dict[int, int] = {}
        self._games: dict[int, Game] = {}
        self._atlas = TileAtlas()
        self._reported = 0

    def start(self, replays: Sequence[Replay]) -> np.ndarray:
        for env, record in self._records.items():
            self._begin(env, replays[env].episode)
            for actions in replays[env].actions:
                self._games[env].step(actions)
            self._write(env, record["observation"])
        return self._new_tiles()

    def step(self) -> np.ndarray:
        for env, record in self._records.items():
            self._advance(env, record)
            if record["terminated"] or record["truncated"]:
                self._write(env, record["final"])
                self._begin(env, self._episodes[env] + 1)
            self._write(env, record["observation"])
        return self._new_tiles()

    def _advance(self, env: int, record: np.ndarray) -> None:
        game = self._games[env]
        game.step(record["actions"])
        record["rewards"], record["events"] = game.observe("REWARD"), game.events()
        record["terminated"] = game.terminated
        record["truncated"] = game.truncated or (record["cut"] and not game.terminated)

    def _begin(self, env: int, episode: int) -> None:
        self._games.pop(env, None)  # Frees the old engine before the new one is built.
        self._games[env] = Game(self._substrate, episode_seed(self._seed, env, episode))
        self._episodes[env] = episode

    def _write(self, env: int, frame: np.ndarray) -> None:
        game = self._games[env]
        game.write_tiles(self._atlas, frame["views"], frame["world"])
        for name, places in self._extra_places.items():
            frame["extras"][:, places] = game.observe(name)

    def _new_tiles(self) -> np.ndarray:
        tiles = self._atlas.pixels[self._reported :]
        self._reported = len(self._atlas)
        return tiles
