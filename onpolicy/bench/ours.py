"""Our side of each comparison: env steps per CPU-second, in this process alone, with resets."""

import contextlib
import dataclasses
import statistics
import time

import numpy as np
import torch

from onpolicy.config import Config
from onpolicy.envs.backends import make_env
from onpolicy.envs.protocol import blank_observation, fresh_replays
from onpolicy.runner.hardware import choose_hardware
from onpolicy.runner.learner import Learner

_ACTION_POOL = 400_000  # env steps' worth, drawn beforehand and used in turn


def env_rate(config: Config) -> float:
    """Uniform random actions, from the first reset until `total_steps`."""
    random = np.random.default_rng(config.seed)
    with contextlib.closing(make_env(config.env, config.seed)) as env:
        shape = (env.num_envs, env.spec.num_agents)
        steps = -(-config.total_steps // env.num_envs)
        pool = min(steps, _ACTION_POOL // env.num_envs + 1)
        actions = random.integers(env.spec.num_actions, size=(pool, *shape))
        frames = blank_observation(env.spec, env.num_envs)
        began = time.process_time()
        env.start(fresh_replays(*shape))
        for step in range(steps):
            env.step(actions[step % len(actions)], frames)
        return steps * env.num_envs / (time.process_time() - began)


def training_rate(config: Config) -> float:
    """Rollouts and updates, from the first reset until `total_steps`."""
    _train(dataclasses.replace(config, total_steps=1))  # Loads compiled code, as imports do.
    return _train(config)


def _train(config: Config) -> float:
    with contextlib.closing(make_env(config.env, config.seed)) as env:
        learner = Learner(config, env, choose_hardware(config))
        began = time.process_time()
        learner.collector.start()
        for _ in range(config.num_updates):
            learner.iterate()
        return learner.env_steps / (time.process_time() - began)


def gpu_rate(config: Config) -> tuple[str, dict[str, float]]:
    """The card, and its figures by unit: wall time after two updates, and kernels' share of it."""
    hardware = choose_hardware(config)
    torch.cuda.reset_peak_memory_stats()
    with contextlib.closing(make_env(config.env, config.seed)) as env:
        learner = Learner(config, env, hardware)
        learner.collector.start()
        rates = [learner.iterate()[0]["time/steps_per_second"] for _ in range(config.num_updates)]
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            learner.iterate()
    rate = statistics.harmonic_mean(rates[2:])
    busy_seconds = sum(event.self_device_time_total for event in profile.key_averages()) / 1e6
    return torch.cuda.get_device_name(), {
        "steps/s": rate,
        "% busy": 100 * busy_seconds * rate / config.steps_per_update,
        "GB": torch.cuda.max_memory_allocated() / 1e9,
    }
