"""Copies metrics to TensorBoard or wandb, with env steps as the x axis."""

import contextlib
import dataclasses
import functools
import os
import sys
import time
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from onpolicy.config import RunConfig, WandbConfig
from onpolicy.runs.identity import label


class Logger(Protocol):
    def log(self, row: Mapping[str, float]) -> None:
        """Takes a row of `metrics.jsonl`."""

    def log_video(self, gif: Path, env_steps: int) -> None:
        """Call it before that step's row."""

    def summarise(self, summary: Mapping[str, object]) -> None: ...

    def close(self, finished: bool) -> None: ...


def open_logger(config: RunConfig, folder: Path, run_id: str, env_steps: int) -> FailSafeLogger:
    """A logger that continues the run `run_id` from `env_steps`."""
    settings = config.logger
    if isinstance(settings, WandbConfig):
        return FailSafeLogger("wandb", lambda: WandbLogger(config, settings, folder, run_id))
    return FailSafeLogger(
        "TensorBoard", lambda: TensorBoardLogger(folder / "tensorboard", env_steps)
    )


class FailSafeLogger:
    """A logger whose failure is reported once, and stops nothing. `metrics.jsonl` has it all."""

    def __init__(self, name: str, make: Callable[[], Logger]) -> None:
        self._name, self._warned = name, False
        self._logger: Logger | None = None
        with self._reporting():
            self._logger = make()

    def __getattr__(self, method: str) -> Callable[..., None]:
        def call(*arguments: object, **keywords: object) -> None:
            if self._logger:
                with self._reporting():
                    getattr(self._logger, method)(*arguments, **keywords)

        return call

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._warned:
                print(f"{self._name} failed, and the run goes on: {error!r}", file=sys.stderr)
            self._warned = True


class TensorBoardLogger:
    def __init__(self, folder: Path, env_steps: int) -> None:
        # TensorBoard imports TensorFlow, if it is installed, unless this module exists.
        sys.modules.setdefault("tensorboard.compat.notf", types.ModuleType("notf"))
        from tensorboard.compat.proto import event_pb2
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        self._writer, self._event = EventFileWriter(str(folder)), event_pb2.Event
        # TensorBoard then forgets what it has from this step on.
        self._add(env_steps + 1, session_log={"status": "START"})

    def log(self, row: Mapping[str, float]) -> None:
        values = [{"tag": name, "simple_value": row[name]} for name in row if name != "env_steps"]
        self._add(int(row["env_steps"]), summary={"value": values})

    def log_video(self, gif: Path, env_steps: int) -> None:
        image = {"encoded_image_string": gif.read_bytes()}
        self._add(env_steps, summary={"value": [{"tag": "video", "image": image}]})

    def summarise(self, summary: Mapping[str, object]) -> None:
        """TensorBoard has no place for it."""

    def _add(self, step: int, **contents: object) -> None:
        self._writer.add_event(self._event(wall_time=time.time(), step=step, **contents))
        self._writer.flush()

    def close(self, finished: bool) -> None:
        self._writer.close()


class WandbLogger:
    def __init__(self, config: RunConfig, settings: WandbConfig, folder: Path, run_id: str) -> None:
        import wandb

        start = functools.partial(
            wandb.init,
            project=settings.project,
            entity=settings.entity,
            group=settings.group or label(config),
            name=f"{label(config)}/seed{config.seed}",
            id=os.environ.get("WANDB_RUN_ID", run_id) if "WANDB_SWEEP_ID" in os.environ else run_id,
            resume="allow",
            allow_val_change=True,  # A resumed run may have another total_steps.
            reinit="create_new",
            config=dataclasses.asdict(config),
            dir=folder.absolute(),  # wandb's service may have started in another directory.
        )
        try:
            self._run = start(mode=settings.mode)
        except wandb.Error as error:
            print(f"wandb logs offline, for `wandb sync`, because: {error}", file=sys.stderr)
            self._run = start(mode="offline")
        self._run.define_metric("*", step_metric="env_steps")

    def log(self, row: Mapping[str, float]) -> None:
        # With the step given, wandb drops the rows that a resumed run repeats.
        self._run.log(dict(row), step=int(row["env_steps"]), commit=True)

    def log_video(self, gif: Path, env_steps: int) -> None:
        import wandb

        self._run.log({"video": wandb.Video(str(gif), format="gif")}, step=env_steps, commit=False)

    def summarise(self, summary: Mapping[str, object]) -> None:
        self._run.summary.update({k: v for k, v in summary.items() if isinstance(v, int | float)})

    def close(self, finished: bool) -> None:
        self._run.finish(exit_code=0 if finished else 1)
