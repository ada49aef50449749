"""Reads DeepMind's results for Melting Pot's scenarios, and normalises scores as they do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onpolicy.errors import UserError

Published = Mapping[str, Mapping[str, Sequence[float]]]  # each run's return, by scenario and agent

_RETURN = "focal_per_capita_return"

# For the scenarios with no-op bots: the best mean of the agents that DeepMind trained on the
# substrate, from its results for Melting Pot 2.1.1.
BEST_PUBLISHED = {
    "territory__rooms_2": 296.5,
    "territory__rooms_3": 435.1,
    "territory__open_2": 110.0,
    "territory__open_3": 377.4,
    "territory__inside_out_2": 332.3,
    "territory__inside_out_3": 490.7,
    "collaborative_cooking__asymmetric_2": 66.2,
    "collaborative_cooking__circuit_2": 0.0,
    "collaborative_cooking__cramped_2": 72.9,
    "collaborative_cooking__crowded_2": 0.0,
    "collaborative_cooking__figure_eight_2": 0.0,
}


def read_published(name: str | Path) -> Published:
    """Takes their Feather file, or the same table as CSV."""
    import pandas as pd

    path = Path(name).expanduser()
    try:
        table = pd.read_csv(path) if path.suffix.lower() == ".csv" else pd.read_feather(path)
        table = table.reset_index().astype({_RETURN: float}).dropna(subset=_RETURN)
        groups = table.groupby(["scenario", "mapla"], observed=True)[_RETURN].agg(list)
    except (OSError, ValueError, KeyError) as error:
        raise UserError(
            f"{path} is not a table of Melting Pot's results, with the columns scenario, mapla "
            f"and {_RETURN}: {error}"
        ) from error
    published: dict[str, dict[str, list[float]]] = {}
    for (scenario, agent), returns in zip(groups.index, groups, strict=True):
        published.setdefault(scenario, {})[agent] = returns
    if not published:
        raise UserError(f"{path} holds no results.")
    # Of several kinds of exploiter, their notebook keeps the one with the best run.
    for agents in published.values():
        if exploiters := [agents.pop(a) for a in list(agents) if a.startswith("exploiter_")]:
            agents["exploiter"] = max(exploiters, key=max)
    return published


def mean_returns(agents: Mapping[str, Sequence[float]]) -> dict[str, float]:
    return {agent: sum(returns) / len(returns) for agent, returns in agents.items()}


def compare_with_published(result: Mapping[str, Any], published: Published) -> dict[str, Any]:
    """The worst published run on the scenario scores 0, and the best scores 1.

    If they are equal, as where only one run was published, there is no scale and no such score.
    """
    agents = published[result["scenario"]]
    lowest, highest = min(map(min, agents.values())), max(map(max, agents.values()))
    score = (result[_RETURN] - lowest) / (highest - lowest) if highest > lowest else None
    return {"normalised_score": score, "published": mean_returns(agents)}
