"""Finds stored runs, finished or not."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from onpolicy.errors import UserError


class StoredRun(NamedTuple):
    path: Path
    config: dict[str, Any]
    episodes: list[dict[str, Any]]


def read_runs(folders: Iterable[Path]) -> list[StoredRun]:
    """All runs in or under the folders in which an episode has ended."""
    folders = list(folders)
    logs = {log.resolve(): log for folder in folders for log in folder.rglob("episodes.jsonl")}
    runs = [run for run in map(_read, sorted(logs.values())) if run.episodes]
    if not runs:
        raise UserError(
            f"There is no run with an ended episode in {' or '.join(map(str, folders))}."
        )
    return runs


def _read(log: Path) -> StoredRun:
    try:
        # A run in progress may be half way through its last row.
        episodes = list(map(json.loads, log.read_bytes().split(b"\n")[:-1]))
        return StoredRun(
            log.parent, yaml.safe_load(log.with_name("config.yaml").read_bytes()), episodes
        )
    except (ValueError, yaml.YAMLError) as error:
        raise UserError(f"The run in {log.parent} is damaged: {error}") from error
