"""Steps many dmlab2d envs, which are divided between this process and its workers."""

import contextlib
import itertools
import mmap
import os
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.shard import Shard, record_type
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.meltingpot.worker import Worker, WorkerLost
from onpolicy.envs.protocol import Observation, Replay, Step, blank_observation
from onpolicy.envs.tiles import TileAtlas
from onpolicy.errors import UserError
from onpolicy.machine import require_memory, usable_memory

_ENGINE_BYTES = 60e6  # 20 to 70 MB, by substrate
_ATTEMPTS = 3
_START_SECONDS = 60  # extra time for a new worker, which must import its modules


class Dmlab2dEnv:
    """A `VectorEnv` whose results, tile ids included, do not depend on the number of workers.

    This process steps a share of the envs itself. Engines and workers are made by `start`.
    """

    backend = "dmlab2d"
    fact_names: tuple[str, ...] = ()

    def __init__(
        self,
        substrate: Substrate,
        num_envs: int,
        seed: int,
        workers: int,
        timeout: float = 120,
        all_finals: bool = False,
    ) -> None:
        require_memory(
            num_envs * _ENGINE_BYTES, usable_memory(), f"{num_envs:,} envs", "Lower env.num_envs."
        )
        self.spec = Game(substrate, seed=0).spec()
        self.num_envs = num_envs
        self.atlas = TileAtlas()
        self._substrate = substrate
        self._seed, self._timeout, self._all_finals = seed, timeout, all_finals
        self._exits = contextlib.ExitStack()
        processes = min(workers + 1, num_envs)
        edges = [num_envs * index // processes for index in range(processes + 1)]
        self._shares = list(itertools.starmap(range, itertools.pairwise(edges)))
        self._workers: list[Worker] = []

    def report_facts(self) -> None:
        """Does nothing, because only the native engine reports hidden state."""

    def start(self, replays: Sequence[Replay]) -> Observation[np.ndarray]:
        self.close()
        dtype = record_type(self.spec)
        # The file has no name, so its memory is freed however the processes end.
        folder = "/dev/shm" if os.path.isdir("/dev/shm") else None
        self._file = self._exits.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._file.truncate(self.num_envs * dtype.itemsize)
        self._records = np.frombuffer(mmap.mmap(self._file.fileno(), 0), dtype)
        self._workers = list(map(self._new_worker, self._shares[1:]))
        self._shard = Shard(self._substrate, self._seed, self._shares[0], self._records)
        self._atlas_ids = [np.zeros(0, np.uint16) for _ in self._shares]
        self._episodes = [replay.episode for replay in replays]
        self._histories = [list(replay.actions.copy()) for replay in replays]
        self._run("start", replays)
        return self._read("observation", np.ones(self.num_envs, bool))

    def step(
        self,
        actions: np.ndarray,
        out: Observation[np.ndarray] | None = None,
        cut: np.ndarray | None = None,
    ) -> Step:
        self._records["actions"] = actions
        self._records["cut"] = False if cut is None else cut
        self._run("step")
        truncated = self._records["truncated"].copy()
        for env, taken in enumerate(actions.astype(np.int16)):
            self._histories[env].append(taken)
        ended = truncated | self._records["terminated"]
        for env in np.flatnonzero(ended).tolist():
            self._episodes[env] += 1
            self._histories[env].clear()
        observation = self._read("observation", np.ones(self.num_envs, bool))
        if out is not None:
            for target, field in zip(out.arrays(), observation.arrays(), strict=True):
                target[:] = field
        return Step(
            observation=out or observation,
            rewards=self._records["rewards"].copy(),
            terminated=self._records["terminated"].copy(),
            truncated=truncated,
            final=self._read("final", ended if self._all_finals else truncated),
            events=self._records["events"].copy(),
        )

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()
        self._exits.close()

    def _new_worker(self, share: range) -> Worker:
        return Worker(self._substrate, self._seed, share, self._file.fileno(), self._records.dtype)

    def _run(self, method: str, *arguments: Any) -> None:
        for worker in self._workers:
            worker.request(method, *arguments)
        # Shards come in env order, so tiles reach the atlas as they would from a single one.
        self._learn(0, getattr(self._shard, method)(*arguments))
        for shard in range(1, len(self._shares)):
            self._await(shard, method)

    def _await(self, shard: int, method: str) -> None:
        """Waits for a worker. If it is lost, a new one replays its episodes and takes over."""
        seconds = self._timeout * len(self._shares[shard])
        for attempt in range(_ATTEMPTS):
            worker = self._workers[shard - 1]
            try:
                if attempt:
                    actions = map(np.array, self._histories)
                    worker.request("start", list(map(Replay, self._episodes, actions, strict=True)))
                    if method == "step":
                        self._learn(shard, worker.reply(seconds + _START_SECONDS))
                        worker.request("step")
                return self._learn(
                    shard, worker.reply(seconds + _START_SECONDS * (method == "start"))
                )
            except WorkerLost as how:
                if attempt == _ATTEMPTS - 1:
                    raise UserError(
                        f"An environment worker {how}, {_ATTEMPTS} times in a row."
                    ) from how
                print(f"An environment worker {how}. Another takes over.", file=sys.stderr)
                worker.close()
                self._workers[shard - 1] = self._new_worker(self._shares[shard])
                self._atlas_ids[shard] = self._atlas_ids[shard][:0]

    def _learn(self, shard: int, new_tiles: np.ndarray) -> None:
        if len(new_tiles):
            ids = self.atlas.encode(new_tiles).reshape(-1)
            self._atlas_ids[shard] = np.concatenate([self._atlas_ids[shard], ids])

    def _read(self, field: str, wanted: np.ndarray) -> Observation[np.ndarray]:
        """Copies out the wanted envs' frames, turning each shard's ids into the atlas's."""
        frames = self._records[field]
        if not wanted.any():
            return blank_observation(self.spec, 0)
        views, world = [], []
        for share, atlas_ids in zip(self._shares, self._atlas_ids, strict=True):
            envs = share.start + np.flatnonzero(wanted[share.start : share.stop])
            views.append(atlas_ids.take(frames["views"][envs]))
            world.append(atlas_ids.take(frames["world"][envs]))
        return Observation(np.concatenate(views), np.concatenate(world), frames["extras"][wanted])
