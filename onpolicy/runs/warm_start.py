"""Makes the networks of a warm start compute what the stored weights were trained for."""

import dataclasses
import sys
from collections.abc import Collection
from pathlib import Path

from onpolicy.config import Config
from onpolicy.errors import UserError
from onpolicy.runs.checkpoint import checkpoint_file, load_checkpoint

# These change what the same weights compute, and their defaults have changed between versions.
SWITCHES = {
    "encoder": ("tile_norm", "centre", "extras_last"),
    "arch": ("bind_positions", "read_norm", "balance"),
    "algo": ("agent_specific", "census", "scale_by_agent", "noise_floor"),
}


def with_stored_switches(config: Config, typed: Collection[str]) -> Config:
    """Takes each switch from the run in `warm_start`, and refuses one that the user set otherwise.

    A switch counts as set if it is among the `typed` keys, or if it does not have its default.
    """
    path = checkpoint_file(Path(config.warm_start or "").expanduser())
    stored = load_checkpoint(path)["config"] if config.warm_start and path.exists() else None
    if not stored or stored["arch"]["core"] != config.arch.core:
        return config  # Loading the weights will say what is wrong.
    adopted = []
    for group, names in SWITCHES.items():
        ours = getattr(config, group)
        theirs = {name: stored[group][name] for name in names if name in stored[group]}
        changes = {name: value for name, value in theirs.items() if value != getattr(ours, name)}
        for name, value in changes.items():
            key, own = f"{group}.{name}", getattr(ours, name)
            if key in typed or own != ours.__pydantic_fields__[name].default:
                raise UserError(
                    f"warm_start: the weights in {path} were trained with {key}={value}, and would "
                    f"compute something else with {key}={own}. Leave that key out."
                )
            adopted.append(f"{key}={value}")
        config = dataclasses.replace(config, **{group: dataclasses.replace(ours, **changes)})
    if adopted:
        print(f"As the weights in {path} need: {' '.join(adopted)}", file=sys.stderr)
    return config
