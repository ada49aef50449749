"""The smallest runner: `onpolicy-train runner=coin bias=0.7` tosses a coin."""

import random
from collections.abc import Mapping
from typing import Any

from pydantic.dataclasses import dataclass

from onpolicy.config import STRICT, Fraction, RunConfig
from onpolicy.runner.run_folder import RunFolder


@dataclass(frozen=True, config=STRICT, kw_only=True)
class CoinConfig(RunConfig):
    bias: Fraction
    total_steps: int


class CoinRunner:
    schema = CoinConfig
    objective = "heads"

    def run(self, config: CoinConfig, folder: RunFolder) -> Mapping[str, Any]:
        folder.start()
        coin, heads = random.Random(config.seed), 0
        for step in range(1, config.total_steps + 1):
            heads += coin.random() < config.bias
            folder.log({"env_steps": step, "heads": heads})
        return {"env_steps": config.total_steps, "heads": heads}

    def describe(self, summary: Mapping[str, Any]) -> str:
        return f"{summary['heads']} heads in {summary['env_steps']} tosses"
