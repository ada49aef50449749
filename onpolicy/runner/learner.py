"""One pass of Algorithm 1's outer loop, and the state that carries over to the next."""

import math
import time
from typing import Any

import numpy as np
import torch

from onpolicy.algorithms.buffer import Rollout
from onpolicy.algorithms.ppo import Ppo
from onpolicy.config import Config
from onpolicy.envs.protocol import VectorEnv
from onpolicy.errors import UserError
from onpolicy.models.agents import Agents
from onpolicy.runner.collector import Collector
from onpolicy.runner.episodes import Episode
from onpolicy.runner.hardware import Hardware, check_memory, keep_freed_memory, torch_threads
from onpolicy.social.reward import Reward


class Learner:
    def __init__(self, config: Config, env: VectorEnv, hardware: Hardware) -> None:
        check_memory(config, env.spec, hardware.device)
        keep_freed_memory()
        self.config = config
        self.hardware = hardware
        self.updates = 0
        self.seconds = 0.0
        self._seed_torch(0)
        with torch_threads(1):
            self.agents = Agents(config, env.spec, hardware.bf16).to(hardware.device)
        algo = config.algo
        self.rollout = Rollout(
            self.agents,
            env.spec,
            algo.rollout_length,
            env.num_envs,
            algo.chunk_length,
            hardware.device,
        )
        reward = Reward(config.reward, env)
        self.collector = Collector(env, self.agents, self.rollout, reward, algo.gamma)
        self.ppo = Ppo(self.agents, algo, config.arch.entropy_coef)

    @property
    def env_steps(self) -> int:
        return self.collector.tracker.env_steps

    def iterate(self) -> tuple[dict[str, float], list[Episode]]:
        """Collects a rollout and learns from it. Returns its row of metrics and its episodes."""
        self._seed_torch(self.updates + 1)
        began = time.perf_counter()
        with torch_threads(1):  # The other cores are stepping envs.
            episodes = self.collector.act()
        acted = time.perf_counter()
        with torch_threads(self.hardware.threads):
            self.collector.evaluate()
            progress = self.updates / self.config.num_updates
            metrics = self.ppo.update(self.rollout, self.collector.atlas, progress)
        train = dict(zip(metrics, torch.stack(list(metrics.values())).tolist(), strict=True))
        ended = time.perf_counter()
        if broken := [name for name, value in train.items() if not math.isfinite(value)]:
            raise UserError(
                f"Training diverged at env step {self.env_steps:,}: {broken[0]} is "
                f"{train[broken[0]]}. Try a lower algo.lr."
            )
        self.updates += 1
        self.seconds += ended - began
        return {
            "env_steps": self.env_steps,
            **{f"train/{name}": value for name, value in train.items()},
            "train/reward_mean": self.collector.game_reward,
            "env/tiles": len(self.collector.atlas),
            "time/rollout_seconds": acted - began,
            "time/update_seconds": ended - acted,
            "time/total_seconds": self.seconds,
            "time/steps_per_second": self.config.steps_per_update / (ended - began),
        }, episodes

    def _seed_torch(self, stage: int) -> None:
        """Each update has its own seed, so there is no random state to save, on any device."""
        sequence = np.random.SeedSequence(self.config.seed, spawn_key=(stage,))
        torch.manual_seed(int(sequence.generate_state(1, np.uint64)[0]))

    def state_dict(self) -> dict[str, Any]:
        return {
            "updates": self.updates,
            "seconds": self.seconds,
            "weights": self.agents.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.ppo.optimizers.values()],
            "collector": self.collector.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.updates, self.seconds = state["updates"], state["seconds"]
        self.agents.load_state_dict(state["weights"])
        for optimizer, saved in zip(self.ppo.optimizers.values(), state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.collector.load_state_dict(state["collector"])
