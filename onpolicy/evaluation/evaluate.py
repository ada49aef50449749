"""What `onpolicy-eval` does: one score, all of a game's scenarios, cross-play, and the like."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Any, Protocol

from onpolicy.analysis.published import compare_with_published, read_published
from onpolicy.analysis.statistics import plus_minus
from onpolicy.analysis.video import require_video_name
from onpolicy.errors import UserError
from onpolicy.evaluation.arena import Arena, Watcher, common_game
from onpolicy.evaluation.crossplay import crossplay
from onpolicy.evaluation.film import Film
from onpolicy.evaluation.lineups import Entrants
from onpolicy.evaluation.outputs import check_outputs, prepared
from onpolicy.evaluation.scenarios import missing_bots, scenario_configs
from onpolicy.evaluation.schelling import schelling
from onpolicy.evaluation.schema import EvalConfig
from onpolicy.evaluation.scores import table
from onpolicy.population.seating import Lineup
from onpolicy.runs.folder import write_atomically


class Recorder(Watcher, Protocol):
    def save(self) -> list[Path]: ...


def evaluate(config: EvalConfig) -> dict[str, Any]:
    """Prints the result, writes the files that were asked for, and returns the result."""
    check_outputs(config)
    published = read_published(config.published) if config.published else None
    if published and config.scenario not in (*published, "all"):
        raise UserError(f"{config.published} has no results for {config.scenario}.")
    entrants = Entrants(config)
    if config.scenario == "all":
        result = _all_scenarios(config, entrants, published)
    else:
        with contextlib.closing(Arena(config, entrants.runs or entrants.all_runs)) as arena:
            result = arena.header() | _METHODS[config.mode](arena, entrants)
        if config.mode == "score":
            print(table(result))
        if published:
            result |= compare_with_published(result, published)
            print(_normalised(result).capitalize())
    if config.output:
        output = prepared(config.output)
        write_atomically(output, json.dumps(result, indent=1).encode() + b"\n")
        print(f"Wrote {output}")
    return result


def _score(arena: Arena, entrants: Entrants) -> dict[str, Any]:
    lineup = entrants.lineup(arena)
    recorders = _recorders(arena, lineup)
    if arena.config.output:
        prepared(arena.config.output)
    episodes = arena.play(lineup, recorders)
    for recorder in recorders:
        print("Wrote", *recorder.save())
    return arena.summarise(episodes) | {"by_episode": episodes}


def _blanking(arena: Arena, entrants: Entrants) -> dict[str, Any]:
    from onpolicy.evaluation.blanking import blanking  # This imports torch.

    return blanking(arena, entrants)


_METHODS = {"score": _score, "crossplay": crossplay, "schelling": schelling, "blanking": _blanking}


def _all_scenarios(config: EvalConfig, entrants: Entrants, published: Any) -> dict[str, Any]:
    """Scores each scenario of the runs' substrate that can be run, and says why others cannot."""
    substrate = common_game(entrants.runs).substrate
    names = [name for name, each in scenario_configs().items() if each.substrate == substrate]
    if not names:
        raise UserError(f"{substrate} has no scenarios.")
    scores, skipped, rows = {}, {}, []
    print(f"{substrate}: focal return per capita ± its standard error")
    for name in sorted(names, key=lambda name: (len(name), name)):
        if reason := _obstacle(config, entrants, name):
            skipped[name] = reason
            continue
        with contextlib.closing(Arena(dataclasses.replace(config, scenario=name), ())) as arena:
            score = scores[name] = arena.header() | _score(arena, entrants)
        rows += [{"scenario": name} | episode for episode in score.pop("by_episode")]
        line = plus_minus(score["focal_per_capita_return"], score["standard_error"], 1)
        if published and name in published:
            score |= compare_with_published(score, published)
            line += f", {_normalised(score)}"
        print(f"  {name}: {line}", flush=True)
    result: dict[str, Any] = {"scenario": "all", "substrate": substrate}
    result |= {"scenarios": scores, "not_run": skipped}
    given = (score.get("normalised_score") for score in scores.values())
    if normalised := [each for each in given if each is not None]:
        result["normalised_score"] = mean = sum(normalised) / len(normalised)
        print(f"Mean normalised score, of {len(normalised)} of {len(names)} scenarios: {mean:.2f}")
    for reason in dict.fromkeys(skipped.values()):
        print(
            f"Not run: {', '.join(name for name in skipped if skipped[name] == reason)}. {reason}"
        )
    return result | {"by_episode": rows}


def _normalised(result: dict[str, Any]) -> str:
    if (score := result["normalised_score"]) is None:
        return "no normalised score, because the published runs do not differ"
    return f"normalised score {score:.2f}"


def _obstacle(config: EvalConfig, entrants: Entrants, name: str) -> str | None:
    scenario = scenario_configs()[name]
    for role, is_focal in zip(scenario.roles, scenario.is_focal, strict=True):
        for run in entrants.runs if is_focal and config.policy == "run" else ():
            if not run.trained_for(role):
                return f"{run.name} has no policy for the role {role}."
    return missing_bots(name)


def _recorders(arena: Arena, lineup: Lineup) -> list[Recorder]:
    config = arena.config
    recorders: list[Recorder] = []
    if config.video:
        require_video_name(config.video)
        recorders.append(Film(config.episode, arena.env, prepared(config.video)))
    if config.attention:
        from onpolicy.evaluation.attention import AttentionStudy, has_attention

        seats = [seat for seat, kind in enumerate(lineup.kinds) if kind in lineup.focal]
        if config.player is not None and config.player not in seats:
            raise UserError(f"player={config.player} is not one of the focal players, {seats}.")
        seat = seats[0] if config.player is None else config.player
        if not all(map(has_attention, lineup.candidates(seat, arena.spec.roles[seat]))):
            raise UserError(
                "attention= needs a run whose core has attention, such as arch=rim or arch=scoff."
            )
        folder = Path(config.attention).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        recorders.append(AttentionStudy(config.episode, seat, arena.env.atlas, folder))
    return recorders
