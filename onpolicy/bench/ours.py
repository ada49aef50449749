"""Our side of each comparison: env steps per CPU-second, in this process alone, with resets."""

import contextlib
import time

import numpy as np

from onpolicy.config import Config
from onpolicy.envs.backends import make_env
from onpolicy.envs.protocol import fresh_replays
from onpolicy.runner.hardware import choose_hardware
from onpolicy.runner.learner import Learner


def env_rate(config: Config) -> float:
    """Uniform random actions, from the first reset until `total_steps`."""
    random = np.random.default_rng(config.seed)
    with contextlib.closing(make_env(config.env, config.seed)) as env:
        shape = (env.num_envs, env.spec.num_agents)
        steps = -(-config.total_steps // env.num_envs)
        began = time.process_time()
        env.start(fresh_replays(*shape))
        for _ in range(steps):
            env.step(random.integers(env.spec.num_actions, size=shape))
        return steps * env.num_envs / (time.process_time() - began)


def training_rate(config: Config) -> float:
    """Rollouts and updates, from the first reset until `total_steps`."""
    with contextlib.closing(make_env(config.env, config.seed)) as env:
        learner = Learner(config, env, choose_hardware(config))
        began = time.process_time()
        learner.collector.start()
        for _ in range(config.num_updates):
            learner.iterate()
        return learner.env_steps / (time.process_time() - began)
