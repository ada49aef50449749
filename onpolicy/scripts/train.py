"""`onpolicy-train`."""

import math
import sys

import hydra
from omegaconf import DictConfig

from onpolicy.runner.protocol import launch
from onpolicy.runner.registry import find_runner
from onpolicy.scripts.common import (
    CONFIG_FOLDER,
    for_hydra,
    plain_errors,
    refuse_shadowed_files,
    to_config,
)


@hydra.main(config_path=CONFIG_FOLDER, config_name="config", version_base="1.3")
def job(composed: DictConfig) -> float:
    """Returns the runner's objective, for Hydra's sweepers to optimise."""
    refuse_shadowed_files()
    config = to_config(composed)
    runner = find_runner(config.runner)
    score = launch(runner, config)[runner.objective]
    return math.nan if score is None else float(score)


def main() -> None:
    sys.argv[1:] = for_hydra(sys.argv[1:])
    with plain_errors():
        job()


if __name__ == "__main__":
    main()
