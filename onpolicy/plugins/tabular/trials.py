"""Monte-Carlo trials: two learners live one life in the foraging game."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, NamedTuple

import numpy as np
from numba import types
from tqdm import tqdm

from onpolicy.jit.compiling import compile_for, inlined
from onpolicy.jit.intrinsics import span_of
from onpolicy.jit.lowering import Handle, StructType
from onpolicy.jit.structs import Span, Struct, pack
from onpolicy.machine import usable_cores
from onpolicy.plugins.tabular import foraging, sweeping
from onpolicy.plugins.tabular.foraging import EAT, Foraging
from onpolicy.plugins.tabular.schema import TabularConfig
from onpolicy.plugins.tabular.sweeping import Sweeper

_BLOCK_DRAWS = 100_000  # made at a time, so that they stay in the processor's cache


class Trial(NamedTuple):
    weights: Sequence[Sequence[float]]  # [agent, signal]
    key: tuple[int, ...]  # with the run's seed, this fixes all its random numbers


class Motives(Struct):
    weights: Annotated[Span[float], 2 * 3]  # [agent, signal]
    new_status: bool
    failed_attempt_counts: bool


@inlined
def _social_reward(game: Foraging, motives: Motives, agent: int, actions: tuple[int, int]) -> float:
    """On the state before the step."""
    own, weights = game.agents[agent], motives.weights[3 * agent :]
    if not game.food[own.cell]:
        return 0.0
    tried = actions[agent] == EAT
    eating = tried if motives.failed_attempt_counts else foraging.eats(game, agent, actions)
    other_eating = foraging.together(game) and actions[1 - agent] == EAT
    external = foraging.external_signal(own.ate_last, True, eating, other_eating)
    return weights[1] * external + weights[2] * foraging.internal_signal(own.ate_last, True, eating)


def _live(
    game: Foraging,
    motives: Motives,
    first: Sweeper,
    second: Sweeper,
    epsilons: np.ndarray,
    draws: np.ndarray,
    fitness: np.ndarray,
) -> None:
    """Writes `fitness[time, agent]`. `draws[time, agent]` is: explore?, which?, the backups'."""
    for time, epsilon in enumerate(span_of(epsilons)):
        states = foraging.observe(game, 0), foraging.observe(game, 1)
        actions = (
            sweeping.choose(first, states[0], draws[time, 0, 0] < epsilon, draws[time, 0, 1]),
            sweeping.choose(second, states[1], draws[time, 1, 0] < epsilon, draws[time, 1, 1]),
        )
        social = (
            _social_reward(game, motives, 0, actions),
            _social_reward(game, motives, 1, actions),
        )
        old_status = foraging.status(game, 0), foraging.status(game, 1)
        foraging.step(game, actions)
        for agent in range(2):
            status = foraging.status(game, agent)
            fitness[time, agent] = foraging.fitness_signal(status, game.hunger_penalty)
            felt = status if motives.new_status else old_status[agent]
            extrinsic = foraging.fitness_signal(felt, game.hunger_penalty)
            sweeping.learn(
                second if agent else first,
                states[agent] * foraging.ACTIONS + actions[agent],
                motives.weights[3 * agent] * extrinsic + social[agent],
                foraging.observe(game, agent),
                span_of(draws)[(time * 2 + agent) * draws.shape[2] + 2 :],
            )


@functools.cache
def _kernel() -> Callable[..., None]:
    structs = StructType(Foraging), StructType(Motives), StructType(Sweeper), StructType(Sweeper)
    arrays = types.float64[::1], types.float64[:, :, ::1], types.float64[:, ::1]
    return compile_for(Sweeper, {_live: (*structs, *arrays)})[0]


class Laboratory:
    """Runs trials of one scenario and one kind of learner."""

    def __init__(self, config: TabularConfig) -> None:
        self.config = config
        values = foraging.foraging_values(config)
        self._game, self._shared = pack(Foraging, values)
        cells = len(values["food"])
        self._learner, _ = pack(
            Sweeper, sweeping.sweeper_values(config.algo, cells, values["starts"])
        )
        self._live = _kernel()
        self._stopping = False

    def begin(self, trial: Trial) -> list[Handle]:
        """The game, the motives and the two learners, before the first step."""
        reward = self.config.reward
        motives = {
            "weights": np.ravel(trial.weights),
            "new_status": reward.fitness_of == "new_status",
            "failed_attempt_counts": reward.failed_attempt_counts,
        }
        blocks = self._game, pack(Motives, motives)[0], self._learner, self._learner
        return list(map(Handle, (Foraging, Motives, Sweeper, Sweeper), map(np.copy, blocks)))

    def steps(self, trial: Trial, structs: list[Handle]) -> Iterator[np.ndarray]:
        """Each agent's fitness on each step, a block of steps at a time."""
        config = self.config
        random = np.random.default_rng(np.random.SeedSequence(config.seed, spawn_key=trial.key))
        shape = (2, 2 + config.algo.backups)
        block = _BLOCK_DRAWS // (2 * shape[1])
        for start in range(0, config.total_steps, block):
            times = np.arange(start, min(start + block, config.total_steps))
            epsilons = np.exp(-np.log(config.algo.exploration_decay) * times)
            fitness = np.empty((len(times), 2))
            self._live(*structs, epsilons, random.random((len(times), *shape)), fitness)
            yield fitness

    def curve(self, trial: Trial, times: np.ndarray) -> np.ndarray:
        """`[time, agent]`: the fitness so far, after each of those numbers of steps."""
        points, done, total = [], 0, np.zeros(2)
        for fitness in self.steps(trial, self.begin(trial)):
            if self._stopping:
                raise InterruptedError
            sums = total + fitness.cumsum(0)
            first, last = np.searchsorted(times, [done + 1, done + len(sums) + 1])
            points.append(sums[times[first:last] - done - 1])
            done, total = done + len(sums), sums[-1]
        return np.concatenate(points)

    def curves(self, trials: Sequence[Trial], times: np.ndarray, title: str) -> np.ndarray:
        """`[trial, time, agent]`. Trials share no random numbers, so threads change nothing."""
        threads = usable_cores() if self.config.threads == "auto" else self.config.threads
        interval = 0.2 if sys.stderr.isatty() else 30
        with ThreadPoolExecutor(threads) as pool:
            results = pool.map(functools.partial(self.curve, times=times), trials)
            try:
                bar = tqdm(results, title, len(trials), unit=" trials", mininterval=interval)
                return np.stack(list(bar))
            except BaseException:
                self._stopping = True  # Ctrl-C need not wait for the trials in progress.
                raise

    def totals(self, trials: Sequence[Trial], title: str) -> np.ndarray:
        """`[trial, agent]`: the fitness of a whole life."""
        return self.curves(trials, np.array([self.config.total_steps]), title)[:, 0]
