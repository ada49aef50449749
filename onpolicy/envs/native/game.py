"""One native episode at a time, in pixels."""

import numpy as np

from onpolicy.envs.events import Event
from onpolicy.envs.native.core.level import Level
from onpolicy.envs.native.engine import Engine
from onpolicy.envs.protocol import EnvSpec, blank_observation


class NativeGame:
    """Answers as dmlab2d's `Game` does."""

    def __init__(self, level: Level) -> None:
        self._engine = Engine(level, num_envs=1)
        self._frames = blank_observation(self._engine.spec, 1)
        self.extra_names = level.substrate.extra_names
        self._places = level.substrate.extra_places()
        self._specs = level.substrate.config.timestep_spec.observation

    def begin(self, seed: int) -> NativeGame:
        self._engine.begin(0, seed)
        self._engine.draw(0, self._frames)
        self._avatars = self._engine.field(0, "avatars")
        self._extras = self._engine.field(0, "extras").reshape(len(self._avatars), -1)
        self.terminated = self.truncated = False
        self._events = np.zeros((len(self._avatars), len(Event)), np.int16)
        return self

    def step(self, actions: np.ndarray) -> None:
        outcome = self._engine.step(actions[None], self._frames)
        self.terminated, self.truncated = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        self._events = outcome.events[0]

    def observe(self, name: str) -> np.ndarray:
        if name == "RGB":
            return self._engine.atlas.decode(self._frames.views[0])
        if name == "REWARD":
            return self._avatars["reward"].copy()
        # From the env itself, since the frames hold them in single precision.
        return self._extras[:, self._places[name]].astype(self._specs[name].dtype)

    def events(self) -> np.ndarray:
        return self._events

    def world(self) -> np.ndarray:
        return self._engine.atlas.decode(self._frames.world[0])

    def field(self, name: str) -> np.ndarray:
        """Returns a view of one of the fields of the game's `World`."""
        return self._engine.field(0, name)

    def spec(self) -> EnvSpec:
        return self._engine.spec
