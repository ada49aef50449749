"""`onpolicy-train`."""

import functools
import math
import os

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from onpolicy.runner.protocol import folder_of, launch_in
from onpolicy.runner.registry import find_runner
from onpolicy.scripts import sweeps
from onpolicy.scripts.common import (
    CONFIG_FOLDER,
    check_chosen_files,
    plain_errors,
    run_with_hydra,
    to_config,
)


def _has_ranks() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ


@hydra.main(config_path=CONFIG_FOLDER, config_name="config", version_base="1.3")
def job(composed: DictConfig) -> float:
    """Returns the runner's objective, for Hydra's sweepers to optimise."""
    # Ranks cannot go on to the next job without the one that failed.
    if HydraConfig.get().mode == RunMode.MULTIRUN and not _has_ranks():
        return sweeps.guarded(functools.partial(_run, composed))
    return _run(composed, lambda **facts: None)


def _run(composed: DictConfig, note: sweeps.Note) -> float:
    check_chosen_files(HydraConfig.get().runtime)
    config = to_config(composed, HydraConfig.get().overrides.task)
    runner = find_runner(config.runner)
    if _has_ranks():
        from onpolicy.runner.data_parallel import launch_ranks

        score = launch_ranks(runner, config)[runner.objective]
    else:
        folder = folder_of(runner, config)
        note(folder=str(folder.path), objective=runner.objective)
        score = launch_in(folder, runner).summary[runner.objective]
    note(score=score)
    return math.nan if score is None else float(score)


def main() -> None:
    with plain_errors(), sweeps.closing_table():
        run_with_hydra(job)


if __name__ == "__main__":
    main()
