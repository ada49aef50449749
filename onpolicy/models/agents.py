"""The actor and the critic of all agents, and who shares which network."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from onpolicy.config import Config, Policies
from onpolicy.envs.protocol import EnvSpec, Observation
from onpolicy.models.layers import orthogonal
from onpolicy.models.network import Network, Unrolled
from onpolicy.models.popart import ValueHead


def policy_groups(policies: Policies, roles: Sequence[str]) -> list[list[int]]:
    """The agents of each policy."""
    groups: dict[object, list[int]] = {}
    for agent, role in enumerate(roles):
        key = {"shared": None, "per_role": role, "per_agent": agent}[policies]
        groups.setdefault(key, []).append(agent)
    return list(groups.values())


class Team(nn.Module):
    """A network for each group of agents.

    A `central` team has one network with one seat, which sees the world and serves all agents.
    """

    order: Tensor  # the agents, group after group
    place: Tensor  # each agent's place in that order
    shares: Tensor  # each agent's weight in its network's loss

    def __init__(
        self,
        config: Config,
        spec: EnvSpec,
        make_head: Callable[[int], nn.Module],
        *,
        central: bool,
        bf16: bool,
    ) -> None:
        super().__init__()
        self.central = central
        self.seats = 1 if central else spec.num_agents
        groups = policy_groups("shared" if central else config.algo.policies, spec.roles)
        shape = spec.world_shape if central else spec.view_shape
        frames = spec.world_frames if central else spec.frames
        num_extras = spec.num_extras * spec.num_agents // self.seats
        self.networks = cast(
            Sequence[Network],
            nn.ModuleList(
                Network(config.encoder, config.arch, frames, shape, num_extras, make_head, bf16)
                for _ in groups
            ),
        )
        self.sizes = [len(group) for group in groups]
        order = torch.tensor([agent for group in groups for agent in group])
        shares = torch.tensor([1 / len(group) for group in groups for _ in group])
        self.register_buffer("order", order, persistent=False)
        self.register_buffer("place", order.argsort(), persistent=False)
        self.register_buffer("shares", shares[self.place], persistent=False)

    def split(self, tensor: Tensor, dim: int) -> Sequence[Tensor]:
        """Each network's part of an agent axis."""
        if len(self.sizes) == 1:
            return [tensor]
        return tensor.index_select(dim, self.order).split(self.sizes, dim)

    def join(self, parts: Sequence[Tensor], dim: int) -> Tensor:
        """The inverse of `split`."""
        if len(parts) == 1:
            return parts[0]
        return torch.cat(list(parts), dim).index_select(dim, self.place)

    def blank_state(self, *batch: int) -> Tensor:
        """Room for states. Its contents never matter, because episodes start with a reset."""
        shape = self.networks[0].core.state_shape
        return torch.zeros(*batch, self.seats, *shape, device=self.order.device)

    def forward(
        self,
        atlas: Tensor,
        observation: Observation[Tensor],
        starts: Tensor,
        state: Tensor,
        routing: Tensor | None = None,
    ) -> Unrolled:
        ids, extras = observation.views, observation.extras
        if self.central:
            ids, extras = observation.world[:, :, None], extras.flatten(2)[:, :, None]
        routes = [None] * len(self.sizes) if routing is None else self.split(routing, 2)
        results = [
            network(atlas, own_ids, own_extras, starts, own_state, route)
            for network, own_ids, own_extras, own_state, route in zip(
                self.networks,
                self.split(ids, 2),
                self.split(extras, 2),
                self.split(state, 1),
                routes,
                strict=True,
            )
        ]
        return Unrolled(*(self.join(parts, 2) for parts in zip(*results, strict=True)))


class Actor(Team):
    """Outputs each agent's action logits, from that agent's own view."""

    def __init__(self, config: Config, spec: EnvSpec, bf16: bool = False) -> None:
        def make_head(inputs: int) -> nn.Module:
            return orthogonal(nn.Linear(inputs, spec.num_actions), gain=0.01)

        super().__init__(config, spec, make_head, central=False, bf16=bf16)
        self._masked = spec.masked

    def forward(
        self,
        atlas: Tensor,
        observation: Observation[Tensor],
        starts: Tensor,
        state: Tensor,
        routing: Tensor | None = None,
    ) -> Unrolled:
        unrolled = super().forward(atlas, observation, starts, state, routing)
        if not self._masked:
            return unrolled
        # Finite, so that a forbidden action adds 0 to the entropy and not NaN.
        return unrolled._replace(
            outputs=unrolled.outputs.masked_fill(observation.extras == 0, -1e9)
        )


class Critic(Team):
    """Outputs a normalised value of each agent's own reward: `outputs.flatten(2)` is by agent."""

    def __init__(self, config: Config, spec: EnvSpec, bf16: bool = False) -> None:
        algo, central = config.algo, config.algo.name == "mappo"

        def make_head(inputs: int) -> nn.Module:
            outputs = spec.num_agents if central else 1
            return ValueHead(inputs, outputs, algo.value_norm, algo.value_norm_decay)

        super().__init__(config, spec, make_head, central=central, bf16=bf16)
        self._heads = [cast(ValueHead, network.head) for network in self.networks]

    def statistics(self) -> tuple[Tensor, Tensor]:
        """The mean and standard deviation of each agent's targets."""
        by_head = [
            torch.stack([head.mean, head.std]).expand(-1, size)
            for head, size in zip(self._heads, self.sizes, strict=True)
        ]
        mean, std = self.join(by_head, 1)
        return mean, std

    def normalize(self, values: Tensor) -> Tensor:
        mean, std = self.statistics()
        return (values - mean) / std

    def values(self, unrolled: Unrolled) -> Tensor:
        """`[time, env, agent]`, in the units of the reward."""
        mean, std = self.statistics()
        return mean + std * unrolled.outputs.flatten(2)

    def observe(self, returns: Tensor) -> None:
        """Updates each head's statistics with its agents' `returns[time, env, agent]`."""
        for head, own in zip(self._heads, self.split(returns, 2), strict=True):
            head.observe(own.reshape(-1, len(head.mean)))


class Agents(nn.Module):
    """All that is learned."""

    def __init__(self, config: Config, spec: EnvSpec, bf16: bool = False) -> None:
        super().__init__()
        self.actor = Actor(config, spec, bf16)
        self.critic = Critic(config, spec, bf16)
