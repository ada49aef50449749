"""Makes the networks of a warm start compute what the stored weights were trained for."""

import dataclasses
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from onpolicy.config import Config
from onpolicy.errors import UserError
from onpolicy.runs.checkpoint import checkpoint_file, load_checkpoint

# These change what the same weights compute, and their defaults have changed between versions.
SWITCHES = {
    "encoder": ("tile_norm", "centre", "extras_last"),
    "arch": ("bind_positions", "read_norm", "balance", "message_scale"),
    "algo": ("agent_specific", "census", "scale_by_agent", "noise_floor"),
}


def with_stored_switches(config: Config, typed: Collection[str]) -> Config:
    """Takes each switch from the run in `warm_start`, and refuses one that the user set otherwise.

    A switch counts as set if it is among the `typed` keys, or if it does not have its default.
    """
    path = checkpoint_file(Path(config.warm_start or "").expanduser())
    stored = load_checkpoint(path)["config"] if config.warm_start and path.exists() else None
    if not stored:
        return config  # Loading the weights will say what is wrong.
    adopted = []

    def adopt[T: Any](ours: T, theirs: Mapping[str, Any], group: str, prefix: str = "") -> T:
        if group == "arch" and theirs["core"] != ours.core:
            return ours
        shared = [name for name in SWITCHES[group] if name in theirs]
        changes = {name: theirs[name] for name in shared if theirs[name] != getattr(ours, name)}
        for name, value in changes.items():
            key, own = f"{prefix}{group}.{name}", getattr(ours, name)
            if key in typed or own != ours.__pydantic_fields__[name].default:
                raise UserError(
                    f"warm_start: the weights in {path} were trained with {key}={value}, and would "
                    f"compute something else with {key}={own}. Leave that key out."
                )
            adopted.append(f"{key}={value}")
        return dataclasses.replace(ours, **changes)

    groups = {group: adopt(getattr(config, group), stored[group], group) for group in SWITCHES}
    population = dict(config.population)
    for name, kind in config.population.items():
        theirs = stored.get("population", {}).get(name, {}).get("arch") or stored["arch"]
        if kind.arch:
            arch = adopt(kind.arch, theirs, "arch", f"population.{name}.")
            population[name] = dataclasses.replace(kind, arch=arch)
    if adopted:
        print(f"As the weights in {path} need: {' '.join(adopted)}", file=sys.stderr)
    return dataclasses.replace(config, population=population, **groups)
