"""The PPO update (Algorithm 1, lines 18 to 32), which every algorithm builds on."""

import collections
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from onpolicy.algorithms import losses, returns
from onpolicy.algorithms.buffer import Memory, Minibatch, Rollout
from onpolicy.algorithms.optimizers import Optimizer
from onpolicy.algorithms.ranks import Ranks
from onpolicy.algorithms.schedules import schedule_factor
from onpolicy.algorithms.spare_core import on_spare_core
from onpolicy.config import Config
from onpolicy.envs.protocol import EnvSpec, Observation
from onpolicy.models.agents import Agents
from onpolicy.models.graphs import Graphed
from onpolicy.models.network import Network, PolicyNetwork, Unrolled, ValueNetwork
from onpolicy.models.popart import weighted_moments


class Setup(NamedTuple):
    """What an algorithm works on."""

    config: Config
    spec: EnvSpec
    agents: Agents
    rollout: Rollout


@dataclass(eq=False)
class Trainable[NetworkT: Network]:
    """One network, with what it takes to train it."""

    network: NetworkT
    memory: Memory
    optimizer: Optimizer
    head: nn.Module  # from `Ppo.make_head`
    entropy_coef: float = 0.0  # before its schedule


class Ppo:
    """MAPPO and IPPO. A new method subclasses this, and overrides any of its public methods.

    Most need only `shape_rewards`, `adjust_advantages`, `make_head`, `extra_losses` or `optimize`.
    """

    def __init__(self, setup: Setup) -> None:
        config, self.spec, self.agents, self.rollout = setup
        self.config, self.ranks = config.algo, Ranks()
        device = self.rollout.device
        actor = self.agents.actor
        self.policies: list[Trainable[PolicyNetwork]] = []
        for network, memory, arch in zip(
            actor.networks, self.rollout.actor, actor.archs, strict=True
        ):
            head = self.make_head(network.core.output_size).to(device)
            optimizer = Optimizer([network, nn.ModuleDict({"head": head})], self.config.lr, config)
            self.policies.append(Trainable(network, memory, optimizer, head, arch.entropy_coef))
        self.critics: list[Trainable[ValueNetwork]] = [
            Trainable(
                critic, memory, Optimizer([critic], self.config.critic_lr, config), nn.Module()
            )
            for critic, memory in zip(self.agents.critic.networks, self.rollout.critic, strict=True)
        ]
        self._trainables: list[Trainable[Any]] = [*self.policies, *self.critics]
        # These are tensors, so that they can change under a CUDA graph.
        self.progress = torch.zeros((), device=device)  # from 0 to 1 through the run
        self.entropy_factor = torch.ones((), device=device)  # from its schedule
        # For each agent, the number of rewards so far that were not zero, and their total size.
        self.reward_sums = torch.zeros(2, self.spec.num_agents, device=device)
        self._metrics: dict[str, list[Tensor]] = collections.defaultdict(list)
        self._step_policy = Graphed(self._descend_policy)
        self._step_critic = Graphed(self._descend_critic)

    def update(self, progress: float) -> dict[str, Tensor]:
        """Learns from the rollout, `progress` of the way through the run, and returns metrics."""
        rollout = self.rollout
        self._metrics.clear()
        with torch.no_grad():
            self.follow_schedules(progress)
            rollout.rewards[:] = self.shape_rewards(rollout.rewards)
            self.weigh_samples()
            advantages = self.estimate_advantages()
            self.set_value_targets(advantages + rollout.values)
            rollout.advantages[:] = self.adjust_advantages(self.normalize_advantages(advantages))
        self.optimize()
        self.adapt_statistics()
        metrics = {name: torch.stack(values).mean() for name, values in self._metrics.items()}
        return metrics | {"first_ratio_error": self._metrics["ratio_error"][0]}

    def log(self, **metrics: Tensor) -> None:
        """Logs numbers as `train/<name>`. Several under one name in an update are averaged."""
        for name, value in metrics.items():
            self._metrics[name].append(value.detach())

    def follow_schedules(self, progress: float) -> None:
        self.progress.fill_(progress)
        self.entropy_factor.fill_(schedule_factor(self.config.entropy_schedule, progress))
        for each in self._trainables:
            each.optimizer.scale_lr(schedule_factor(self.config.lr_schedule, progress))
        first = self.policies[0]
        self.log(lr=first.optimizer.lr, entropy_coef=first.entropy_coef * self.entropy_factor)

    def shape_rewards(self, rewards: Tensor) -> Tensor:
        """Returns the `[time, env, agent]` rewards to learn from. A method may add its own."""
        return rewards

    def weigh_samples(self) -> None:
        """An agent who is not there counts for nothing, and the others make up for it."""
        rollout = self.rollout
        present = rollout.present()
        rollout.weights[:] = present / self.ranks.all_envs(present).mean()
        sizes = self.ranks.all_envs(rollout.rewards * present).abs()
        self.reward_sums += torch.stack([(sizes > 0).sum((0, 1)), sizes.sum((0, 1))])
        self.log(
            shaped_reward_mean=(rollout.weights * rollout.rewards).mean(),
            value_mean=(rollout.weights * rollout.values).mean(),
        )

    def estimate_advantages(self) -> Tensor:
        """Returns GAE's advantages, in the units of the reward (Algorithm 1, line 18)."""
        rollout = self.rollout
        return returns.generalized_advantages(
            rollout.rewards,
            rollout.values,
            rollout.next_values,
            rollout.terminated,
            rollout.truncated,
            self.config.gamma,
            self.config.gae_lambda,
            rollout.present(),
        )

    def set_value_targets(self, targets: Tensor) -> None:
        """Normalises the returns with PopArt's statistics of them (Algorithm 1, line 19)."""
        rollout, everyone = self.rollout, self.ranks.all_envs
        all_targets, weights = everyone(targets), everyone(rollout.weights)
        for critic in self.critics:
            network, head = critic.network, critic.network.head
            # Values are clipped around what the critic outputs now. Only PopArt changes that.
            old_values = head.normalize(network.own(rollout.values))
            columns = len(head.mean)
            own, counted = (
                network.own(each).reshape(-1, columns) for each in (all_targets, weights)
            )
            head.observe(own, counted, self.noise_floor(network.agents, columns))
            if self.config.value_norm == "popart":
                old_values = head.normalize(network.own(rollout.values))
            rollout.old_values.index_copy_(2, network.agents, old_values)
            rollout.value_targets.index_copy_(
                2, network.agents, head.normalize(network.own(targets))
            )
        _, unexplained = weighted_moments(
            (all_targets - everyone(rollout.values)).flatten(), weights.flatten()
        )
        _, variance = weighted_moments(all_targets.flatten(), weights.flatten())
        self.log(explained_variance=1 - unexplained / (variance + 1e-8))

    def normalize_advantages(self, advantages: Tensor) -> Tensor:
        """Standardises them over all ranks' envs: for each agent, or else for each policy."""
        rollout, config = self.rollout, self.config
        terms = list(map(self.ranks.all_envs, (advantages, rollout.past_rewards, rollout.weights)))
        parts = []
        for network in self.agents.actor.networks:
            columns = len(network.agents) if config.scale_by_agent else 1
            own, past_rewards, weights = (network.own(each).reshape(-1, columns) for each in terms)
            if config.past_reward_baseline:
                own = returns.remove_predictable(own, past_rewards, weights)
            if config.normalize_advantages:
                floor = self.noise_floor(network.agents, columns)
                own = returns.standardize(own, weights, floor)
                if config.noise_floor:  # Before the first reward, there is nothing but noise.
                    own = own * (floor > 0)
            parts.append(own.view(*terms[0].shape[:2], -1))
        return self.ranks.own_envs(self.agents.actor.join(parts))

    def noise_floor(self, agents: Tensor, columns: int) -> Tensor:
        """Returns a share of the size of a typical reward: for each agent, or one for all."""
        count, total = self.reward_sums[:, agents].view(2, -1, columns).sum(1)
        return self.config.noise_floor * total / count.clamp(min=1)

    def adjust_advantages(self, advantages: Tensor) -> Tensor:
        """Returns the advantages that the policies learn from. A method may change them."""
        return advantages

    def optimize(self) -> None:
        """Takes the gradient steps (Algorithm 1, lines 20 to 32). A method may reorder them."""
        for _ in range(self.config.epochs):
            for places in self.rollout.minibatches(self.config.minibatches):
                # The critics learn apart from the policies, so a spare core can take their steps.
                with on_spare_core() as call:
                    for critic in self.critics:
                        call(self.step_critic, critic, places)
                    for policy in self.policies:
                        self.step_policy(policy, places)

    @torch.no_grad()
    def adapt_statistics(self) -> None:
        """Updates the running statistics, which stay fixed from a rollout until its update."""
        rollout, everyone = self.rollout, self.ranks.all_envs
        for each in self._trainables:
            each.network.core.adapt(everyone(each.memory.routing).flatten(0, 2))
        for census in filter(None, (critic.network.census for critic in self.critics)):
            frames = rollout.observations.world[:: rollout.chunk_length]
            census.observe(everyone(census.sum_codes(rollout.atlas, frames)).flatten(0, 1))

    def step_policy(self, policy: Trainable[PolicyNetwork], places: Tensor) -> None:
        self.log(**self._step_policy(policy, Minibatch(policy.network, self.rollout.atlas, places)))

    def step_critic(self, critic: Trainable[ValueNetwork], places: Tensor) -> None:
        self.log(**self._step_critic(critic, Minibatch(critic.network, self.rollout.atlas, places)))

    def replay(
        self, trainable: Trainable[Any], batch: Minibatch
    ) -> tuple[Unrolled, Observation[Tensor]]:
        """Runs a network through the chunks from their stored states (Algorithm 1, lines 27-29).

        Returns what it computed, and the observations of its agents.
        """
        network, (states, routing), rollout = trainable.network, trainable.memory, self.rollout
        seen = network.own_observation(rollout.observations.map(batch.take_all))
        first = states.flatten(0, 1).index_select(0, batch.places[0])
        starts = batch.take_all(rollout.starts)
        return network(batch.atlas, seen, starts, first, batch.take_all(routing)), seen

    def policy_loss(
        self, policy: Trainable[PolicyNetwork], batch: Minibatch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Returns L(theta) on a minibatch, and metrics."""
        rollout, clip = self.rollout, self.config.clip
        unrolled, seen = self.replay(policy, batch)
        distribution = policy.network.distribution(unrolled.outputs, seen)
        log_ratio = distribution.log_prob(batch.take(rollout.actions)) - batch.take(
            rollout.log_probs
        )
        ratio, weights = log_ratio.exp(), batch.take(rollout.weights)

        surrogate = (
            weights * losses.policy_loss(ratio, batch.take(rollout.advantages), clip)
        ).mean()
        entropy = (weights * distribution.entropy()).mean()
        extra = {
            name: (weights * term).mean()
            for name, term in self.extra_losses(policy, batch, unrolled).items()
        }
        entropy_coef = policy.entropy_coef * self.entropy_factor
        loss = sum(extra.values(), surrogate - entropy_coef * entropy)

        ratio, log_ratio = ratio.detach(), log_ratio.detach()
        error = (ratio - 1).abs() * (weights > 0)
        return loss, extra | {
            "policy_loss": surrogate,
            "entropy": entropy,
            "approx_kl": (weights * (ratio - 1 - log_ratio)).mean(),
            "clip_fraction": (weights * (error > clip)).mean(),
            "ratio_error": error.max(),
        }

    def make_head(self, inputs: int) -> nn.Module:
        """Returns further layers for a policy, which are trained and saved with it.

        `inputs` is the size of the policy's hidden state. This is called during `Ppo.__init__`.
        """
        return nn.Module()

    def extra_losses(
        self, policy: Trainable[PolicyNetwork], batch: Minibatch, unrolled: Unrolled
    ) -> dict[str, Tensor]:
        """Returns further `[time, chunk, agent]` terms of a policy's loss, with their names."""
        return {}

    def critic_loss(self, critic: Trainable[ValueNetwork], batch: Minibatch) -> Tensor:
        """Returns L(phi) on a minibatch."""
        loss = losses.value_loss(
            self.replay(critic, batch)[0].outputs,
            batch.take(self.rollout.old_values),
            batch.take(self.rollout.value_targets),
            self.config.value_clip,
            self.config.huber_delta,
        )
        return (batch.take(self.rollout.weights) * loss).mean()

    def _descend_policy(
        self, policy: Trainable[PolicyNetwork], batch: Minibatch
    ) -> dict[str, Tensor]:
        loss, metrics = self.policy_loss(policy, batch)
        return metrics | {"actor_grad_norm": policy.optimizer.descend(loss)}

    def _descend_critic(
        self, critic: Trainable[ValueNetwork], batch: Minibatch
    ) -> dict[str, Tensor]:
        loss = self.critic_loss(critic, batch)
        return {"value_loss": loss, "critic_grad_norm": critic.optimizer.descend(loss)}

    def state_dict(self) -> dict[str, Any]:
        """Returns what a resumed run needs. A method with state of its own adds to it."""
        return {
            "optimizers": [each.optimizer.state_dict() for each in self._trainables],
            "heads": [policy.head.state_dict() for policy in self.policies],
            "reward_sums": self.reward_sums,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for each, stored in zip(self._trainables, state["optimizers"], strict=True):
            each.optimizer.load_state_dict(stored)
        for policy, stored in zip(self.policies, state["heads"], strict=True):
            policy.head.load_state_dict(stored)
        self.reward_sums[:] = state["reward_sums"]
