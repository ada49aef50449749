"""Scores on Melting Pot's scenarios, beside those that DeepMind published."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.drawing import write_markdown
from onpolicy.analysis.groups import Grouping, is_control, require_alike
from onpolicy.analysis.published import BEST_PUBLISHED, mean_returns, read_published
from onpolicy.analysis.scores import read_scores
from onpolicy.analysis.statistics import over_seeds, plus_minus, standard_error
from onpolicy.errors import UserError
from onpolicy.runs.reading import StoredRun

_RETURN = "focal_per_capita_return"
_ADVICE = "For each run, use onpolicy-eval run_dir=RUN scenario=all output=RUN/scenarios.json."


def scenarios_table(
    runs: Sequence[StoredRun],
    stem: Path,
    grouping: Grouping,
    published: Path | None = None,
) -> str:
    """Takes seeds of one configuration, with results of `onpolicy-eval` in their folders.

    It has a column for each scenario that all have been scored on. Margins are standard errors.
    """
    require_alike(runs, grouping.ignore)
    results = [_scenario_results(run) for run in runs]
    names = sorted(set.intersection(*map(set, results)), key=lambda name: (len(name), name))
    if not names:
        raise UserError(f"There is no scenario that all these runs have a score for. {_ADVICE}")
    given = read_published(published) if published else {}
    theirs = [
        mean_returns(given[name]) if name in given else results[0][name].get("published", {})
        for name in names
    ]
    rows = [
        [agent, *(plus_minus(each[agent], None, 1) if agent in each else "" for each in theirs)]
        for agent in dict.fromkeys(agent for each in theirs for agent in each)
    ]
    for run, own in zip(runs, results, strict=True):
        cells = (plus_minus(own[name][_RETURN], own[name]["standard_error"], 1) for name in names)
        rows.append([f"Ours, seed {run.seed}", *cells])
    scores = np.array([[own[name][_RETURN] for own in results] for name in names])
    rows.append(["Ours, mean", *(plus_minus(row.mean(), standard_error(row), 1) for row in scores)])
    return write_markdown(["Agent", *(f"`{name}`" for name in names)], rows, 1, stem)


def best_published_table(runs: Sequence[StoredRun], stem: Path, grouping: Grouping) -> str:
    """Gives a row to each scenario with no-op bots. Blind runs are the control.

    The margin is the standard error over the seeds, or over the episodes if there is one seed.
    """
    results, rows = {run: _scenario_results(run) for run in runs}, []
    for name, best in BEST_PUBLISHED.items():
        scored = [run for run in runs if name in results[run]]
        cells = []
        for blind in (True, False):
            seeds = [run for run in scored if is_control(run) == blind]
            require_alike(seeds, grouping.ignore)
            scores = [results[run][name][_RETURN] for run in seeds]
            errors = [results[run][name]["standard_error"] for run in seeds]
            cells.append(over_seeds(scores, errors) if seeds else "")
        if scored:
            rows.append([f"`{name}`", f"{best:.1f}", *cells, str(len(seeds))])
    if not rows:
        raise UserError(f"None of these runs has a score on a scenario with no-op bots. {_ADVICE}")
    header = ["Scenario", "Best published", "Ours, blind", "Ours", "Seeds"]
    return write_markdown(header, rows, 1, stem)


def _scenario_results(run: StoredRun) -> dict[str, Mapping[str, Any]]:
    """A scenario's name is its substrate's and a number. Of two scores, the longer one counts."""
    found: list[Mapping[str, Any]] = []
    for name in sorted(file.name for file in run.path.iterdir() if file.name.endswith(".json")):
        result = run.read(name)
        scores = [
            score
            for score in result.get("scenarios", {"": result}).values()
            if _RETURN in score and re.search(r"_\d+$", score.get("scenario", ""))
        ]
        if scores:
            read_scores(run, name)  # This refuses scores of weights that have since been replaced.
        found += scores
    return {score["scenario"]: score for score in sorted(found, key=lambda s: s["episodes"])}
