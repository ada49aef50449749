"""Compares social rewards: side by side, and over the simplex of their weights."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.curves import WINDOW, trailing_mean
from onpolicy.analysis.runs import StoredRun
from onpolicy.analysis.simplex import draw_simplex, weights_text
from onpolicy.analysis.statistics import plus_minus, standard_error
from onpolicy.config import identity
from onpolicy.errors import UserError

Results = Sequence[Mapping[str, Any]]  # of evaluations, one for each seed

_COLUMNS = {
    "focal_per_capita_return": "return per capita",
    "social/equality": "equality",
    "social/sustainability": "sustainability",
    "social/peace": "peace",
    "social/worst_off": "worst-off return",
}


def rank_weights(runs: Sequence[StoredRun], path: Path) -> str:
    """Draws population fitness over the simplex, and returns the ranking. Seeds are averaged."""
    first, fitness = identity(runs[0].config), collections.defaultdict(list)
    for run in runs:
        settings = identity(run.config)
        weights = settings.get("reward.weights", [])
        if np.shape(weights) != (3,):
            raise UserError(f"The reward of {run.path} does not have three weights.")
        for key in sorted((first.keys() | settings.keys()) - {"seed", "reward.weights"}):
            if first.get(key) != settings.get(key):
                raise UserError(f"{runs[0].path} and {run.path} differ in {key} too.")
        if (run.path / "summary.json").exists():  # A run in progress would rank too low.
            tabular = settings.get("runner") == "tabular"  # whose rows are trials, all alike
            last = run.episodes if tabular else run.episodes[-WINDOW:]
            fitness[tuple(weights)].append(np.mean([sum(episode["returns"]) for episode in last]))
    if not fitness:
        raise UserError("None of these runs has finished.")
    ranked = sorted(fitness.items(), key=lambda item: -np.mean(item[1]))
    means = np.array([np.mean(scores) for _, scores in ranked])
    title = first.get("env.substrate") or first["env.scenario"]
    names = first.get("reward.signals", ["fitness", "external", "internal"])
    draw_simplex(np.array([weights for weights, _ in ranked]), means, 0, title, names, path)
    lines = [
        f"{weights_text(weights)}  {plus_minus(mean, standard_error(scores))} ({len(scores)})"
        for (weights, scores), mean in zip(ranked, means, strict=True)
    ]
    return "\n".join(["Population fitness ± its standard error over seeds (their number)", *lines])


def _by_seed(results: Results, measure: str) -> list[float]:
    return [
        result["measures"][measure]["mean"] for result in results if measure in result["measures"]
    ]


def rewards_table(results: Mapping[str, Results]) -> str:
    """Markdown: means over seeds, with their standard errors."""
    lines = [
        ["`reward`", *map(str.capitalize, _COLUMNS.values())],
        ["---", *["--:"] * len(_COLUMNS)],
    ]
    for name, seeds in results.items():
        columns = zip((_by_seed(seeds, key) for key in _COLUMNS), (1, 2, 0, 2, 1), strict=True)
        cells = [
            plus_minus(float(np.mean(x)), standard_error(x), places) if x else ""
            for x, places in columns
        ]
        lines.append([f"`{name}`", *cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw_rewards(
    runs: Mapping[str, Sequence[StoredRun]], results: Mapping[str, Results], *paths: Path
) -> None:
    """Learning curves with their range over seeds, then a dot for each seed's evaluation."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(13, 3.8), dpi=130, layout="constrained")
    curves, *others = figure.subplots(1, 5, width_ratios=[3, 1, 1, 1, 1])
    for row, (name, seeds) in enumerate(runs.items()):
        steps = np.linspace(0, min(run.episodes[-1]["env_steps"] for run in seeds), 200)
        steps = steps[steps >= max(run.episodes[0]["env_steps"] for run in seeds)]
        lines = np.array([_curve(run, steps) for run in seeds])
        curves.plot(steps, lines.mean(0), color=f"C{row}")
        curves.fill_between(steps, lines.min(0), lines.max(0), color=f"C{row}", alpha=0.15, lw=0)
        for axes, (measure, title) in zip(others, _COLUMNS.items(), strict=False):
            values = _by_seed(results[name], measure)
            axes.plot(values, [row] * len(values), "o", color=f"C{row}", alpha=0.7)
            axes.set(xlabel=title, ylim=(len(runs) - 0.5, -0.5), yticks=[])
    others[0].set_yticks(range(len(runs)), list(runs))
    curves.set(xlabel="env steps", ylabel="return per capita, in training")
    curves.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for path in paths:
        figure.savefig(path)


def _curve(run: StoredRun, steps: np.ndarray) -> np.ndarray:
    returns = np.array([np.mean(episode["returns"]) for episode in run.episodes])
    return np.interp(steps, [e["env_steps"] for e in run.episodes], trailing_mean(returns))
