"""MAPPO with RIM and SCOFF attention on Melting Pot."""

from __future__ import annotations  # so that notebooks can show these functions' signatures

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

    from onpolicy.runner.protocol import FinishedRun


def train(*overrides: str, config_dir: str | os.PathLike[str] | None = None) -> FinishedRun:
    """Does what `onpolicy-train` does with these arguments, as in `train("arch=rim", "seed=1")`.

    The result has the run's `path`, `config` and `summary`, and can be used as a path itself.
    `config_dir` is a folder with your own experiments. Bad input raises `UserError`.
    """
    from onpolicy.runner.protocol import folder_of, launch_in
    from onpolicy.runner.registry import find_runner
    from onpolicy.scripts.common import compose

    config = compose(overrides, Path(config_dir).expanduser() if config_dir else None)
    runner = find_runner(config.runner)
    return launch_in(folder_of(runner, config), runner)


def read_episodes(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> pandas.DataFrame:
    """Returns a row for each training episode of all runs in these folders or archives.

    The first columns are `run`, `seed`, `finished`, and the settings in which the runs differ.
    """
    from onpolicy.analysis.frames import episodes_frame

    return episodes_frame([path, *more])


def read_metrics(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> pandas.DataFrame:
    """Returns a row for each update of those runs, with the same first columns."""
    from onpolicy.analysis.frames import metrics_frame

    return metrics_frame([path, *more])
