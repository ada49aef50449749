"""Trains and scores whatever is missing of a study, with a job on each GPU or core."""

import contextlib
import functools
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onpolicy.errors import UserError
from onpolicy.runner.protocol import folder_of, launch_in
from onpolicy.runner.registry import find_runner
from onpolicy.runs.folder import write_atomically
from onpolicy.runs.reading import read_runs
from onpolicy.scripts.common import compose, compose_eval
from onpolicy.scripts.studies.catalogue import BLIND, Study
from onpolicy.scripts.sweeps.processes import Failure, side_by_side, visible_gpus

Overrides = Sequence[str]


def list_runs(
    study: Study, overrides: Overrides, seeds: int | None = None, only: Sequence[str] = ()
) -> list[list[str]]:
    """Returns each run's arguments to `onpolicy-train`. All the runs of one seed come first.

    `seeds` keeps that many seeds, and `only` keeps the runs that mention one of those words.
    """
    first, *others = study.seeds[:seeds]
    runs = [f"{run} seed={first}" for run in study.runs()]
    runs += [f"{run} {BLIND} seed={first}" for run in study.controls()]
    runs += [f"{run} seed={seed}" for seed in others for run in study.runs()]
    if not (chosen := [run for run in runs if not only or any(word in run for word in only)]):
        raise UserError(f"No run of this study mentions {' or '.join(only)}. --list shows them.")
    distinct = dict.fromkeys(tuple(_overridden(run.split(), overrides)) for run in chosen)
    return list(map(list, distinct))


def _overridden(arguments: Overrides, overrides: Overrides) -> list[str]:
    """Hydra would not let a second `experiment=` replace the first."""
    keys = {override.partition("=")[0] for override in overrides}
    return [*(each for each in arguments if each.partition("=")[0] not in keys), *overrides]


def carry_out(study: Study, runs: Sequence[Overrides], at_once: int | None = None) -> list[Path]:
    """Returns the runs' folders, once all are trained and scored."""
    folder = functools.cache(_folder)  # Finding one takes Hydra and all the code's fingerprints.
    # Runs that are spelt differently may still be one run, which only one job may train.
    wanted: dict[Path, Overrides] = {folder(*run): run for run in runs}
    scores = []
    for run in runs:
        # A frame cap that was given to the study holds for its scores too.
        caps = [key.removeprefix("env.") for key in run if key.startswith("env.frame_cap=")]
        for score in study.scores(compose(run)):
            partner = None
            if score.partner:
                other = _overridden(run, score.partner.split())
                wanted[partner := folder(*other)] = other
            keys = _overridden(score.keys.split(), caps)
            scores.append((folder(*run), score.file, keys, partner))
    in_parallel(_train, wanted.values(), at_once)
    in_parallel(score_run, scores, at_once)
    return [folder(*run) for run in runs]


def _folder(*run: str) -> Path:
    """It is relative, so a study's archive names no folder of this machine."""
    config = compose(run)
    return folder_of(find_runner(config.runner), config).path


def _train(*run: str) -> None:
    config = compose(run)
    runner = find_runner(config.runner)
    launch_in(folder_of(runner, config), runner)


def score_run(folder: Path, name: str, keys: Overrides, partner: Path | None = None) -> None:
    """Scores a run, unless its folder has these very scores of these very weights."""
    from onpolicy.analysis.scores import CHECKSUMS, checksums
    from onpolicy.evaluation.evaluate import evaluate

    runs, output = read_runs(filter(None, (folder, partner))), folder / name
    asked = {CHECKSUMS: checksums(runs), "overrides": list(keys)}
    with contextlib.suppress(UserError):  # A missing or damaged file is made again.
        if asked.items() <= runs[0].read(name).items():
            return
    if partner:
        others = f"+population.partner.policy={partner}"  # It takes the seats that are left.
        keys = [*keys, "+population.visitor.seats=1", others, "shuffle_seats=true"]
    config = compose_eval(["run_dir=.", "workers=0", *keys])
    result = evaluate(replace(config, run_dir=str(folder), output=str(output)))
    write_atomically(output, json.dumps(result | asked, indent=1).encode() + b"\n")


def in_parallel(
    work: Callable[..., Any], jobs: Iterable[Sequence[Any]], at_once: int | None = None
) -> None:
    jobs = list(jobs)
    on_gpus = work is _train and not all("device=cpu" in job for job in jobs)
    gpus = visible_gpus() if on_gpus else []
    results = side_by_side([functools.partial(_quietly, work, *job) for job in jobs], at_once, gpus)
    if failures := [result for result in results if isinstance(result, Failure)]:
        raise UserError(
            f"{len(failures)} of {len(jobs)} jobs failed, and the same command tries them again. "
            f"The first: {failures[0].reason}"
        )


def _quietly(work: Callable[..., Any], *arguments: Any) -> Any:
    with contextlib.redirect_stdout(sys.stderr):  # This leaves stdout to the figures' tables.
        return work(*arguments)
