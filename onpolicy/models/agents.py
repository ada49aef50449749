"""The actor and the critic of all agents, and who shares which network."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from onpolicy.config import Config, Policies, Profile
from onpolicy.envs.protocol import EnvSpec, Observation
from onpolicy.models.layers import MixedPrecision
from onpolicy.models.network import Network, PolicyNetwork, ValueNetwork


def policy_groups(
    policies: Policies, roles: Sequence[str], profiles: Sequence[Profile] = ()
) -> list[list[int]]:
    """Returns the agents of each policy. Agents of different kinds never share one.

    With `auto`, agents share a policy if they want the same, since it cannot tell them apart.
    """
    groups: dict[object, list[int]] = {}
    for agent, role in enumerate(roles):
        profile = profiles[agent] if profiles else Profile()
        wants = role, profile.preferences
        key = {"auto": wants, "shared": None, "per_role": role, "per_agent": agent}[policies]
        groups.setdefault((profile.kind, key), []).append(agent)
    return list(groups.values())


class Team[NetworkT: Network](nn.Module):
    """Networks that serve every agent once between them."""

    place: Tensor  # where each agent comes when the networks' agents are put one after another

    def __init__(
        self,
        kind: type[NetworkT],
        config: Config,
        spec: EnvSpec,
        policies: Policies,
        bf16: bool,
        profiles: Sequence[Profile],
    ) -> None:
        super().__init__()
        groups = policy_groups(policies, spec.roles, profiles)
        archs = [profiles[group[0]].arch if profiles else None for group in groups]
        self.archs = [arch or config.arch for arch in archs]  # of each network
        networks = (
            kind(dataclasses.replace(config, arch=arch), spec, group)  # type: ignore[call-arg]
            for arch, group in zip(self.archs, groups, strict=True)
        )
        self.networks = cast(Sequence[NetworkT], nn.ModuleList(networks))
        order = torch.tensor([agent for group in groups for agent in group])
        self.register_buffer("place", order.argsort(), persistent=False)
        for layer in self.modules():
            if bf16 and isinstance(layer, MixedPrecision):
                layer.product_type = torch.bfloat16

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        """Puts each network's `[time, env, agent, ...]` together, in the order of the agents."""
        if len(parts) == 1:
            return parts[0]
        return torch.cat(list(parts), 2).index_select(2, self.place)

    def blank_states(self, num_envs: int) -> list[Tensor]:
        return [network.blank_state(num_envs) for network in self.networks]


class Decision(NamedTuple):
    """One step of the actor. Each tensor has a time axis of length 1."""

    actions: Tensor
    log_probs: Tensor
    states: list[Tensor]  # of each network
    routing: list[Tensor]


class Actor(Team[PolicyNetwork]):
    def __init__(
        self, config: Config, spec: EnvSpec, bf16: bool = False, profiles: Sequence[Profile] = ()
    ) -> None:
        super().__init__(PolicyNetwork, config, spec, config.algo.policies, bf16, profiles)

    def act(
        self, atlas: Tensor, observation: Observation[Tensor], starts: Tensor, states: list[Tensor]
    ) -> Decision:
        """Samples every agent's action (Algorithm 1, lines 10 to 12)."""
        parts = []
        for network, state in zip(self.networks, states, strict=True):
            seen = network.own_observation(observation)
            unrolled = network(atlas, seen, starts, state)
            distribution = network.distribution(unrolled.outputs, seen)
            actions = distribution.sample()
            parts.append((actions, distribution.log_prob(actions), unrolled))
        taken, log_probs, results = zip(*parts, strict=True)
        return Decision(
            self.join(taken),
            self.join(log_probs),
            [result.states for result in results],
            [result.routing for result in results],
        )


class Appraisal(NamedTuple):
    """Some steps of the critic."""

    values: Tensor  # [time, env, agent] in the units of the reward
    states: list[Tensor]  # of each network
    routing: list[Tensor]


class Critic(Team[ValueNetwork]):
    """A centralised critic is one network. Independent critics are shared as the policies are."""

    def __init__(
        self, config: Config, spec: EnvSpec, bf16: bool = False, profiles: Sequence[Profile] = ()
    ) -> None:
        algo, policies = config.algo, config.algo.policies
        if algo.is_centralized and (algo.scale_by_agent or not algo.agent_specific):
            policies, profiles = "shared", ()  # It has an output for each agent.
        elif algo.is_centralized and policies != "auto":
            policies = "shared"  # With a single output, it takes one network for each kind.
        super().__init__(ValueNetwork, config, spec, policies, bf16, profiles)

    def appraise(
        self, atlas: Tensor, observation: Observation[Tensor], starts: Tensor, states: list[Tensor]
    ) -> Appraisal:
        """Estimates every agent's value (Algorithm 1, line 13)."""
        results, parts = [], []
        for network, state in zip(self.networks, states, strict=True):
            results.append(network(atlas, network.own_observation(observation), starts, state))
            parts.append(network.head.denormalize(results[-1].outputs))
        values = self.join(parts)
        if observation.present is not None:  # An agent who has left has nothing more to expect.
            values = values * observation.present
        return Appraisal(
            values, [result.states for result in results], [result.routing for result in results]
        )


class Agents(nn.Module):
    """The networks of a run. `spec` and `profiles` are of the agents who learn."""

    def __init__(
        self, config: Config, spec: EnvSpec, bf16: bool = False, profiles: Sequence[Profile] = ()
    ) -> None:
        super().__init__()
        self.actor = Actor(config, spec, bf16, profiles)
        self.critic = Critic(config, spec, bf16, profiles)
