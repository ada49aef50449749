"""The tables that end a sweep: one row for each job, and one for each configuration."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any

Records = Sequence[Mapping[str, Any]]


def is_seed(override: str) -> bool:
    return override.lstrip("+").startswith("seed=")


def jobs_table(records: Records) -> str:
    rows = [["job", "status", _objective(records), "overrides", "results, or what went wrong"]]
    for record, overrides in zip(records, _own_overrides(records), strict=True):
        score = "" if record.get("score") is None else f"{record['score']:,.2f}"
        problem = ": ".join(record[key] for key in ("traceback", "reason") if key in record)
        where = problem or record.get("folder", "")
        rows.append([str(record["job"]), record["status"], score, " ".join(overrides), where])
    return _aligned(rows)


def ranking_table(records: Records) -> str:
    """Ranks the configurations by their mean over seeds. It is empty if there is only one.

    A configuration that failed on a seed gets no rank, because its other seeds would flatter it.
    """
    from onpolicy.analysis.statistics import plus_minus, standard_error

    scores, tried = collections.defaultdict(list), collections.Counter[str]()
    for record, overrides in zip(records, _own_overrides(records), strict=True):
        name = " ".join(override for override in overrides if not is_seed(override))
        tried[name] += 1
        score = record.get("score")
        if record["status"] == "done" and score is not None and math.isfinite(score):
            scores[name].append(score)
    if len(tried) < 2 or not scores:
        return ""
    means = {name: sum(values) / len(values) for name, values in scores.items()}
    sign = 1 if any(record.get("direction") == "minimize" for record in records) else -1
    whole = [name for name in tried if len(scores[name]) == tried[name]]
    whole.sort(key=lambda name: sign * means[name])
    rows = [["rank", f"{_objective(records)} ± standard error", "seeds", "overrides"]]
    for rank, name in enumerate(whole, 1):
        mean = plus_minus(means[name], standard_error(scores[name]), 2)
        rows.append([str(rank), mean, str(tried[name]), name])
    rows += [
        ["", "", f"{len(scores[name])} of {tried[name]}", name]
        for name in tried
        if name not in whole
    ]
    return _aligned(rows)


def _objective(records: Records) -> str:
    return next((record["objective"] for record in records if "objective" in record), "score")


def _own_overrides(records: Records) -> list[list[str]]:
    """Each job's overrides, without those that all jobs have."""
    shared = set.intersection(*(set(record["overrides"]) for record in records))
    return [[item for item in record["overrides"] if item not in shared] for record in records]


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
