"""Compares architectures across seeds: the attention paper's Figure 1, results and cross-play."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.curves import curve, shared_steps
from onpolicy.analysis.drawing import label_steps, new_figure, pictures, save, write_markdown
from onpolicy.analysis.matrix import show_matrix
from onpolicy.analysis.runs import StoredRun, by_game_and_agent, with_episodes
from onpolicy.analysis.statistics import LEVEL, bootstrap, differs, interquartile_mean
from onpolicy.errors import UserError

CROSSPLAY = "crossplay.json"

_COLOURS = {"BASELINE": "black", "ENTROPY": "#1f4fd8", "RIM": "#d62020", "SCOFF": "#e69f00"}

Agents = Mapping[str, Sequence[StoredRun]]


def _colours(games: Mapping[str, Agents]) -> dict[str, str]:
    others = itertools.cycle(["C2", "C4", "C5", "C6", "C7", "C8", "C9"])
    names = dict.fromkeys(name for agents in games.values() for name in agents)
    return {name: _COLOURS.get(name.removesuffix(" MAPPO")) or next(others) for name in names}


def draw_figure1(runs: Sequence[StoredRun], stem: Path) -> str:
    """Returns in words where each agent differs from its panel's first."""
    games = by_game_and_agent(with_episodes(runs))
    figure, colours, lines = new_figure(5.5 * len(games), 4.4), _colours(games), []
    panels = figure.subplots(2, len(games), sharex="col", height_ratios=[8, 1], squeeze=False)
    for (axes, stripes), (game, agents) in zip(panels.T, games.items(), strict=True):
        steps = shared_steps([run for seeds in agents.values() for run in seeds])
        means = {
            name: _draw_agent(axes, steps, agents[name], name, colours[name]) for name in agents
        }
        reference, *others = agents
        for row, name in enumerate(others):
            known = ~np.isnan(np.concatenate([means[name], means[reference]])).any(0)
            marked = np.zeros(len(steps), bool)
            marked[known] = differs(means[name][:, known], means[reference][:, known])
            half = (steps[1] - steps[0]) / 2
            spans = [(step - half, 2 * half) for step in steps[marked]]
            stripes.broken_barh(spans, (row + 0.15, 0.7), color=colours[name], antialiased=False)
            if not marked.any():
                words = f"{name}: no difference shown from {reference}"
                stripes.text(half, row + 0.55, words, color=colours[name], size=7, va="center")
            above = marked & (means[name].mean(0) > means[reference].mean(0))
            lines.append(
                f"{game}: {name} is above {reference} at {above.sum()} of {known.sum()} times, "
                f"and below it at {marked.sum() - above.sum()}."
            )
        axes.set(title=game, ylabel="return", xlim=(0, steps[-1]))
        axes.legend(frameon=False, fontsize="small", loc="lower right")
        stripes.set(ylim=(max(len(others), 1), 0), yticks=[])
        stripes.set_ylabel(f"p ≤ {LEVEL}", rotation=0, ha="right", va="center", fontsize="small")
        stripes.set_visible(bool(others))
        axes.tick_params(labelbottom=not others)
        label_steps(stripes if others else axes)
    save(figure, *pictures(stem))
    return "\n".join(lines)


def _draw_agent(
    axes: Any, steps: np.ndarray, seeds: Sequence[StoredRun], name: str, colour: str
) -> np.ndarray:
    """Returns each seed's mean across agents, which is NaN where it has not got to."""
    curves = np.array(
        [[curve(run.episodes, steps, across) for run in seeds] for across in (np.mean, min, max)]
    )
    mean, low, high = np.ma.masked_invalid(curves).mean(1)
    axes.fill_between(steps, low, high, color=colour, alpha=0.1, lw=0)
    axes.plot(steps, mean, color=colour, lw=2.2, label=f"{name} (n={len(seeds)})")
    return np.asarray(curves[0])


