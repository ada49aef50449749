"""A substrate's settings, read from Melting Pot and put in the form that dmlab2d takes."""

import math
import random
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onpolicy.envs.meltingpot import changes, source
from onpolicy.errors import UserError, suggest

_SEEDER = threading.local()


def substrate_names() -> list[str]:
    return sorted(source.load("configs.substrates").SUBSTRATES)


def start_seed(env_seed: int) -> int:
    """The seed with which Melting Pot's builder starts the engine."""
    if not hasattr(_SEEDER, "state"):
        _SEEDER.state = np.random.RandomState()  # Making one takes longer than a native reset.
    _SEEDER.state.seed(env_seed)
    return int(_SEEDER.state.randint(0, 2**31))


class Substrate:
    """One of Melting Pot's games, with a role for each player, and any changes to it."""

    def __init__(
        self,
        name: str,
        roles: Sequence[str] | None = None,
        frame_cap: int | None = None,
        map: str | None = None,
        parameters: Mapping[str, Mapping[str, Any]] | None = None,
        num_players: int | None = None,
    ) -> None:
        if name not in substrate_names():
            raise UserError(f"Unknown substrate {name}. {suggest(name, substrate_names())}")
        self.name, self.frame_cap, self.map = name, frame_cap, map
        self.parameters = _plain(parameters or {})
        self.config = source.load("configs.substrates").get_config(name)
        self.roles = changes.cast(self.config.default_player_roles, roles, num_players)
        for role in self.roles:
            if role not in self.config.valid_roles:
                raise UserError(
                    f"{name} has no role {role}. {suggest(role, self.config.valid_roles)}"
                )
        self.extra_names = [key for key in self.config.individual_observation_names if key != "RGB"]
        self._fixed_settings: dict[str, str] | None = None
        self._depends_on_seed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Substrate, (self.name, self.roles, self.frame_cap, self.map, self.parameters)

    def extra_places(self) -> dict[str, np.ndarray]:
        """For each of the other observations, its indices among the extras, in its own shape."""
        places, start = {}, 0
        for name in self.extra_names:
            shape = self.config.timestep_spec.observation[name].shape
            places[name] = start + np.arange(math.prod(shape)).reshape(shape)
            start += places[name].size
        return places

    def unplayable(self, cause: Exception) -> UserError:
        """Melting Pot checks roles, maps and parameters only by failing, in Python or in Lua."""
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
        """Plain dictionaries and lists. Only `coins` uses the seed: it draws its map in Python."""
        try:
            with source.seeded_python_random(seed):
                built = self.config.lab2d_settings_builder(config=self.config, roles=self.roles)
                self._depends_on_seed = random.getstate() != random.Random(seed).getstate()
        except (AssertionError, LookupError, ValueError) as error:
            raise self.unplayable(error) from error
        settings = _plain(built)
        if self.frame_cap is not None:
            settings["maxEpisodeLengthFrames"] = self.frame_cap
        if self.map is not None:
            changes.replace_map(settings["simulation"], self.map)
        changes.set_parameters(settings["simulation"], self.parameters)
        return settings

    def settings(self, seed: int) -> dict[str, str]:
        """Flat dmlab2d settings."""
        if self._fixed_settings is None or self._depends_on_seed:
            builder = source.load("utils.substrates.builder")
            settings = builder.config_dict.ConfigDict(self.nested_settings(seed))
            try:
                builder.apply_prefab_overrides(settings)
                builder.maybe_build_and_add_avatar_objects(settings)
                self._fixed_settings = dict(builder.parse_python_settings_for_dmlab2d(settings))
            except (AssertionError, LookupError, ValueError) as error:
                raise self.unplayable(error) from error
        return self._fixed_settings


def _plain(value: Any) -> Any:
    """A deep copy, in dictionaries and lists."""
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
