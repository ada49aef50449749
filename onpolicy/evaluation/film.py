"""Records one episode of an evaluation as a video."""

from pathlib import Path

import numpy as np

from onpolicy.analysis.video import mosaic, write_video
from onpolicy.envs.tiles import TileAtlas
from onpolicy.evaluation.play import Moment


class Film:
    def __init__(self, episode: int, atlas: TileAtlas, path: Path) -> None:
        self._episode, self._atlas, self._path = episode, atlas, path
        self._frames: list[tuple[np.ndarray, np.ndarray]] = []

    def watch(self, moment: Moment) -> None:
        for env in np.flatnonzero(moment.episodes == self._episode):
            frame = moment.observation.world[env].copy(), moment.observation.views[env].copy()
            self._frames.append(frame)

    def save(self) -> list[Path]:
        write_video(self._path, (mosaic(*map(self._atlas.decode, ids)) for ids in self._frames))
        return [self._path]
