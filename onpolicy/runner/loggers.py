"""Copies metrics to TensorBoard or wandb, with env steps as the x axis."""

import dataclasses
import sys
import time
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from onpolicy.config import RunConfig, WandbConfig
from onpolicy.errors import UserError


class Logger(Protocol):
    def log(self, row: Mapping[str, float]) -> None:
        """Takes a row of `metrics.jsonl`."""

    def log_video(self, gif: Path, env_steps: int) -> None:
        """Call it before that step's row."""

    def close(self, finished: bool) -> None: ...


def open_logger(config: RunConfig, folder: Path, run_id: str, env_steps: int) -> Logger:
    """A logger that continues the run `run_id` from `env_steps`."""
    if isinstance(config.logger, WandbConfig):
        return WandbLogger(config, config.logger, folder, run_id)
    return TensorBoardLogger(folder / "tensorboard", env_steps)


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

    def _add(self, step: int, **contents: object) -> None:
        self._writer.add_event(self._event(wall_time=time.time(), step=step, **contents))
        self._writer.flush()

    def close(self, finished: bool) -> None:
        self._writer.close()


class WandbLogger:
    def __init__(self, config: RunConfig, settings: WandbConfig, folder: Path, run_id: str) -> None:
        import wandb

        try:
            self._run = wandb.init(
                project=settings.project,
                entity=settings.entity,
                mode=settings.mode,
                group=settings.group or config.label,
                name=f"{config.label}/seed{config.seed}",
                id=run_id,
                resume="allow",
                reinit="create_new",
                config=dataclasses.asdict(config),
                dir=folder,
            )
        except wandb.Error as error:
            raise UserError(
                f"wandb could not start: {error} Or use logger.mode=offline."
            ) from error
        self._run.define_metric("*", step_metric="env_steps")

    def log(self, row: Mapping[str, float]) -> None:
        # With the step given, wandb drops the rows that a resumed run repeats.
        self._run.log(dict(row), step=int(row["env_steps"]), commit=True)

    def log_video(self, gif: Path, env_steps: int) -> None:
        import wandb

        self._run.log({"video": wandb.Video(str(gif), format="gif")}, step=env_steps, commit=False)

    def close(self, finished: bool) -> None:
        self._run.finish(exit_code=0 if finished else 1)
