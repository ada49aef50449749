"""How well stored runs did in the end: by their own logs, and by evaluations kept with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onpolicy.errors import UserError
from onpolicy.runs.reading import StoredRun
from onpolicy.social.outcomes import focal_returns

CHECKSUMS = "checkpoint_checksums"  # in a file of scores: which weights were scored, by run_dir


def final_returns(groups: Sequence[Sequence[StoredRun]]) -> tuple[str, list[tuple[int, Any]]]:
    """Returns what is measured, and for each group its env steps and each seed's return per capita.

    All groups are measured alike. If every run has scored its final policy, that score is used.
    Otherwise it is the mean over the last fifth of the steps that all of a group's seeds have made.
    """
    if all(
        run.score is not None and run.env_steps == seeds[0].env_steps
        for seeds in groups
        for run in seeds
    ):
        scores = [(seeds[0].env_steps, np.array([run.score for run in seeds])) for seeds in groups]
        return "final policy's return", scores
    finals = []
    for seeds in groups:
        end = min(run.env_steps for run in seeds)
        finals.append((end, np.array([_late_return(run, end) for run in seeds])))
    return "return late in training", finals


def _late_return(run: StoredRun, end: int) -> float:
    if not (episodes := [episode for episode in run.episodes if episode["env_steps"] <= end]):
        raise UserError(f"No episode of {run.path} ends in the {end:,} steps of its shortest seed.")
    since = 0.8 * episodes[-1]["env_steps"]
    return float(np.mean([focal_returns(each) for each in episodes if each["env_steps"] >= since]))


def final_outcome(run: StoredRun, name: str) -> float | None:
    """Returns the score in the run's file `<name>.json`, or else that entry of its summary."""
    if run.has(f"{name}.json"):
        score = read_scores(run, f"{name}.json").get("focal_per_capita_return")
    else:
        summary = {} if run.score is None else run.summary
        score = summary.get(name.removeprefix("social/"), summary.get(f"events/{name}"))
    return float(score) if isinstance(score, int | float) else None


def checksums(runs: Sequence[StoredRun]) -> dict[str, str | None]:
    return {run.config["run_dir"]: run.checksum for run in runs}


def read_scores(run: StoredRun, name: str, among: Sequence[StoredRun] = ()) -> dict[str, Any]:
    """Reads a file of scores, and refuses it if a run that it scored has been retrained since."""
    result = run.read(name)
    for other in (run, *among):
        scored = result.get(CHECKSUMS, {}).get(other.config.get("run_dir"))
        if scored and other.checksum not in (None, scored):
            raise UserError(
                f"{other.path} has been trained again since {run.path / name} was made. "
                "Score it again, or delete that file."
            )
    return result
