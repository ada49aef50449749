"""Copies metrics to TensorBoard or wandb, with env steps as the x axis."""

import dataclasses
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from onpolicy.config import Config, WandbConfig
from onpolicy.errors import UserError


class Logger(Protocol):
    def log(self, row: Mapping[str, float]) -> None:
        """Takes a row of `metrics.jsonl`."""

    def close(self, finished: bool) -> None: ...


def open_logger(config: Config, folder: Path, run_id: str, env_steps: int) -> Logger:
    """A logger that continues the run `run_id` from `env_steps`."""
    if isinstance(config.logger, WandbConfig):
        return WandbLogger(config, config.logger, folder, run_id)
    return TensorBoardLogger(folder / "tensorboard", env_steps)


class TensorBoardLogger:
    def __init__(self, folder: Path, env_steps: int) -> None:
        # TensorBoard imports TensorFlow, if it is installed, unless this module exists.
        sys.modules.setdefault("tensorboard.compat.notf", types.ModuleType("notf"))
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder), purge_step=env_steps + 1)

    def log(self, row: Mapping[str, float]) -> None:
        for name, value in row.items():
            if name != "env_steps":
                self._writer.add_scalar(name, value, row["env_steps"])
        self._writer.flush()

    def close(self, finished: bool) -> None:
        self._writer.close()


class WandbLogger:
    def __init__(self, config: Config, settings: WandbConfig, folder: Path, run_id: str) -> None:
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

    def close(self, finished: bool) -> None:
        self._run.finish(exit_code=0 if finished else 1)
