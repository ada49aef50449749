"""Many dmlab2d envs, shared between this process and its workers."""

import itertools
import mmap
import os
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.shard import Shard, record_type
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.meltingpot.worker import Worker
from onpolicy.envs.protocol import Observation, Replay, Step
from onpolicy.envs.tiles import TileAtlas
from onpolicy.machine import require_memory, usable_memory

_ENGINE_BYTES = 60e6  # 20 to 70 MB, by substrate


class Dmlab2dEnv:
    """A `VectorEnv` whose results, tile ids included, do not depend on the number of workers.

    This process steps a share of the envs itself. Engines and workers are made by `start`.
    """

    backend = "dmlab2d"
    fact_names: tuple[str, ...] = ()

    def __init__(self, substrate: Substrate, num_envs: int, seed: int, workers: int) -> None:
        require_memory(
            num_envs * _ENGINE_BYTES, usable_memory(), f"{num_envs:,} envs", "Lower env.num_envs."
        )
        self.spec = Game(substrate, seed=0).spec()
        self.num_envs = num_envs
        self.atlas = TileAtlas()
        self._substrate = substrate
        self._seed = seed
        processes = min(workers + 1, num_envs)
        edges = [num_envs * index // processes for index in range(processes + 1)]
        self._shares = list(itertools.starmap(range, itertools.pairwise(edges)))
        self._workers: list[Worker] = []

    def report_facts(self) -> None:
        """It has none."""

    def start(self, replays: Sequence[Replay]) -> Observation[np.ndarray]:
        self.close()
        dtype = record_type(self.spec)
        # A file without a name: the memory is freed however the processes end.
        with tempfile.TemporaryFile(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as file:
            file.truncate(self.num_envs * dtype.itemsize)
            self._records = np.frombuffer(mmap.mmap(file.fileno(), 0), dtype)
            for share in self._shares[1:]:
                self._workers.append(
                    Worker(self._substrate, self._seed, share, file.fileno(), dtype)
                )
        self._shard = Shard(self._substrate, self._seed, self._shares[0], self._records)
        self._atlas_ids = [np.zeros(0, np.uint16) for _ in self._shares]
        self._run("start", replays)
        return self._read("observation", np.ones(self.num_envs, bool))

    def step(self, actions: np.ndarray, out: Observation[np.ndarray] | None = None) -> Step:
        self._records["actions"] = actions
        self._run("step")
        truncated = self._records["truncated"].copy()
        observation = self._read("observation", np.ones(self.num_envs, bool))
        if out is not None:
            for target, field in zip(out, observation, strict=True):
                target[:] = field
        return Step(
            observation=out or observation,
            rewards=self._records["rewards"].copy(),
            terminated=self._records["terminated"].copy(),
            truncated=truncated,
            final=self._read("final", truncated),
            events=self._records["events"].copy(),
        )

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def _run(self, method: str, *arguments: Any) -> None:
        for worker in self._workers:
            worker.request(method, *arguments)
        new_tiles = [getattr(self._shard, method)(*arguments)]
        new_tiles += [worker.reply() for worker in self._workers]
        # Shards come in env order, so tiles reach the atlas as they would from a single one.
        for index, tiles in enumerate(new_tiles):
            if len(tiles):
                ids = self.atlas.encode(tiles).reshape(-1)
                self._atlas_ids[index] = np.concatenate([self._atlas_ids[index], ids])

    def _read(self, field: str, wanted: np.ndarray) -> Observation[np.ndarray]:
        """Copies out the wanted envs' frames, turning each shard's ids into the atlas's."""
        frames = self._records[field]
        if not wanted.any():
            return Observation(*(frames[name][:0] for name in Observation._fields))
        views, world = [], []
        for share, atlas_ids in zip(self._shares, self._atlas_ids, strict=True):
            envs = share.start + np.flatnonzero(wanted[share.start : share.stop])
            views.append(atlas_ids.take(frames["views"][envs]))
            world.append(atlas_ids.take(frames["world"][envs]))
        return Observation(np.concatenate(views), np.concatenate(world), frames["extras"][wanted])
