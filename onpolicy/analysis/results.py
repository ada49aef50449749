"""Compares groups of runs by their final policies: on the return, or on any other outcome."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.drawing import new_figure, pictures, save, write_markdown
from onpolicy.analysis.groups import Games, Grouping, group_runs, styles
from onpolicy.analysis.measures import with_episodes
from onpolicy.analysis.scores import final_outcome, final_returns, read_scores
from onpolicy.analysis.statistics import LEVEL, bootstrap, interquartile_mean, over_seeds
from onpolicy.errors import UserError
from onpolicy.runs.reading import StoredRun

BLANKING = "blanking.json"
_COLUMNS = 3  # of panels

Panel = dict[str, tuple[int, np.ndarray]]  # by label: the env steps, and each seed's value


def draw_results(
    runs: Sequence[StoredRun], stem: Path, grouping: Grouping, measure: Sequence[str] = ("return",)
) -> str:
    """Interquartile means over seeds with 95% bootstrap intervals, as a table and a picture."""
    games = group_runs(with_episodes(runs), grouping)
    panels: dict[tuple[str, str], Panel] = {}
    for name in measure:
        panels |= _return_panels(games) if name == "return" else _outcome_panels(games, name)
    columns, random = (
        min(len(panels), 2 if len(panels) == 4 else _COLUMNS),
        np.random.default_rng(0),
    )
    lines, height = -(-len(panels) // columns), 1.2 + 0.4 * max(map(len, panels.values()))
    figure, looks, rows = new_figure(5.5 * columns, height * lines), styles(games), []
    for number, ((game, meaning), panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, columns, number)
        cells = _draw_panel(axes, panel, looks, random)
        rows += [[game, *[meaning] * (len(measure) > 1), *each] for each in cells]
        axes.set(title=game, xlabel=meaning + ", per capita" * (list(measure) == ["return"]))
    save(figure, *pictures(stem))
    firsts = {next(iter(panel)) for panel in panels.values()}
    reference = firsts.pop() if len(firsts) == 1 else "the game's first row"
    names = ["Game", *["Measure"] * (len(measure) > 1), "Agent"]
    value = f"{'Value' if len(measure) > 1 else meaning.capitalize()} (95% interval)"
    header = [*names, "Seeds", "Steps", value, f"Difference from {reference}"]
    return write_markdown(header, rows, len(names), stem)


def _return_panels(games: Games) -> dict[tuple[str, str], Panel]:
    meaning, finals = final_returns([seeds for each in games.values() for seeds in each.values()])
    return {(game, meaning): {label: finals.pop(0) for label in games[game]} for game in games}


def _outcome_panels(games: Games, name: str) -> dict[tuple[str, str], Panel]:
    """Leaves out the runs that lack the outcome, and the games in which all do."""
    panels: dict[tuple[str, str], Panel] = {}
    for game, groups in games.items():
        for label, seeds in groups.items():
            if values := [x for run in seeds if (x := final_outcome(run, name)) is not None]:
                panels.setdefault((game, name), {})[label] = seeds[0].env_steps, np.array(values)
    if not panels:
        raise UserError(
            f"None of these runs has {name} in its summary, or a score in a file {name}.json."
        )
    return panels


def _draw_panel(
    axes: Any, panel: Panel, looks: dict[str, dict[str, str]], random: np.random.Generator
) -> list[list[str]]:
    """Returns the panel's rows of the table."""
    steps, scores = zip(*panel.values(), strict=True)
    means, draws = list(map(interquartile_mean, scores)), [bootstrap(s, random) for s in scores]
    decimals, rows = 1 if np.abs(means).max() > 1 else 2, []
    for row, label in enumerate(panel):
        colour, seeds = looks[label]["color"], len(scores[row])
        axes.hlines(row, *_interval(draws[row]), color=colour, lw=9, alpha=0.3)
        axes.plot(scores[row], [row] * seeds, ".", color=colour)
        axes.plot(means[row], row, "|", color=colour, ms=16, mew=2)
        own = _estimate(means[row], draws[row], seeds, f"z,.{decimals}f")
        fewest = min(seeds, len(scores[0]))
        gain = _estimate(means[row] - means[0], draws[row] - draws[0], fewest, f"+,.{decimals}f")
        length = f"{steps[row] / 1e3:,.0f}k" if steps[row] >= 10_000 else f"{steps[row]:,}"
        rows.append([label, str(seeds), length, own, gain * (row > 0)])
    axes.set_yticks(range(len(panel)), list(panel))
    axes.set_ylim(len(panel) - 0.5, -0.5)
    return rows


def _interval(draws: np.ndarray) -> np.ndarray:
    return np.asarray(np.quantile(draws, [LEVEL / 2, 1 - LEVEL / 2]))


def _estimate(mean: np.ndarray, draws: np.ndarray, seeds: int, style: str) -> str:
    middle, low, high = (format(value, style) for value in (mean, *_interval(draws)))
    return f"{middle} ({low} to {high})" if seeds > 1 else middle


def blanking_table(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Margins are standard errors over the seeds, or over the episodes if there is one seed."""
    if not (tested := [run for run in runs if run.has(BLANKING)]):
        raise UserError(
            f"None of these runs holds a {BLANKING}. For each, use "
            f"onpolicy-eval run_dir=RUN blank=0.2 output=RUN/{BLANKING}."
        )
    results = {run: read_scores(run, BLANKING) for run in tested}
    if len({result["blank"] for result in results.values()}) > 1:
        raise UserError(f"The {BLANKING} of these runs blank different shares of the positions.")
    rows = []
    for game, groups in group_runs(tested, grouping).items():
        for label, seeds in groups.items():
            rows.append([game, label, str(len(seeds))])
            for name in ("nothing", "random", "attended", "extra_loss"):
                each = [results[run]["returns"][name] for run in seeds]
                means, errors = ([one[key] for one in each] for key in ("mean", "standard_error"))
                rows[-1].append(over_seeds(means, errors))
    conditions = ["None blanked", "Random ones", "The most attended", "Random minus attended"]
    return write_markdown(["Game", "Agent", "Seeds", *conditions], rows, 2, stem)
