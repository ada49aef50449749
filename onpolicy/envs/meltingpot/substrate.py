"""A substrate's settings, read from Melting Pot and put in the form that dmlab2d takes."""

import bisect
import math
import os
import random
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.envs.meltingpot import changes, custom, source
from onpolicy.errors import UserError, suggest

_SEEDER = threading.local()
_LEVEL_SCRIPT = Path(__file__).parent / "lua" / "level.lua"
_MAX_FRAME_CAP = 2**31 - 1


def substrate_names() -> list[str]:
    return sorted(source.load("configs.substrates").SUBSTRATES)


def start_seed(env_seed: int) -> int:
    """Returns the seed with which Melting Pot's builder starts the engine."""
    if not hasattr(_SEEDER, "state"):
        _SEEDER.state = np.random.RandomState()  # Making one takes longer than a native reset.
    _SEEDER.state.seed(env_seed)
    return int(_SEEDER.state.randint(0, 2**31))


class Substrate:
    """A game, with a role for each player and any changes to it.

    `name` is one of Melting Pot's 49 substrates, or else a user's config module.
    """

    def __init__(
        self,
        name: str,
        roles: Sequence[str] | None = None,
        frame_cap: int | None = None,
        map: str | None = None,
        parameters: Mapping[str, Mapping[str, Any]] | None = None,
        num_players: int | None = None,
    ) -> None:
        if frame_cap is not None:
            frame_cap = changes.whole_number("frame_cap", frame_cap, 1, _MAX_FRAME_CAP)
        official = substrate_names()
        self._module = None if name in official else custom.import_config(name, official)
        self.name, self.frame_cap, self.map = name, frame_cap, map
        self.parameters = _plain(parameters or {})
        if self._module is None:
            self.config = source.load("configs.substrates").get_config(name)
        else:
            self.config = custom.read_config(self._module)
        self.roles = changes.cast(self.config.default_player_roles, roles, num_players)
        for role in self.roles:
            if role not in self.config.valid_roles:
                raise UserError(
                    f"{name} has no role {role}. {suggest(role, self.config.valid_roles)}"
                )
        self.extra_names = [key for key in self.config.individual_observation_names if key != "RGB"]
        self._fixed_settings: dict[str, str] | None = None
        self._depends_on_seed = False
        if self._module is not None:
            custom.add_specs(self.config, self.start_engine(seed=0), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Substrate, (self.name, self.roles, self.frame_cap, self.map, self.parameters)

    def with_frame_cap(self, frame_cap: int | None) -> Substrate:
        return Substrate(self.name, self.roles, frame_cap, self.map, self.parameters)

    @property
    def is_official(self) -> bool:
        """Whether the config and the Lua code are those of the Melting Pot release that we know."""
        return self._module is None and source.version() == source.VERSION

    def own_files(self) -> list[Path]:
        """Returns the config module and the Lua files of a user's substrate. Others have none."""
        if self._module is None:
            return []
        _, level = custom.level_folder(self._module, self.settings(seed=0))
        return [Path(str(self._module.__file__)), *sorted(level.rglob("*.lua"))]

    def extra_places(self) -> dict[str, np.ndarray]:
        """Returns where each observation other than `RGB` lies in the flat vector of extras."""
        places, start = {}, 0
        for name in self.extra_names:
            shape = self.config.timestep_spec.observation[name].shape
            places[name] = start + np.arange(math.prod(shape)).reshape(shape)
            start += places[name].size
        return places

    @property
    def num_extras(self) -> int:
        return sum(places.size for places in self.extra_places().values())

    def unplayable(self, cause: Exception) -> UserError:
        """Turns a failure in Melting Pot's Python or Lua into an error that users can read."""
        # Lua's errors come with a stack trace, colours and a source position.
        reason = re.split(r"stack trace-?back|Valid arguments:", str(cause))[0]
        reason = re.split(r"\.lua:\d+:|\x1b\[0;0m", reason)[-1].strip()
        changed = " and this map" * bool(self.map) + " and these parameters" * bool(self.parameters)
        return UserError(
            f"{self.name} cannot be played with these {len(self.roles)} roles (its default has "
            f"{len(self.config.default_player_roles)}){changed}. "
            f"Melting Pot said: {reason or repr(cause)}"
        )

    def nested_settings(self, seed: int) -> dict[str, Any]:
        """Returns the level's settings as plain dictionaries and lists.

        Of the official substrates only `coins` uses the seed, because it draws its map in Python.
        """
        try:
            with source.seeded_python_random(seed):
                built = self.config.lab2d_settings_builder(config=self.config, roles=self.roles)
                self._depends_on_seed = random.getstate() != random.Random(seed).getstate()
        except (AssertionError, LookupError, ValueError) as error:
            raise self._too_many_players(error) or self.unplayable(error) from error
        settings = _plain(built)
        if self.frame_cap is not None:
            settings["maxEpisodeLengthFrames"] = self.frame_cap
        if self.map is not None:
            changes.replace_map(settings["simulation"], self.map)
            layout = self.config.get("layout") if self._module is None else None
            if layout is not None and layout.ascii_map != settings["simulation"]["map"]:
                # Cooking's config reads the map too, to put an inventory on each counter.
                layout.ascii_map = settings["simulation"]["map"]
                return self.nested_settings(seed)
        changes.set_parameters(settings["simulation"], self.parameters)
        return settings

    def settings(self, seed: int) -> dict[str, str]:
        """Returns the level's settings in the flat form that dmlab2d takes."""
        if self._fixed_settings is None or self._depends_on_seed:
            builder = source.load("utils.substrates.builder")
            settings = builder.config_dict.ConfigDict(self.nested_settings(seed))
            try:
                builder.apply_prefab_overrides(settings)
                builder.maybe_build_and_add_avatar_objects(settings)
                self._fixed_settings = dict(builder.parse_python_settings_for_dmlab2d(settings))
            except (AssertionError, AttributeError, LookupError, ValueError) as error:
                raise self.unplayable(error) from error
        return self._fixed_settings

    def start_engine(self, seed: int) -> Any:
        """Returns a dmlab2d engine at the start of the episode with `env_seed=seed`."""
        import dmlab2d  # The native engine works without it.
        from dmlab2d import runfiles_helper

        settings = self.settings(seed)
        if self._module is None:
            level = f"{settings['levelDirectory']}/{settings['levelName']}"
            level += " with shortcuts" * self.is_official
        else:
            root, folder = custom.level_folder(self._module, settings)
            level = f"{os.path.relpath(folder, root)}\n{root}"
        settings = settings | {
            "levelName": f"{_LEVEL_SCRIPT}:{level}",
            "levelDirectory": str(source.package_folder().parent),
            "env_seed": str(seed),
        }
        try:
            engine = dmlab2d.Lab2d(runfiles_helper.find(), settings)
            engine.start(0, seed=start_seed(seed))
        except ValueError as error:
            raise self.unplayable(error) from error
        return engine

    def _too_many_players(self, cause: Exception) -> UserError | None:
        """Finds the game's limit, if it failed because it ran off the end of a list of colours."""

        def runs_out(count: int) -> bool:
            try:
                with source.seeded_python_random(0):
                    self.config.lab2d_settings_builder(config=self.config, roles=self.roles[:count])
            except (AssertionError, LookupError, ValueError) as error:
                return isinstance(error, IndexError)
            return False

        if not isinstance(cause, IndexError):
            return None
        most = bisect.bisect_left(range(1, len(self.roles)), True, key=runs_out)
        if most < len(self.config.default_player_roles):
            return None
        return UserError(
            f"{self.name} takes at most {most} players, not {len(self.roles)}, because its config "
            "has colours or sprites for no more."
        )


def _plain(value: Any) -> Any:
    """Returns a deep copy that is made of dictionaries and lists."""
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
