"""Adds an evaluation's episodes up, and reports them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onpolicy.analysis.statistics import plus_minus, standard_error
from onpolicy.envs.events import Event
from onpolicy.envs.protocol import VectorEnv
from onpolicy.evaluation.play import IDLE, EvalStep
from onpolicy.social.outcomes import Tally, absent, samples, samples_by_kind

Episodes = list[dict[str, Any]]


class Scores:
    """Keeps a row for each episode: who sat where, the returns, the outcomes and the events."""

    def __init__(self, env: VectorEnv) -> None:
        self._atlas, self._tally = env.atlas, Tally(env.num_envs, env.spec.num_agents)
        self.episodes: Episodes = []

    def watch(self, now: EvalStep) -> None:
        step = now.step
        self._tally.record(step, absent(now.observation, self._atlas))
        ended = (step.terminated | step.truncated) & (now.episodes != IDLE)
        for env in np.flatnonzero(ended).tolist():
            row = self._tally.finish(env, now.seating.describe(env))
            self.episodes.append({"episode": int(now.episodes[env])} | row)


def summarise(episodes: Episodes, events: Sequence[Event]) -> dict[str, Any]:
    """Returns the mean and standard error of each measure, for the whole group and by kind."""
    returns, is_focal = (np.array([e[key] for e in episodes]) for key in ("returns", "is_focal"))
    columns: dict[str, Any] = {"focal_per_capita_return": returns.mean(1, where=is_focal)}
    if not is_focal.all():
        columns["background_per_capita_return"] = returns.mean(1, where=~is_focal)
    columns |= {"length": [episode["length"] for episode in episodes]}
    measures = _estimates(columns | samples(episodes, events))
    return {
        "episodes": len(episodes),
        "focal_per_capita_return": measures["focal_per_capita_return"]["mean"],
        "standard_error": measures["focal_per_capita_return"]["standard_error"],
        "measures": measures,
        "by_type": {k: _estimates(own) for k, own in samples_by_kind(episodes, events).items()},
    }


def _estimates(columns: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        name: {"mean": float(np.mean(values)), "standard_error": standard_error(values)}
        for name, values in columns.items()
    }


def table(result: dict[str, Any]) -> str:
    """Leaves out events that never happened, and that a measure was always defined."""

    def cell(measure: Mapping[str, Any] | None) -> str:
        return f"{plus_minus(measure['mean'], measure['standard_error'], 2) if measure else '':>20}"

    kinds = result["by_type"] if len(result["by_type"]) > 1 else {}
    lines = [f"{result['scenario']}, {result['episodes']:,} episodes: mean ± standard error"]
    lines += [" " * 32 + "".join(f"{name:>20}" for name in ("", *kinds))] * bool(kinds)
    for name, measure in result["measures"].items():
        if name.startswith("events/") and not measure["mean"]:
            continue
        if name.endswith("_defined") and measure["mean"] == 1:
            continue
        own = name.removeprefix("social/").removeprefix("focal_")
        by_kind = "".join(cell(measures.get(own)) for measures in kinds.values())
        lines.append(f"  {name:30}{cell(measure)}{by_kind}".rstrip())
    return "\n".join(lines)
