"""Monte-Carlo trials: in each, two fresh learners play the foraging game for `total_steps`."""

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


class RewardSettings(Struct):
    weights: Annotated[Span[float], 2 * 3]  # [agent, signal]
    new_status: bool
    failed_attempt_counts: bool


@inlined
def _social_reward(
    game: Foraging, shaping: RewardSettings, agent: int, actions: tuple[int, int]
) -> float:
    """Returns the weighted external and internal signals, judged on the state before the step."""
    own, weights = game.agents[agent], shaping.weights[3 * agent :]
    if not game.food[own.cell]:
        return 0.0
    tried = actions[agent] == EAT
    eating = tried if shaping.failed_attempt_counts else foraging.eats(game, agent, actions)
    other_eating = foraging.together(game) and actions[1 - agent] == EAT
    external = foraging.external_signal(own.ate_last, True, eating, other_eating)
    return weights[1] * external + weights[2] * foraging.internal_signal(own.ate_last, True, eating)


def _run_steps(
    game: Foraging,
    shaping: RewardSettings,
    first: Sweeper,
    second: Sweeper,
    epsilons: np.ndarray,
    draws: np.ndarray,
    fitness: np.ndarray,
) -> None:
    """Plays and learns for a block of steps, and writes `fitness[time, agent]`.

    `draws[time, agent]` holds uniform random numbers. The first decides whether to explore, the
    second picks the action, and each of the others serves one backup.
    """
    for time, epsilon in enumerate(span_of(epsilons)):
        states = foraging.observe(game, 0), foraging.observe(game, 1)
        actions = (
            sweeping.choose(first, states[0], draws[time, 0, 0] < epsilon, draws[time, 0, 1]),
            sweeping.choose(second, states[1], draws[time, 1, 0] < epsilon, draws[time, 1, 1]),
        )
        social = (
            _social_reward(game, shaping, 0, actions),
            _social_reward(game, shaping, 1, actions),
        )
        old_status = foraging.status(game, 0), foraging.status(game, 1)
        foraging.step(game, actions)
        for agent in range(2):
            status = foraging.status(game, agent)
            fitness[time, agent] = foraging.fitness_signal(status, game.hunger_penalty)
            felt = status if shaping.new_status else old_status[agent]
            extrinsic = foraging.fitness_signal(felt, game.hunger_penalty)
            sweeping.learn(
                second if agent else first,
                states[agent] * foraging.ACTIONS + actions[agent],
                shaping.weights[3 * agent] * extrinsic + social[agent],
                foraging.observe(game, agent),
                span_of(draws)[(time * 2 + agent) * draws.shape[2] + 2 :],
            )


@functools.cache
def _kernel() -> Callable[..., None]:
    structs = (
        StructType(Foraging),
        StructType(RewardSettings),
        StructType(Sweeper),
        StructType(Sweeper),
    )
    arrays = types.float64[::1], types.float64[:, :, ::1], types.float64[:, ::1]
    return compile_for(Sweeper, {_run_steps: (*structs, *arrays)})[0]


class Simulator:
    """Runs trials of one scenario and one kind of learner."""

    def __init__(self, config: TabularConfig) -> None:
        self.config = config
        values = foraging.foraging_values(config)
        self._game, self._shared = pack(Foraging, values)
        cells = len(values["food"])
        self._learner, _ = pack(
            Sweeper, sweeping.sweeper_values(config.algo, cells, values["starts"])
        )
        self._run_steps = _kernel()
        self._stopping = False

    def begin(self, trial: Trial) -> list[Handle]:
        """Returns the game, the reward's settings and the two learners, before the first step."""
        reward = self.config.reward
        shaping = {
            "weights": np.ravel(trial.weights),
            "new_status": reward.fitness_of == "new_status",
            "failed_attempt_counts": reward.failed_attempt_counts,
        }
        blocks = self._game, pack(RewardSettings, shaping)[0], self._learner, self._learner
        kinds = Foraging, RewardSettings, Sweeper, Sweeper
        return list(map(Handle, kinds, map(np.copy, blocks), strict=True))

    def steps(self, trial: Trial, structs: list[Handle]) -> Iterator[np.ndarray]:
        """Yields each agent's fitness on each step, a block of steps at a time."""
        config = self.config
        random = np.random.default_rng(np.random.SeedSequence(config.seed, spawn_key=trial.key))
        shape = (2, 2 + config.algo.backups)
        block = _BLOCK_DRAWS // (2 * shape[1])
        for start in range(0, config.total_steps, block):
            times = np.arange(start, min(start + block, config.total_steps))
            epsilons = np.exp(-np.log(config.algo.exploration_decay) * times)
            fitness = np.empty((len(times), 2))
            self._run_steps(*structs, epsilons, random.random((len(times), *shape)), fitness)
            yield fitness

    def curve(self, trial: Trial, times: np.ndarray) -> np.ndarray:
        """Returns `[time, agent]`: the total fitness after each number of steps in `times`."""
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
        """Returns `[trial, time, agent]`. The number of threads does not affect the results."""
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
        """Returns `[trial, agent]`: the total fitness at the end of each trial."""
        return self.curves(trials, np.array([self.config.total_steps]), title)[:, 0]
