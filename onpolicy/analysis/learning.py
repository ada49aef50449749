"""Tables of final scores beside their two controls: a blind policy and a random one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onpolicy.analysis.drawing import write_markdown
from onpolicy.analysis.groups import Grouping, group_runs, is_control
from onpolicy.analysis.statistics import plus_minus
from onpolicy.errors import UserError
from onpolicy.runs.reading import StoredRun

_HEADER = ["Game", "Agent", "Return", "Seeds", "Random", "Per 1,000 steps", "Sight", "Activity"]


def controls_table(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Gives each group's mean return on fresh episodes, and the range over its seeds."""
    rows = []
    for game, groups in group_runs(_scored(runs), grouping).items():
        for name, seeds in groups.items():
            summaries = [run.summary for run in seeds]
            activity = [each[k] for each in summaries for k in each if k.startswith("activity/")]
            rows.append(
                [
                    game,
                    name,
                    _spread([each["per_capita_return"] for each in summaries], "z.1f"),
                    str(len(seeds)),
                    f"{np.mean([each['random_per_capita_return'] for each in summaries]):z.1f}",
                    _spread([_per_thousand_steps(run) for run in seeds if run.episodes], "z.0f"),
                    _spread([each["sight"] for each in summaries], ".2f"),
                    f"{min(activity):.0%} to {max(activity):.0%}" if activity else "",
                ]
            )
    return write_markdown(_HEADER, rows, 2, stem)


def substrates_table(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Gives each game one row, from one run and its blind control. Margins are standard errors."""
    rows = []
    for game, groups in group_runs(_scored(runs), grouping).items():
        own = [run for seeds in groups.values() for run in seeds]
        blind, sighted = ([run for run in own if is_control(run) == kind] for kind in (True, False))
        if len(sighted) != 1 or len(blind) > 1:
            raise UserError(
                f"This table takes one run of each game, and at most one blind run. {game} has "
                f"{len(sighted)} and {len(blind)}. Choose with --where, or use the figure controls."
            )
        summary = sighted[0].summary
        rows.append(
            [
                f"`{game}`",
                plus_minus(summary["random_per_capita_return"], None, 1),
                _score(blind[0]) if blind else "",
                _score(sighted[0]),
                f"{summary['sight']:.2f}",
                f"{summary['seconds']:.0f}",
            ]
        )
    header = ["Substrate", "Random", "Blind", "Trained", "Sight", "Seconds"]
    return write_markdown(header, rows, 1, stem)


def _scored(runs: Sequence[StoredRun]) -> list[StoredRun]:
    if not (scored := [run for run in runs if run.score is not None]):
        raise UserError("None of these runs has finished with a score on fresh episodes.")
    return scored


def _score(run: StoredRun) -> str:
    return plus_minus(run.summary["per_capita_return"], run.summary["standard_error"], 1)


def _per_thousand_steps(run: StoredRun) -> float:
    return float(1000 * run.summary["efficiency"] / len(run.episodes[0]["returns"]))


def _spread(values: Sequence[float], style: str) -> str:
    if not values:
        return ""
    mean, low, high = (format(x, style) for x in (np.mean(values), min(values), max(values)))
    return f"{mean} ({low} to {high})" if len(values) > 1 else mean
