"""The keys that describe the game."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)
from pydantic.dataclasses import dataclass

from onpolicy.config.checks import STRICT


@dataclass(frozen=True, config=STRICT)
class EnvConfig:
    substrate: str
    roles: list[str] | None
    frame_cap: PositiveInt | None
    num_envs: PositiveInt
    backend: Literal["auto", "native", "dmlab2d"]
    workers: NonNegativeInt | Literal["auto"]
    worker_timeout: PositiveFloat = 120
    num_players: PositiveInt | None = None
    map: str | None = None
    parameters: dict[str, dict[str, Any]] = Field(default_factory=dict)
    observations: Literal["scenario", "substrate"] = "substrate"
    smoothed_rewards: Annotated[float, Field(ge=0, lt=1)] | None = None
    random_ends: Literal["truncate", "terminate"] = "terminate"

    @property
    def title(self) -> str:
        return self.substrate


@dataclass(frozen=True, config=STRICT)
class PettingZooConfig:
    factory: Annotated[str, Field(pattern=r"^[\w.:]+$")]
    arguments: dict[str, Any]
    num_envs: PositiveInt

    @property
    def title(self) -> str:
        return self.factory.replace(":", ".").removesuffix(".parallel_env")


def env_kind(env: Any) -> str:
    is_theirs = isinstance(env, PettingZooConfig) or (isinstance(env, Mapping) and "factory" in env)
    return "pettingzoo" if is_theirs else "meltingpot"
