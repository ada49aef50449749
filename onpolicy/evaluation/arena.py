"""Chooses the game of an evaluation, and plays line-ups on its envs."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from tqdm import tqdm

from onpolicy.config import EnvConfig
from onpolicy.envs.backends import make_env, make_substrate, native_level
from onpolicy.envs.meltingpot.substrate import substrate_names
from onpolicy.envs.withheld import withheld_extras
from onpolicy.errors import UserError, suggest
from onpolicy.evaluation.play import EvalStep, play
from onpolicy.evaluation.scenarios import scenario_configs
from onpolicy.evaluation.schema import EvalConfig
from onpolicy.evaluation.scores import Episodes, Scores, summarise
from onpolicy.population.seating import Lineup

if TYPE_CHECKING:
    from onpolicy.population.trained import TrainedRun

_AUTO_ENVS = {"native": 128, "dmlab2d": 8}
_FRESH = 2**64  # added to the seed, so that no episode is one that a run was trained on


class Watcher(Protocol):
    def watch(self, now: EvalStep) -> None: ...


class Arena:
    """The envs of one game. Every line-up that plays here gets the same episodes."""

    def __init__(self, config: EvalConfig, runs: Sequence[TrainedRun]) -> None:
        """Unless `config.scenario` names the game, it is the one that `runs` were trained on."""
        self.config, self.game = config, _game(config, runs)
        self.substrate = make_substrate(self.game)
        self.env = make_env(self.game, _FRESH + config.seed)
        self.spec = self.env.spec

    def close(self) -> None:
        self.env.close()

    def header(self) -> dict[str, Any]:
        """Returns the first entries of a result."""
        name = self.config.scenario or self.game.substrate
        return {"scenario": name, "backend": self.env.backend}

    def play(self, lineup: Lineup, watchers: Sequence[Watcher] = ()) -> Episodes:
        """Returns a row for each episode, in the order of their numbers."""
        config, scores = self.config, Scores(self.env)
        interval = 0.2 if sys.stderr.isatty() else 30
        bar = tqdm(total=config.episodes, unit=" episodes", mininterval=interval, leave=False)
        withheld = withheld_extras(self.substrate)
        with bar, _torch_ready(config.seed):
            for now in play(self.env, lineup, config.episodes, config.seed, withheld):
                for watcher in (scores, *watchers):
                    watcher.watch(now)
                bar.update(len(scores.episodes) - bar.n)
        return sorted(scores.episodes, key=lambda episode: episode["episode"])

    def summarise(self, episodes: Episodes) -> dict[str, Any]:
        return summarise(episodes, self.spec.events)


@contextlib.contextmanager
def _torch_ready(seed: int) -> Iterator[None]:
    """Seeds SCOFF's noise. A step's operations are too small for a second thread."""
    if "onpolicy.population.trained" not in sys.modules:  # A random policy does without torch.
        yield
        return
    import torch

    from onpolicy.runner.hardware import keep_freed_memory, torch_threads

    keep_freed_memory()
    with torch.random.fork_rng([]), torch_threads(1), torch.no_grad():
        torch.manual_seed(seed % 2**64)
        yield


def _game(config: EvalConfig, runs: Sequence[TrainedRun]) -> EnvConfig:
    """The named scenario or substrate as Melting Pot has it, or else the runs' own game."""
    name, official = config.scenario, scenario_configs()
    if name is None:
        game = common_game(runs)
    elif name in official:
        game = EnvConfig(official[name].substrate, list(official[name].roles), None, 1, "auto", 0)
        if config.mode != "score" or config.population:
            raise UserError(
                f"{name} has its own line-up. Cross-play, a Schelling diagram, blank= or a "
                f"population needs a substrate, such as {game.substrate}."
            )
    elif name in substrate_names():
        game = EnvConfig(name, None, None, 1, "auto", 0)
    else:
        known = [*official, *substrate_names(), "all"]
        raise UserError(f"Unknown scenario {name}. {suggest(name, known)}")
    # A run's own cap only cut its training short, and would give a score of part of the game.
    game = dataclasses.replace(game, frame_cap=config.frame_cap)
    # Bots see everything, so observations are withheld from each player, not by the env from all.
    game = dataclasses.replace(game, observations="substrate")
    smoothings = [each for run in runs if (each := run.game.smoothed_rewards) is not None]
    game = dataclasses.replace(game, smoothed_rewards=next(iter(smoothings), None))
    backend: Any = "native" if native_level(make_substrate(game), config.backend) else "dmlab2d"
    envs = min(
        _AUTO_ENVS[backend] if config.num_envs == "auto" else config.num_envs, config.episodes
    )
    return dataclasses.replace(game, backend=backend, num_envs=envs, workers=config.workers)


def common_game(runs: Sequence[TrainedRun]) -> EnvConfig:
    def rules(run: TrainedRun) -> dict[str, object]:
        game = run.substrate
        text = game.map and [row for row in game.map.splitlines() if row.strip()]
        roles, parameters = list(game.roles), game.parameters
        return {"substrate": game.name, "roles": roles, "map": text, "parameters": parameters}

    if not runs:
        raise UserError("No trained run takes part, so name the game, as in scenario=clean_up.")
    for run in runs[1:]:
        if keys := [key for key, value in rules(run).items() if value != rules(runs[0])[key]]:
            raise UserError(
                f"{runs[0].path} and {run.path} were trained on different games: they differ in "
                f"env.{keys[0]}. Name the game to play, as in scenario={runs[0].substrate.name}."
            )
    return runs[0].game
