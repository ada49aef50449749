"""Environments. Nothing here imports torch."""

from __future__ import annotations  # so that notebooks can show these functions' signatures

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from onpolicy.errors import UserError

# The adapters are imported on use, so that dmlab2d's workers start without loading them.
if TYPE_CHECKING:
    from onpolicy.envs.adapters.parallel import MeltingPotParallelEnv
    from onpolicy.envs.adapters.vector import MeltingPotVectorEnv


def parallel_env(
    substrate: str,
    backend: str = "auto",
    *,
    roles: Sequence[str] | None = None,
    num_players: int | None = None,
    map: str | None = None,
    parameters: Mapping[str, Mapping[str, Any]] | None = None,
    frame_cap: int | None = None,
    max_cycles: int | None = None,
    render_mode: str | None = None,
) -> MeltingPotParallelEnv:
    """Returns a Melting Pot substrate as a PettingZoo `ParallelEnv`.

    `frame_cap` limits the steps of an episode. `max_cycles` is PettingZoo's name for it.
    """
    from onpolicy.envs.adapters.parallel import MeltingPotParallelEnv
    from onpolicy.envs.meltingpot.substrate import Substrate

    if frame_cap is None:
        frame_cap = max_cycles
    elif max_cycles not in (None, frame_cap):
        raise UserError("frame_cap and max_cycles are two names for one setting. Give only one.")
    game = Substrate(substrate, roles, frame_cap, map, parameters, num_players)
    return MeltingPotParallelEnv(game, backend, render_mode)


def vector_env(
    substrate: str,
    num_envs: int = 64,
    observations: Literal["pixels", "tiles"] = "pixels",
    backend: str = "auto",
    *,
    roles: Sequence[str] | None = None,
    num_players: int | None = None,
    map: str | None = None,
    parameters: Mapping[str, Mapping[str, Any]] | None = None,
    frame_cap: int | None = None,
    world: bool = True,
    copy: bool = True,
    workers: int | Literal["auto"] = "auto",
    render_mode: str | None = None,
) -> MeltingPotVectorEnv:
    """Returns many copies of a Melting Pot substrate as a Gymnasium `VectorEnv`.

    With `observations="tiles"`, frames hold indices into `env.atlas.pixels` instead of pixels.
    `world=False` leaves out `WORLD.RGB`. With `copy=False`, each step overwrites the last step's
    observations. `workers` is the number of further threads (native) or processes (dmlab2d).
    """
    from onpolicy.envs.adapters.vector import MeltingPotVectorEnv
    from onpolicy.envs.meltingpot.substrate import Substrate

    game = Substrate(substrate, roles, frame_cap, map, parameters, num_players)
    return MeltingPotVectorEnv(
        game, num_envs, observations, backend, world, copy, workers, render_mode
    )
