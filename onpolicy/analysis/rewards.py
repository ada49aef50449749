"""Compares social rewards: side by side, and over the simplex of their weights."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onpolicy.analysis.comparison import draw_group
from onpolicy.analysis.drawing import (
    label_steps,
    legend_below,
    new_figure,
    pictures,
    save,
    write_markdown,
)
from onpolicy.analysis.groups import Grouping, group_runs, note, require_alike, styles, with_count
from onpolicy.analysis.measures import RETURN, seed_curves, with_episodes
from onpolicy.analysis.scores import final_returns, read_scores
from onpolicy.analysis.simplex import draw_simplex, weights_text
from onpolicy.analysis.statistics import plus_minus, standard_error
from onpolicy.errors import UserError
from onpolicy.runs.comparing import differing_keys
from onpolicy.runs.reading import StoredRun
from onpolicy.social.outcomes import MEASURES, samples

SELF_PLAY = "self_play.json"

_COLUMNS = {  # with the decimals that the table shows
    "per_capita_return": ("return per capita", 1),
    "equality": ("equality", 2),
    "sustainability": ("sustainability", 0),
    "peace": ("peace", 2),
    "worst_off": ("worst-off return", 1),
}
_PANELS = 4  # The last column is only in the table.


def rank_weights(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Draws population fitness over the simplex, and returns the ranking. Seeds are averaged."""
    runs, by_weights = with_episodes(runs), collections.defaultdict(list)
    for run in runs:
        weights = run.settings.get("reward.weights", [])
        if len(weights) != 3 or any(isinstance(weight, list) for weight in weights):
            raise UserError(f"The reward of {run.path} does not have three weights.")
        if run.finished:
            by_weights[tuple(weights)].append(run)
        else:
            note(f"Left out {run.path}, which has not finished.")
    require_alike(runs, ["reward.weights", *grouping.ignore])
    if not by_weights:
        raise UserError("None of these runs has finished.")
    meaning, finals = final_returns(list(by_weights.values()))
    agents = len(runs[0].episodes[0]["returns"])
    fitness = zip(by_weights, (agents * returns for _, returns in finals), strict=True)
    ranked = sorted(fitness, key=lambda item: -np.mean(item[1]))
    means = np.array([np.mean(scores) for _, scores in ranked])
    points = np.array([weights for weights, _ in ranked])
    names = runs[0].settings.get("reward.signals", ["fitness", "external", "internal"])
    draw_simplex(points, means, 0, runs[0].game, names, *pictures(stem))
    lines = [
        f"{weights_text(weights)}  {plus_minus(mean, standard_error(scores))} ({len(scores)})"
        for (weights, scores), mean in zip(ranked, means, strict=True)
    ]
    heading = f"Population fitness ({meaning}) ± its standard error over seeds (their number)"
    return "\n".join([heading, *lines])


def _outcomes(runs: Sequence[StoredRun]) -> dict[StoredRun, dict[str, float | None]]:
    """Each run's outcomes on fresh episodes, from the same source for all. It may be empty."""
    if all(run.has(SELF_PLAY) for run in runs):
        return {run: _self_play(run) for run in runs}
    if all(run.score is not None for run in runs):
        return {run: run.summary for run in runs}
    unscored = next(run for run in runs if not run.has(SELF_PLAY))
    note(
        "Only the curves are drawn, because not all runs are scored on fresh episodes. Score each "
        f"as in: onpolicy-eval run_dir={unscored.path} output={unscored.path / SELF_PLAY}"
    )
    return {}


def _self_play(run: StoredRun) -> dict[str, float | None]:
    result = read_scores(run, SELF_PLAY)
    means = {name: measure["mean"] for name, measure in result["measures"].items()}
    if (
        "by_episode" in result
    ):  # Older files also have the mean of a measure that is seldom defined.
        means = {name: np.mean(values) for name, values in samples(result["by_episode"]).items()}
    outcomes = {name: means.get(f"social/{name}") for name in MEASURES}
    return outcomes | {"per_capita_return": result["focal_per_capita_return"]}


def draw_rewards(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Draws learning curves with their range over seeds, and a dot for each seed's outcomes.

    The table has means over seeds, with their standard errors.
    """
    runs = with_episodes(runs)
    require_alike(runs, ["reward", "code", *grouping.by, *grouping.ignore])
    if not grouping.by and len({run.settings.get("reward.name") for run in runs}) == 1:
        keys = differing_keys([run.settings for run in runs], grouping.ignore)
        grouping = dataclasses.replace(grouping, by=["reward.name", *keys])
    games = group_runs(runs, grouping)
    if len(games) > 1:
        raise UserError(f"This figure is of one game, and these runs are of {' and '.join(games)}.")
    looks, (groups,) = styles(games), games.values()
    outcomes = _outcomes([run for seeds in groups.values() for run in seeds])
    values = {
        key: [
            [x for run in seeds if (x := outcomes[run].get(key)) is not None]
            for seeds in groups.values()
        ]
        for key in (_COLUMNS if outcomes else ())
    }
    drawn = [key for key in list(values)[:_PANELS] if any(values[key])]
    figure = new_figure(5.6 + 1.85 * len(drawn), 3.8)
    ratios = [3] + [1] * len(drawn)
    curves, *panels = figure.subplots(1, len(ratios), width_ratios=ratios, squeeze=False)[0]
    for row, (label, seeds) in enumerate(groups.items()):
        look = looks[label]
        draw_group(curves, *seed_curves(seeds, RETURN), with_count(label, seeds), look, "range")
        for axes, key in zip(panels, drawn, strict=True):
            dots = values[key][row]
            axes.plot(dots, [row] * len(dots), "o", color=look["color"], alpha=0.7)
            axes.set(xlabel=_COLUMNS[key][0], ylim=(len(groups) - 0.5, -0.5), yticks=[])
    if panels:
        panels[0].set_yticks(range(len(groups)), list(groups))
    curves.set_ylabel("return per capita, in training")
    label_steps(curves)
    legend_below(figure)
    save(figure, *pictures(stem))
    table = [
        [f"`{label}`", *(_cell(values[key][row], len(seeds), _COLUMNS[key][1]) for key in values)]
        for row, (label, seeds) in enumerate(groups.items())
    ]
    header = ["Trained with", *(_COLUMNS[key][0].capitalize() for key in values)]
    return write_markdown(header, table, 1, stem)


def _cell(values: Sequence[float], seeds: int, decimals: int) -> str:
    if not values:
        return "undefined"
    mean = plus_minus(float(np.mean(values)), standard_error(values), decimals)
    return mean + f" ({len(values)} of {seeds} seeds)" * (len(values) < seeds)
