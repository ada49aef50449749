"""Decides when a run is evaluated and on how many episodes, and keeps the scored weights."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from onpolicy.analysis.statistics import standard_error
from onpolicy.config import Config
from onpolicy.runner.episodes import Episode
from onpolicy.runner.learner import Learner
from onpolicy.runner.scoring import EndlessEpisodeError, play_actor, play_randomly
from onpolicy.runs.checkpoint import keep_weights
from onpolicy.runs.folder import METRICS, RunFolder, write_atomically
from onpolicy.social.outcomes import focal_returns, samples, samples_by_kind

SCORE = "eval/per_capita_return"


def periodic_evaluations(config: Config, on_gpu: bool) -> int:
    """How many evaluations come before the final one."""
    if config.evaluation.times != "auto":
        return config.evaluation.times
    times = math.isqrt(config.total_steps // 30_000)
    if on_gpu:  # There the time goes with the number of steps in a row, however many envs step.
        times = min(times, config.total_steps // config.env.num_envs // 10_000)
    return min(max(times, 1), 9)


def final_episodes(config: Config, recent: Sequence[Episode]) -> int:
    """With `auto`, the final evaluation takes about a twentieth as many env steps as training."""
    if config.evaluation.episodes != "auto":
        return config.evaluation.episodes
    longest = max((episode["length"] for episode in recent), default=config.total_steps)
    return int(min(max(config.total_steps // 20 // longest, 16), 256))


class Evaluator:
    def __init__(self, learner: Learner, folder: RunFolder, backend: str) -> None:
        self._learner, self._folder, self._backend = learner, folder, backend
        self._times = periodic_evaluations(learner.config, learner.hardware.device.type == "cuda")
        self._scores = {
            row["env_steps"]: row[SCORE] for row in folder.rows(METRICS) if SCORE in row
        }
        self._final: list[Episode] | None = None
        self._endless = False
        self._keep_best()

    def after_update(self, recent: Sequence[Episode]) -> dict[str, float]:
        """Evaluates if it is time to, and returns what to add to this update's metrics."""
        learner, config = self._learner, self._learner.config
        before, after = (
            (learner.updates - n) * (self._times + 1) // config.num_updates for n in (1, 0)
        )
        if before == after:
            return {}
        keep_weights(self._folder, learner.agents, learner.updates, learner.env_steps)
        count = final_episodes(config, recent)
        if learner.updates == config.num_updates:
            episodes = self._final = self._play(count)
        else:
            episodes = self._play(min(count, max(count // 4, 8)))
        if not episodes:
            return {}
        mean, error = _mean_and_error(episodes)
        self._scores[learner.env_steps] = mean
        self._keep_best()
        return {SCORE: mean} | ({} if error is None else {"eval/standard_error": error})

    def summary(self, recent: Sequence[Episode]) -> dict[str, Any]:
        """The final policy's score and social outcomes, and a random policy's score."""
        config, episodes = self._learner.config, self._final
        if episodes is None:  # The last update was made by an earlier process.
            episodes = self._play(final_episodes(config, recent))
        mean, error = _mean_and_error(episodes) if episodes else (None, None)
        summary: dict[str, Any] = {
            "per_capita_return": mean,
            "standard_error": error,
            "evaluation_episodes": len(episodes),
            "random_per_capita_return": None,
        }
        if episodes and (baseline := self._play(len(episodes), randomly=True)):
            summary["random_per_capita_return"] = _mean_and_error(baseline)[0]
        for name, values in samples(episodes, self._learner.seats.spec.events).items():
            summary[name.removeprefix("social/")] = float(np.mean(values))
        for kind, own in samples_by_kind(episodes, self._learner.seats.spec.events).items():
            summary.setdefault("by_type", {})[kind] = {
                "seats": self._learner.seats.kinds.count(kind),
                "standard_error": standard_error(own["per_capita_return"]),
            } | {name: float(np.mean(values)) for name, values in own.items()}
        if (best := self._best()) is not None:
            summary["best_env_steps"] = best
        return summary

    def _play(self, episodes: int, randomly: bool = False) -> list[Episode]:
        learner, config = self._learner, self._learner.config
        if not episodes or self._endless:
            return []
        try:
            play = play_randomly if randomly else play_actor
            return play(config, self._backend, learner.agents.actor, learner.partners, episodes)
        except EndlessEpisodeError:
            self._endless = True
            limit = f"evaluation.max_length={config.evaluation.max_length}"
            print(f"An episode reached {limit}, so evaluation stops here.", file=sys.stderr)
            return []

    def _best(self) -> int | None:
        """The env steps of the best weights that are still there. The later wins a tie."""
        kept = [steps for steps in self._scores if self._folder.kept_weights(steps).exists()]
        return max(kept, key=lambda steps: (self._scores[steps], steps), default=None)

    def _keep_best(self) -> None:
        if (best := self._best()) is not None:
            weights = self._folder.kept_weights(best).read_bytes()
            write_atomically(self._folder.kept_weights("best"), weights)


def _mean_and_error(episodes: Sequence[Episode]) -> tuple[float, float | None]:
    returns = [float(np.mean(focal_returns(episode))) for episode in episodes]
    return float(np.mean(returns)), standard_error(returns)
