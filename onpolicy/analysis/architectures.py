"""Compares architectures across seeds: the attention paper's Figure 1, and cross-play."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.drawing import label_steps, legend_below, new_figure, pictures, save
from onpolicy.analysis.groups import Grouping, Groups, group_runs, is_control, styles, with_count
from onpolicy.analysis.matrix import show_matrix
from onpolicy.analysis.measures import BEST, RETURN, WORST, seed_curves, with_episodes
from onpolicy.analysis.scores import read_scores
from onpolicy.analysis.statistics import LEVEL, can_differ, differs
from onpolicy.errors import UserError
from onpolicy.runs.reading import StoredRun

CROSSPLAY = "crossplay.json"


def draw_figure1(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Draws a panel for each game. Returns where each group differs from the first, in words."""
    games = group_runs(with_episodes(runs), grouping)
    figure, looks, lines = new_figure(5.5 * len(games), 4.4), styles(games), []
    panels = figure.subplots(2, len(games), sharex="col", height_ratios=[8, 1], squeeze=False)
    for (axes, stripes), (game, groups) in zip(panels.T, games.items(), strict=True):
        end = max(run.episodes[-1]["env_steps"] for seeds in groups.values() for run in seeds)
        steps, compared = np.linspace(0, end, 101), {}
        for label, seeds in groups.items():
            _, curves = seed_curves(seeds, RETURN, steps)
            axes.plot(steps, curves.mean(0), lw=2.2, label=with_count(label, seeds), **looks[label])
            if not is_control(seeds[0]):
                low, high = (seed_curves(seeds, name, steps)[1].mean(0) for name in (WORST, BEST))
                axes.fill_between(steps, low, high, color=looks[label]["color"], alpha=0.1, lw=0)
                compared[label] = curves
        lines += [f"{game}: {line}" for line in _draw_stripes(stripes, steps, compared, looks)]
        axes.set(title=game, ylabel="return", xlim=(0, end))
        stripes.set_visible(len(compared) > 1)
        axes.tick_params(labelbottom=len(compared) < 2)
        label_steps(stripes if len(compared) > 1 else axes)
    legend_below(figure)
    save(figure, *pictures(stem))
    return "\n".join(lines)


def _draw_stripes(
    axes: Any, steps: np.ndarray, curves: dict[str, np.ndarray], looks: dict[str, dict[str, str]]
) -> list[str]:
    """Marks where each group's `[seed, step]` curves differ from those of the first group."""
    labels, half, lines = list(curves), (steps[1] - steps[0]) / 2, []
    for row, label in enumerate(labels[1:]):
        own, reference, colour = curves[label], curves[labels[0]], looks[label]["color"]
        known = ~np.isnan(own[0] + reference[0])
        marked = np.zeros(len(steps), bool)
        marked[known] = differs(own[:, known], reference[:, known])
        spans = [(step - half, 2 * half) for step in steps[marked]]
        axes.broken_barh(spans, (row + 0.15, 0.7), color=colour, antialiased=False)
        testable = can_differ(len(own), len(reference))
        verdict = "no difference shown from" if testable else "too few seeds to test against"
        words = f"{label}: {verdict} {labels[0]}"
        if not marked.any():
            axes.text(half, row + 0.55, words, color=colour, size=7, va="center", clip_on=True)
        above = marked & (own.mean(0) > reference.mean(0))
        counts = (
            f"{label} is above {labels[0]} at {above.sum()} of {known.sum()} times, "
            f"and below it at {marked.sum() - above.sum()}."
        )
        lines.append(counts if testable else f"{words}.")
    axes.set(ylim=(max(len(labels) - 1, 1), 0), yticks=[])
    axes.set_ylabel(f"p ≤ {LEVEL}", rotation=0, ha="right", va="center", fontsize="small")
    return lines


def draw_crossplay(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Draws the mean of the cross-play results that are kept in these runs' folders."""
    games = {
        game: matrices
        for game, groups in group_runs(runs, grouping).items()
        if (matrices := _crossplay_matrices(groups))
    }
    if not games:
        raise UserError(f"None of these runs holds a {CROSSPLAY}, as onpolicy-eval writes.")
    figure, lines = new_figure(4.8 * len(games), 4.6), []
    panels = figure.subplots(1, len(games), squeeze=False)[0]
    for axes, (game, matrices) in zip(panels, games.items(), strict=True):
        if len(matrices) > 1:
            raise UserError(
                f"The cross-play results of {game} are between different groups of runs: "
                f"{' and '.join(str(list(order)) for order in matrices)}. Choose with --where."
            )
        order, each = matrices.popitem()
        scores = np.mean(each, 0)
        show_matrix(axes, scores, order, f"{game}: a visitor's return", "visitor", "residents")
        for name, row, column in zip(order, scores.mean(1), scores.mean(0), strict=True):
            lines.append(f"{game}: {name} gets {row:,.1f} as a visitor; its guests {column:,.1f}.")
    save(figure, *pictures(stem))
    return "\n".join(lines)


def _crossplay_matrices(groups: Groups) -> dict[tuple[str, ...], list[Any]]:
    """Returns each distinct matrix, under the labels of its rows."""
    runs = [run for seeds in groups.values() for run in seeds]
    # A result names a run by where it was, which is its `run_dir` unless it had been moved.
    labels = {
        os.path.realpath(path): label
        for label in groups
        for run in groups[label]
        for path in (run.config["run_dir"], str(run.path))
    }
    results = (read_scores(run, CROSSPLAY, runs) for run in runs if run.has(CROSSPLAY))
    matrices: dict[tuple[str, ...], list[Any]] = {}
    for paths, matrix in {tuple(each["runs"]): each["visitor_means"] for each in results}.items():
        order = tuple(labels.get(os.path.realpath(path), path) for path in paths)
        matrices.setdefault(order, []).append(matrix)
    return matrices
