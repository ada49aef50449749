"""`onpolicy-paper`."""

import argparse
import contextlib
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib

from onpolicy.machine import usable_cores
from onpolicy.runner.protocol import launch
from onpolicy.runner.registry import find_runner
from onpolicy.runner.run_folder import METRICS, RunFolder
from onpolicy.scripts.common import compose, compose_eval, plain_errors

_AGENTS = {"optimal": [], "extrinsic": ["reward.weights=[1,0,0]"]}
_REWARDS = ["selfish", "spare_scarce", "collective", "l_signals", "inequity", "svo"]
_SEEDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Makes a table or figure, and first any of its runs that is not under runs/."
    )
    parser.add_argument("product", choices=PRODUCTS)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="for all of the runs")
    parser.add_argument("--output", type=Path, default=Path("figures"), metavar="FOLDER")
    arguments = parser.parse_intermixed_args()
    with plain_errors():
        arguments.output.mkdir(parents=True, exist_ok=True)
        stem = arguments.output / arguments.product
        PRODUCTS[arguments.product](arguments.overrides, stem)
        print("Wrote", *sorted(stem.parent.glob(f"{stem.name}.*")))


def _run(*overrides: str) -> RunFolder:
    config = compose(overrides)
    with contextlib.redirect_stdout(sys.stderr):
        launch(find_runner(config.runner), config)
    return RunFolder(config)


def _foraging(scenario: str, *overrides: str) -> RunFolder:
    # The last experiment named would not replace the first.
    chosen = any(override.startswith("experiment=") for override in overrides)
    return _run(*["experiment=imrl"] * (not chosen), f"env.scenario={scenario}", *overrides)


def _table1(overrides: Sequence[str], stem: Path) -> None:
    from onpolicy.plugins.tabular.figures import PAPER, table_row, write_table

    rows: list[dict[str, Any]] = []
    for scenario in PAPER:
        best = _foraging(scenario, *overrides, "task=plan").summary()["population_fitness_mean"]
        for agents, weights in _AGENTS.items():
            summary = _foraging(scenario, *overrides, *weights).summary()
            rows.append(table_row(scenario, agents, summary, best))
    print(write_table(rows, stem))


def _figure2(overrides: Sequence[str], stem: Path) -> None:
    from onpolicy.plugins.tabular.figures import PAPER, draw_fitness

    panels = {
        scenario.replace("_", " ").capitalize(): {
            f"{agents} vs {agents}": _foraging(scenario, *overrides, *weights).rows(METRICS)
            for agents, weights in _AGENTS.items()
        }
        for scenario in PAPER
    }
    draw_fitness(panels, stem.with_suffix(".png"), stem.with_suffix(".pdf"))


def _figure_social(overrides: Sequence[str], stem: Path) -> None:
    from onpolicy.analysis.rewards import draw_rewards, rewards_table
    from onpolicy.analysis.runs import read_runs

    jobs = [(reward, seed) for seed in range(_SEEDS) for reward in _REWARDS]
    work = joblib.delayed(_train_and_score)
    done = joblib.Parallel(usable_cores())(
        work("experiment=commons_social", *overrides, f"reward={reward}", f"seed={seed}")
        for reward, seed in jobs
    )
    by_reward = {reward: done[index :: len(_REWARDS)] for index, reward in enumerate(_REWARDS)}
    runs = {name: read_runs(path for path, _ in seeds) for name, seeds in by_reward.items()}
    results = {name: [result for _, result in seeds] for name, seeds in by_reward.items()}
    draw_rewards(runs, results, stem.with_suffix(".png"), stem.with_suffix(".pdf"))
    stem.with_suffix(".md").write_text(table := rewards_table(results), encoding="utf-8")
    print(table)


def _train_and_score(*overrides: str) -> tuple[Path, dict[str, Any]]:
    """Self-play on fresh episodes. The score is kept with the run."""
    from onpolicy.evaluation.evaluate import evaluate

    folder = _run(*overrides).path
    score = folder / "self_play.json"
    if not score.exists():
        config = compose_eval(["run_dir=.", "workers=0", "episodes=200"])
        with contextlib.redirect_stdout(sys.stderr):
            evaluate(replace(config, run_dir=str(folder), output=str(score)))
    return folder, json.loads(score.read_text())


PRODUCTS = {"table1": _table1, "figure2": _figure2, "figure-social": _figure_social}


if __name__ == "__main__":
    main()
