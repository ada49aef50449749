"""Compares social rewards: side by side, and over the simplex of their weights."""

import collections
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onpolicy.analysis.curves import WINDOW, curve, shared_steps
from onpolicy.analysis.drawing import label_steps, new_figure, pictures, save, write_markdown
from onpolicy.analysis.runs import StoredRun, with_episodes
from onpolicy.analysis.simplex import draw_simplex, weights_text
from onpolicy.analysis.statistics import plus_minus, standard_error
from onpolicy.errors import UserError

SELF_PLAY = "self_play.json"

_COLUMNS = {
    "focal_per_capita_return": "return per capita",
    "social/equality": "equality",
    "social/sustainability": "sustainability",
    "social/peace": "peace",
    "social/worst_off": "worst-off return",
}


def rank_weights(runs: Sequence[StoredRun], stem: Path) -> str:
    """Draws population fitness over the simplex, and returns the ranking. Seeds are averaged."""
    runs = with_episodes(runs)
    first, fitness = runs[0].settings, collections.defaultdict(list)
    for run in runs:
        settings = run.settings
        weights = settings.get("reward.weights", [])
        if np.shape(weights) != (3,):
            raise UserError(f"The reward of {run.path} does not have three weights.")
        for key in sorted((first.keys() | settings.keys()) - {"seed", "reward.weights"}):
            if first.get(key) != settings.get(key):
                raise UserError(f"{runs[0].path} and {run.path} differ in {key} too.")
        if run.has("summary.json"):  # A run in progress would rank too low.
            tabular = settings.get("runner") == "tabular"  # whose rows are trials, all alike
            last = run.episodes if tabular else run.episodes[-WINDOW:]
            fitness[tuple(weights)].append(np.mean([sum(episode["returns"]) for episode in last]))
    if not fitness:
        raise UserError("None of these runs has finished.")
    ranked = sorted(fitness.items(), key=lambda item: -np.mean(item[1]))
    means = np.array([np.mean(scores) for _, scores in ranked])
    points = np.array([weights for weights, _ in ranked])
    names = first.get("reward.signals", ["fitness", "external", "internal"])
    draw_simplex(points, means, 0, runs[0].game, names, *pictures(stem))
    lines = [
        f"{weights_text(weights)}  {plus_minus(mean, standard_error(scores))} ({len(scores)})"
        for (weights, scores), mean in zip(ranked, means, strict=True)
    ]
    return "\n".join(["Population fitness ± its standard error over seeds (their number)", *lines])


def _by_seed(seeds: Sequence[StoredRun], measure: str) -> list[float]:
    results = (run.read(SELF_PLAY)["measures"] for run in seeds if run.has(SELF_PLAY))
    return [result[measure]["mean"] for result in results if measure in result]


def draw_rewards(runs: Sequence[StoredRun], stem: Path) -> str:
    """Learning curves with their range over seeds, then a dot for each seed's `SELF_PLAY`.

    The table has means over seeds, with their standard errors.
    """
    rewards: dict[str, list[StoredRun]] = {}
    for run in with_episodes(runs):
        seeds = rewards.setdefault(run.settings.get("reward.name", "selfish"), [])
        if seeds and seeds[0].settings | {"seed": 0} != run.settings | {"seed": 0}:
            raise UserError(f"{seeds[0].path} and {run.path} differ in more than reward and seed.")
        seeds.append(run)
    figure, table = new_figure(13, 3.8), []
    curves, *others = figure.subplots(1, 5, width_ratios=[3, 1, 1, 1, 1])
    for row, (name, seeds) in enumerate(rewards.items()):
        steps = shared_steps(seeds)
        lines = np.array([curve(run.episodes, steps, np.mean) for run in seeds])
        curves.plot(steps, lines.mean(0), color=f"C{row}")
        curves.fill_between(steps, lines.min(0), lines.max(0), color=f"C{row}", alpha=0.15, lw=0)
        columns = [_by_seed(seeds, measure) for measure in _COLUMNS]
        for axes, values, title in zip(others, columns, _COLUMNS.values(), strict=False):
            axes.plot(values, [row] * len(values), "o", color=f"C{row}", alpha=0.7)
            axes.set(xlabel=title, ylim=(len(rewards) - 0.5, -0.5), yticks=[])
        cells = [
            plus_minus(float(np.mean(values)), standard_error(values), places) if values else ""
            for values, places in zip(columns, (1, 2, 0, 2, 1), strict=True)
        ]
        table.append([f"`{name}`", *cells])
    others[0].set_yticks(range(len(rewards)), list(rewards))
    curves.set_ylabel("return per capita, in training")
    label_steps(curves)
    save(figure, *pictures(stem))
    return write_markdown(["`reward`", *map(str.capitalize, _COLUMNS.values())], table, 1, stem)
