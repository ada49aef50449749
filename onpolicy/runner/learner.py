"""One pass of Algorithm 1's outer loop, and the state that carries over to the next."""

import math
import time
from typing import Any

import numpy as np
import torch

from onpolicy.algorithms.buffer import Rollout
from onpolicy.algorithms.ppo import Ppo
from onpolicy.algorithms.ranks import Ranks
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
        self.config, self.ranks = config, Ranks()
        self.hardware = hardware
        self.updates = 0
        self.seconds = 0.0
        self._seed_torch(0, 0)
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
        self.collector = Collector(env, self.agents, self.rollout, reward, algo.gamma, config.cuda)
        self.ppo = Ppo(self.agents, algo, config.arch.entropy_coef, config.cuda.fused_adam)
        if config.cuda.compile:
            for network in (*self.agents.actor.networks, *self.agents.critic.networks):
                network.core.compile_step()

    @property
    def env_steps(self) -> int:
        return self.collector.tracker.env_steps * self.ranks.count

    def iterate(self) -> tuple[dict[str, float], list[Episode]]:
        """Collects a rollout and learns from it. Returns its row of metrics and its episodes."""
        self._seed_torch(self.updates + 1, self.ranks.rank)
        began = time.perf_counter()
        with torch_threads(1):  # The other cores are stepping envs.
            episodes = self.collector.act()
        acted = time.perf_counter()
        with torch_threads(self.hardware.threads):
            self.collector.evaluate()
            progress = self.updates / self.config.num_updates
            metrics = self.ppo.update(self.rollout, self.collector.atlas, progress)
        own = dict(zip(metrics, torch.stack(list(metrics.values())).tolist(), strict=True))
        train, episodes = self._merged(own | {"reward_mean": self.collector.game_reward}, episodes)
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
            "env/tiles": len(self.collector.atlas),
            "time/rollout_seconds": acted - began,
            "time/update_seconds": ended - acted,
            "time/total_seconds": self.seconds,
            "time/steps_per_second": self.config.steps_per_update / (ended - began),
        }, episodes

    def _merged(
        self, metrics: dict[str, float], episodes: list[Episode]
    ) -> tuple[dict[str, float], list[Episode]]:
        """Those of all ranks, as if one process had had all their envs."""
        shares, envs = self.ranks.collect((metrics, episodes)), self.rollout.num_envs
        means = {name: sum(each[name] for each, _ in shares) / len(shares) for name in metrics}
        means["first_ratio_error"] = max(each["first_ratio_error"] for each, _ in shares)
        merged = [
            episode
            | {"env_steps": episode["env_steps"] * len(shares), "env": rank * envs + episode["env"]}
            for rank, (_, ended) in enumerate(shares)
            for episode in ended
        ]
        return means, sorted(merged, key=lambda episode: episode["env_steps"])

    def _seed_torch(self, stage: int, rank: int) -> None:
        """Each update has its own seed, so there is no random state to save, on any device."""
        sequence = np.random.SeedSequence(self.config.seed + (rank << 96), spawn_key=(stage,))
        torch.manual_seed(int(sequence.generate_state(1, np.uint64)[0]))

    def state_dict(self) -> dict[str, Any]:
        """All ranks must call this together."""
        first, *others = self.ranks.collect(self.collector.state_dict())
        return {
            "updates": self.updates,
            "seconds": self.seconds,
            "weights": self.agents.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.ppo.optimizers.values()],
            "collector": first,
            "other_collectors": others,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        collectors = [state["collector"], *state.get("other_collectors", [])]
        if len(collectors) != self.ranks.count:
            raise UserError(
                f"This run was started with {len(collectors)} ranks and now has "
                f"{self.ranks.count}. Resume it with as many."
            )
        self.updates, self.seconds = state["updates"], state["seconds"]
        self.agents.load_state_dict(state["weights"])
        for optimizer, saved in zip(self.ppo.optimizers.values(), state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.collector.load_state_dict(collectors[self.ranks.rank])
