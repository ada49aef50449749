"""Cross-play: some seats go to one run, the visitor, and the rest to another, the resident."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from onpolicy.analysis.matrix import draw_matrix
from onpolicy.analysis.statistics import plus_minus
from onpolicy.envs.meltingpot import source
from onpolicy.errors import UserError
from onpolicy.evaluation.arena import Arena
from onpolicy.evaluation.lineups import Entrants
from onpolicy.evaluation.outputs import picture, prepared
from onpolicy.evaluation.scores import Episodes
from onpolicy.population.seating import Lineup
from onpolicy.runs.fingerprint import digest, fingerprints

if TYPE_CHECKING:
    from onpolicy.population.trained import TrainedRun

VISITOR, RESIDENT = "visitor", "resident"


def crossplay(arena: Arena, entrants: Entrants) -> dict[str, Any]:
    """Each run visits each. All cells have the same episodes, and the same seats for visitors."""
    config, runs, seats = arena.config, entrants.runs, arena.spec.num_agents
    if config.visitors >= seats:
        raise UserError(f"visitors={config.visitors} leaves no resident among {seats} players.")
    for run in runs:
        run.require_fit(arena.game, arena.spec)
    path, games = prepared(picture(config)), _Games(arena, runs)
    played = [[games.between(guest, host) for host in runs] for guest in runs]
    cells = [[arena.summarise(episodes) for episodes in row] for row in played]
    names = _short_names([run.path for run in runs])
    result: dict[str, Any] = {"runs": config.run_dirs, "names": names, "episodes": config.episodes}
    for side in (VISITOR, RESIDENT):
        for part in ("mean", "standard_error"):
            result[f"{side}_{part}s"] = [
                [cell["by_type"][side]["per_capita_return"][part] for cell in row] for row in cells
            ]
    print("A visitor's return ± its standard error. Rows visit; columns are the residents.")
    for name, means, errors in zip(
        names, result["visitor_means"], result["visitor_standard_errors"], strict=True
    ):
        scores = (f"{plus_minus(*pair, 1):>16}" for pair in zip(means, errors, strict=True))
        print(f"  {name:{max(map(len, names))}}", *scores)
    title = f"Return per visitor ({config.visitors} among {seats})"
    draw_matrix(np.array(result["visitor_means"]), names, title, "visitors", "residents", path)
    print(f"Wrote {path}")
    rows = [
        episode | {VISITOR: row, RESIDENT: column}
        for row, column in np.ndindex(len(runs), len(runs))
        for episode in played[row][column]
    ]
    ids = [[games.cell_id(guest, host) for host in runs] for guest in runs]
    return result | {"cells": cells, "cell_ids": ids, "by_episode": rows}


class _Games:
    """Plays each pairing once, and not at all if the output file already has its episodes."""

    def __init__(self, arena: Arena, runs: Sequence[TrainedRun]) -> None:
        from onpolicy.population.trained import code_of_policies

        config, self._arena = arena.config, arena
        game = dataclasses.replace(arena.game, backend="auto", workers=0)  # These change nothing.
        files = [digest(file.read_bytes()) for file in arena.substrate.own_files()]
        code = fingerprints(f"{__name__}:") if config.output else {}
        rules = game, files, source.version(), config.episodes, config.seed, config.visitors
        self._conditions = repr((rules, sorted(code.items())))
        self._entrants = {}
        for run in runs:
            settings = dataclasses.asdict(run.config) | {"run_dir": None}
            own = [sorted(fingerprints(name).items()) for _, name in code_of_policies(settings)]
            self._entrants[run] = repr((run.fingerprint, settings, own))
        self._played = _stored_cells(Path(config.output).expanduser()) if config.output else {}

    def cell_id(self, guest: TrainedRun, host: TrainedRun) -> str:
        """Fingerprints everything that a cell's episodes depend on."""
        parts = self._conditions, self._entrants[guest], self._entrants[host]
        return digest(*map(str.encode, parts))

    def between(self, guest: TrainedRun, host: TrainedRun) -> Episodes:
        visitors, seats = self._arena.config.visitors, self._arena.spec.num_agents
        cell, mirror = self.cell_id(guest, host), self.cell_id(host, guest)
        if cell in self._played:
            return self._played[cell]
        if 2 * visitors == seats and mirror in self._played:  # Both sides have as many seats.
            self._played[cell] = list(map(_sides_swapped, self._played[mirror]))
        else:
            kinds = [VISITOR] * visitors + [RESIDENT] * (seats - visitors)
            lineup = Lineup(kinds, {VISITOR: guest, RESIDENT: host}, [VISITOR], shuffle_seats=True)
            self._played[cell] = self._arena.play(lineup)
        return self._played[cell]


def _stored_cells(output: Path) -> dict[str, Episodes]:
    """A file that is missing, damaged or of another kind has none."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        result = json.loads(output.read_bytes())
        cells: dict[str, dict[int, Any]] = {}
        for row in result["by_episode"]:
            cell = result["cell_ids"][row[VISITOR]][row[RESIDENT]]
            cells.setdefault(cell, {})[row["episode"]] = row
        whole = (cell for cell in cells if len(cells[cell]) == result["episodes"])
        return {cell: list(cells[cell].values()) for cell in whole}
    return {}


def _sides_swapped(episode: dict[str, Any]) -> dict[str, Any]:
    other = {VISITOR: RESIDENT, RESIDENT: VISITOR}
    return episode | {
        "kinds": [other[kind] for kind in episode["kinds"]],
        "is_focal": [not is_focal for is_focal in episode["is_focal"]],
        "by_type": {kind: episode["by_type"][other[kind]] for kind in episode["by_type"]},
    }


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Leaves out the folders that all have in common."""
    whole = [path.resolve() for path in paths]
    common = os.path.commonpath([path.parent for path in whole])
    return [str(path.relative_to(common)) for path in whole]
