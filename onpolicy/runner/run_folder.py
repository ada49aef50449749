"""The files of one run, and the checks that keep it from overwriting another."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import yaml

from onpolicy.config import Config, identity
from onpolicy.errors import UserError
from onpolicy.runner.checkpoint import (
    CHECKPOINT,
    load_checkpoint,
    save_checkpoint,
    write_atomically,
)

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
EPISODES = "episodes.jsonl"
SUMMARY = "summary.json"
CURVE = "learning_curve.png"
_LOGS = (METRICS, EPISODES)


class RunFolder:
    def __init__(self, config: Config) -> None:
        default = f"runs/{config.label}/seed{config.seed}"
        self.path = Path(config.run_dir or default).expanduser()
        self.config = dataclasses.replace(config, run_dir=str(self.path))

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Creates the folder and keeps other processes out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"Another process is training in {self.path}.") from None
        with held:
            yield

    def inspect(self) -> dict[str, Any] | None:
        """Checks that the folder is new or this run's own, and returns its checkpoint if any."""
        results = [name for name in (CHECKPOINT, *_LOGS, SUMMARY, CURVE) if self.has(name)]
        if self.has(CONFIG):
            self._require_same(self._read(CONFIG, yaml.safe_load), self.path)
        elif results:
            raise UserError(f"{self.path} holds {results[0]} but no {CONFIG}. Use another run_dir.")
        if not self.has(CHECKPOINT):
            if results and not self.has(SUMMARY):
                raise UserError(
                    f"{self.path} holds results but no {CHECKPOINT} to continue from. "
                    "Restore it, or use another run_dir."
                )
            return None
        checkpoint = load_checkpoint(self.path / CHECKPOINT)
        self._require_same(checkpoint["config"], self.path / CHECKPOINT)
        for name, size in checkpoint["log_sizes"].items():
            if self._size(name) < size and not self.has(SUMMARY):
                raise UserError(f"{self.path / name} has lost rows since the last checkpoint.")
        return checkpoint

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def write_config(self) -> None:
        text = yaml.safe_dump(dataclasses.asdict(self.config), sort_keys=False)
        write_atomically(self.path / CONFIG, text.encode())

    def save(self, learner: dict[str, Any], run_id: str) -> None:
        """Writes a checkpoint, which also notes how much of each log belongs to it."""
        for name in filter(self.has, _LOGS):
            with (self.path / name).open("ab") as log:
                os.fsync(log.fileno())
        contents = {
            "config": dataclasses.asdict(self.config),
            "run_id": run_id,
            "log_sizes": {name: self._size(name) for name in _LOGS},
            "learner": learner,
        }
        save_checkpoint(self.path / CHECKPOINT, contents)

    def rewind_logs(self, checkpoint: dict[str, Any]) -> None:
        """Drops the rows written after the checkpoint. They are about to be written again."""
        for name in filter(self.has, _LOGS):
            os.truncate(self.path / name, checkpoint["log_sizes"][name])

    def append(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a") as log:
            log.writelines(json.dumps(row) + "\n" for row in rows)

    def rows(self, name: str) -> list[Any]:
        if not self.has(name):
            return []
        return list(self._read(name, lambda text: [json.loads(row) for row in text.splitlines()]))

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_atomically(self.path / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")

    def summary(self) -> dict[str, Any]:
        return dict(self._read(SUMMARY, json.loads))

    def _size(self, name: str) -> int:
        return (self.path / name).stat().st_size if self.has(name) else 0

    def _read(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        try:
            return parse((self.path / name).read_bytes())
        except (ValueError, yaml.YAMLError) as error:
            raise UserError(f"{self.path / name} is damaged: {error}") from error

    def _require_same(self, stored: object, where: Path) -> None:
        theirs = identity(stored if isinstance(stored, Mapping) else {})
        ours = identity(dataclasses.asdict(self.config))
        differences = [
            f"{key} is {theirs.get(key, 'absent')} there and {ours.get(key, 'absent')} here"
            for key in ours | theirs
            if ours.get(key) != theirs.get(key)
        ]
        if differences:
            raise UserError(
                f"{where} holds another configuration: {'; '.join(differences[:3])}. "
                "Use another run_dir, with warm_start= if you want its weights."
            )
