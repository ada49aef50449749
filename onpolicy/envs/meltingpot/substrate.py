"""A substrate's settings, read from Melting Pot and put in the form that dmlab2d takes."""

import copy
import random
import re
from collections.abc import Sequence
from typing import Any

from onpolicy.envs.meltingpot import source
from onpolicy.errors import UserError, suggest


def substrate_names() -> list[str]:
    return sorted(source.load("configs.substrates").SUBSTRATES)


class Substrate:
    """One of Melting Pot's games, with a role for each player, and perhaps another frame cap."""

    def __init__(
        self, name: str, roles: Sequence[str] | None = None, frame_cap: int | None = None
    ) -> None:
        if name not in substrate_names():
            raise UserError(f"Unknown substrate {name}. {suggest(name, substrate_names())}")
        self.name = name
        self.frame_cap = frame_cap
        self.config = source.load("configs.substrates").get_config(name)
        self.roles = tuple(self.config.default_player_roles if roles is None else roles)
        if not self.roles:
            raise UserError("The list of roles is empty. Give one role for each player.")
        for role in self.roles:
            if role not in self.config.valid_roles:
                raise UserError(
                    f"{name} has no role {role}. {suggest(role, self.config.valid_roles)}"
                )
        self._fixed_settings: dict[str, str] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Substrate, (self.name, self.roles, self.frame_cap)

    def unplayable(self, cause: Exception) -> UserError:
        """Melting Pot checks a list of roles only by failing, in Python or in Lua."""
        # Lua's errors come with a stack trace, colours and a source position.
        reason = re.split(r"stack trace-?back", str(cause))[0]
        reason = re.split(r"\.lua:\d+:|\x1b\[0;0m", reason)[-1].strip()
        return UserError(
            f"{self.name} cannot be played with these {len(self.roles)} roles (its default has "
            f"{len(self.config.default_player_roles)}). Melting Pot said: {reason or repr(cause)}"
        )

    def settings(self, seed: int) -> dict[str, str]:
        """Flat dmlab2d settings. Only `coins` depends on the seed: it draws its map in Python."""
        if self._fixed_settings is not None:
            return self._fixed_settings
        callers_state = random.getstate()
        random.seed(seed)
        seeded_state = random.getstate()
        try:
            settings = _flatten(
                self.config.lab2d_settings_builder(config=self.config, roles=self.roles)
            )
            if self.frame_cap is not None:
                settings["maxEpisodeLengthFrames"] = str(self.frame_cap)
            if random.getstate() == seeded_state:
                self._fixed_settings = settings
        except (AssertionError, LookupError, ValueError) as error:
            raise self.unplayable(error) from error
        finally:
            random.setstate(callers_state)
        return settings


def _flatten(settings: Any) -> dict[str, str]:
    builder = source.load("utils.substrates.builder")
    settings = builder.config_dict.ConfigDict(copy.deepcopy(settings)).unlock()
    builder.apply_prefab_overrides(settings)
    builder.maybe_build_and_add_avatar_objects(settings)
    return dict(builder.parse_python_settings_for_dmlab2d(settings))
