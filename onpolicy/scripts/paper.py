"""`onpolicy-paper`."""

import argparse
import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onpolicy.runner.protocol import launch
from onpolicy.runner.registry import find_runner
from onpolicy.runner.run_folder import METRICS, RunFolder
from onpolicy.scripts.common import compose, plain_errors

_AGENTS = {"optimal": [], "extrinsic": ["reward.weights=[1,0,0]"]}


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


PRODUCTS = {"table1": _table1, "figure2": _figure2}
