"""Environments. Nothing here imports torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onpolicy.errors import UserError, suggest

if TYPE_CHECKING:
    from onpolicy.envs.parallel import MeltingPotParallelEnv

_BACKENDS = ("auto", "dmlab2d")


def parallel_env(
    substrate: str,
    backend: str = "auto",
    *,
    roles: Sequence[str] | None = None,
    render_mode: str | None = None,
) -> "MeltingPotParallelEnv":
    """A Melting Pot substrate as a PettingZoo `ParallelEnv`."""
    from onpolicy.envs.parallel import MeltingPotParallelEnv  # Workers do without PettingZoo.

    if backend not in _BACKENDS:
        raise UserError(f"Unknown backend {backend}. {suggest(backend, _BACKENDS)}")
    return MeltingPotParallelEnv(substrate, roles, render_mode)
