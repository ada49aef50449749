"""Chooses between the native engine and dmlab2d."""

import functools
import sys
from collections.abc import Callable
from typing import cast

from onpolicy.config import EnvConfig, PettingZooConfig
from onpolicy.envs.meltingpot import source
from onpolicy.envs.meltingpot.changes import whole_number
from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.meltingpot.vector import Dmlab2dEnv
from onpolicy.envs.native.core.level import Level
from onpolicy.envs.native.core.settings import NotCovered
from onpolicy.envs.native.engine import read_level
from onpolicy.envs.native.game import NativeGame
from onpolicy.envs.native.vector import NativeEnv
from onpolicy.envs.protocol import EnvSpec, VectorEnv
from onpolicy.envs.random_ends import TruncatingRandomEnds, draw_times
from onpolicy.envs.smoothed import ShowingRewards
from onpolicy.envs.withheld import Withholding, withheld_extras
from onpolicy.errors import UserError, suggest
from onpolicy.machine import usable_cores

BACKENDS = ("auto", "native", "dmlab2d")


def native_level(substrate: Substrate, backend: str, quiet: bool = False) -> Level | None:
    """Returns the game as the native engine plays it, or None if dmlab2d is to play it."""
    if backend not in BACKENDS:
        raise UserError(f"Unknown backend {backend}. {suggest(backend, BACKENDS)}")
    if backend == "dmlab2d":
        source.require_dmlab2d("The backend dmlab2d was asked for")
        return None
    try:
        return read_level(substrate)
    except NotCovered as reason:
        refusal = f"The native engine cannot play {substrate.name}: {reason}."
        if backend == "native":
            raise UserError(f"{refusal} Use the backend auto or dmlab2d.") from None
        source.require_dmlab2d(f"{refusal} That leaves dmlab2d")
        if not quiet:
            message = f"{substrate.name} runs on dmlab2d, not the native engine: {reason}."
            print(message, file=sys.stderr)
        return None


def game_starter(substrate: Substrate, level: Level | None) -> Callable[[int], Game | NativeGame]:
    """Returns a function that starts one episode from its seed, natively if there is a level."""
    return NativeGame(level).begin if level else functools.partial(Game, substrate)


def game_spec(substrate: Substrate) -> EnvSpec:
    """Returns the sizes of the game's observations and actions, which both backends share."""
    level = native_level(substrate, "auto", quiet=True)
    return (NativeGame(level) if level else Game(substrate, seed=0)).spec()


def make_substrate(config: EnvConfig) -> Substrate:
    return Substrate(
        config.substrate,
        config.roles,
        config.frame_cap,
        config.map,
        config.parameters,
        config.num_players,
    )


def make_env(config: EnvConfig | PettingZooConfig, seed: int) -> VectorEnv:
    if isinstance(config, PettingZooConfig):
        from onpolicy.envs.adapters.pettingzoo import PettingZooEnv

        return PettingZooEnv(config, seed)
    substrate = make_substrate(config)
    level = native_level(substrate, config.backend)
    draws = draw_times(substrate) if config.random_ends == "truncate" else None
    env = make_vector(
        substrate, level, config.num_envs, seed, config.workers, config.worker_timeout, bool(draws)
    )
    if draws:
        env = cast(VectorEnv, TruncatingRandomEnds(env, *draws))
    if config.observations == "scenario" and (constants := withheld_extras(substrate)):
        env = cast(VectorEnv, Withholding(env, constants))
    if config.smoothed_rewards is not None:
        env = cast(VectorEnv, ShowingRewards(env, config.smoothed_rewards))
    return env


def make_vector(
    substrate: Substrate,
    level: Level | None,
    num_envs: int,
    seed: int,
    workers: int | str,
    worker_timeout: float = 120,
    all_finals: bool = False,
) -> VectorEnv:
    """With `all_finals`, `Step.final` has the last frames of the terminated envs as well."""
    workers = usable_cores() - 1 if workers == "auto" else whole_number("workers", workers, 0)
    if level:
        return NativeEnv(level, num_envs, seed, workers + 1, all_finals)
    return Dmlab2dEnv(substrate, num_envs, seed, workers, worker_timeout, all_finals)