def final_return(run: StoredRun) -> float:
    """Per capita, over the episodes that ended in the last fifth of the run so far."""
    since = 0.8 * run.episodes[-1]["env_steps"]
    return float(np.mean([each["returns"] for each in run.episodes if each["env_steps"] >= since]))


def draw_results(runs: Sequence[StoredRun], stem: Path) -> str:
    """Interquartile means over seeds with 95% bootstrap intervals, as a table and a picture."""
    games, random = by_game_and_agent(with_episodes(runs)), np.random.default_rng(0)
    height = 1.2 + 0.4 * max(map(len, games.values()))
    figure, colours, rows = new_figure(5.5 * len(games), height), _colours(games), []
    panels = figure.subplots(1, len(games), squeeze=False)[0]
    for axes, (game, agents) in zip(panels, games.items(), strict=True):
        scores = [np.array(list(map(final_return, seeds))) for seeds in agents.values()]
        means, draws = list(map(interquartile_mean, scores)), [bootstrap(s, random) for s in scores]
        for row, (name, seeds) in enumerate(agents.items()):
            axes.plot(_interval(draws[row]), [row] * 2, color=colours[name], lw=9, alpha=0.3)
            axes.plot(scores[row], [row] * len(seeds), ".", color=colours[name])
            axes.plot(means[row], row, "|", color=colours[name], ms=16, mew=2)
            own = _estimate(means[row], draws[row], len(seeds), "")
            fewest = min(len(seeds), len(scores[0]))
            gain = _estimate(means[row] - means[0], draws[row] - draws[0], fewest, "+")
            steps = min(run.episodes[-1]["env_steps"] for run in seeds)
            rows.append(
                [game, name, str(len(seeds)), f"{steps / 1e3:,.0f}k", own, gain * (row > 0)]
            )
        axes.set_yticks(range(len(agents)), list(agents))
        axes.set(title=game, xlabel="final return per capita", ylim=(len(agents) - 0.5, -0.5))
    save(figure, *pictures(stem))
    header = ["Game", "Agent", "Seeds", "Steps", "Return (95% interval)", "Less the first's"]
    return write_markdown(header, rows, 2, stem)


def _interval(draws: np.ndarray) -> np.ndarray:
    return np.asarray(np.quantile(draws, [LEVEL / 2, 1 - LEVEL / 2]))


def _estimate(mean: np.ndarray, draws: np.ndarray, seeds: int, sign: str) -> str:
    middle, low, high = (f"{value:{sign},.1f}" for value in (mean, *_interval(draws)))
    return f"{middle} ({low} to {high})" if seeds > 1 else middle


def draw_crossplay(runs: Sequence[StoredRun], stem: Path) -> str:
    """The mean of the cross-play results that are kept in these runs' folders."""
    names = {run.config["run_dir"]: run.config["arch"]["name"].upper() for run in runs}
    games: dict[str, list[dict[str, Any]]] = {}
    for run in runs:
        if run.has(CROSSPLAY):
            games.setdefault(run.game, []).append(run.read(CROSSPLAY))
    if not games:
        raise UserError(f"None of these runs holds a {CROSSPLAY}, as onpolicy-eval writes.")
    figure, lines = new_figure(4.8 * len(games), 4.6), []
    panels = figure.subplots(1, len(games), squeeze=False)[0]
    for axes, (game, results) in zip(panels, sorted(games.items()), strict=True):
        orders = {tuple(names.get(path, path) for path in result["runs"]) for result in results}
        if len(orders) > 1:
            raise UserError(f"The cross-play results of {game} are of different architectures.")
        scores, order = np.mean([result["visitor_means"] for result in results], 0), orders.pop()
        show_matrix(axes, scores, order, f"{game}: a visitor's return", "visitor", "residents")
        for name, row, column in zip(order, scores.mean(1), scores.mean(0), strict=True):
            lines.append(f"{game}: {name} gets {row:,.1f} as a visitor; its guests {column:,.1f}.")
    save(figure, *pictures(stem))
    return "\n".join(lines)
