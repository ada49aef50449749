"""Reads and writes checkpoints."""

import io
import os
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import nn

from onpolicy.errors import UserError

FORMAT_VERSION = 1  # of the whole run folder
CHECKPOINT = "checkpoint.pt"


def write_atomically(path: Path, contents: bytes) -> None:
    """Whenever the process or the machine dies, `path` holds the old contents or the new."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def save_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    # Through memory, so that a full disk is an OSError and not an internal error of torch's.
    serialised = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, **contents}, serialised)
    write_atomically(path, serialised.getvalue())


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        # Torch writes checksums but does not check them.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                raise zipfile.BadZipFile("a checksum does not match")
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Damage shows as almost any kind.
        reason = str(error).partition("\n")[0][:80]
        raise UserError(
            f"The checkpoint {path} is damaged ({reason}). Restore a copy, or use another run_dir."
        ) from error
    if not isinstance(checkpoint, dict) or not {"format_version", "learner"} <= checkpoint.keys():
        raise UserError(f"{path} is not a checkpoint of onpolicy's.")
    if checkpoint["format_version"] != FORMAT_VERSION:
        raise UserError(
            f"{path} has format {checkpoint['format_version']}, and this onpolicy reads "
            f"format {FORMAT_VERSION}. Upgrade onpolicy."
        )
    return checkpoint


def warm_start(agents: nn.Module, source: Path) -> None:
    """Loads the weights, with the value statistics that they rely on, and nothing else."""
    path = source / CHECKPOINT if source.is_dir() else source
    if not path.exists():
        raise UserError(f"warm_start: there is no checkpoint at {path}.")
    saved = load_checkpoint(path)["learner"]["weights"]
    theirs, ours = (
        {name: list(tensor.shape) for name, tensor in weights.items()}
        for weights in (saved, agents.state_dict())
    )
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            raise UserError(
                f"warm_start: the networks in {path} differ from this run's: {name} is "
                f"{theirs.get(name, 'absent')} there and {ours.get(name, 'absent')} here."
            )
    agents.load_state_dict(saved)
