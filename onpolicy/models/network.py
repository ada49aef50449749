"""A policy or a value function: an encoder, a recurrent core and an output layer.

Tensors are `[time, env, agent, ...]` throughout, where the agents are those of the network.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from onpolicy.config import Config
from onpolicy.envs.protocol import EnvSpec, Observation
from onpolicy.models.census import Census
from onpolicy.models.cores import make_core
from onpolicy.models.distributions import ActionDistribution, Categorical, Gaussian
from onpolicy.models.encoders import EncoderInput, make_encoder
from onpolicy.models.layers import RELU_GAIN, WideLinear, layer_norm, orthogonal
from onpolicy.models.popart import ValueHead


class Unrolled(NamedTuple):
    """What a network computed at each step."""

    outputs: Tensor  # a policy's logits, `[time, env, agent, action]`, or a critic's values
    features: Tensor  # [time, env, agent, feature] the hidden state that the output layer read
    states: Tensor  # [time, env, agent, slot, cell state] after each step
    routing: Tensor  # [time, env, agent, slot, routing]


class Network(nn.Module):
    """Serves some of a game's agents. It keeps a recurrent state for each of its `streams`."""

    agents: Tensor

    def __init__(
        self, config: Config, spec: EnvSpec, agents: Sequence[int], given: EncoderInput
    ) -> None:
        super().__init__()
        self.register_buffer("agents", torch.tensor(agents), persistent=False)
        self.serves_all, self.streams = len(agents) == spec.num_agents, len(agents)
        self.encoder = make_encoder(config.encoder, given)
        self.core = make_core(config.arch, self.encoder.grid, self.encoder.channels)

    def own(self, steps: Tensor) -> Tensor:
        """Picks this network's agents out of `[time, env, agent, ...]`."""
        return steps if self.serves_all else steps.index_select(2, self.agents)

    def own_observation(self, observation: Observation[Tensor]) -> Observation[Tensor]:
        return observation.map_agents(self.own)

    def blank_state(self, *batch: int) -> Tensor:
        """Returns room for states. Its contents never matter, because episodes begin by a reset."""
        return self.core.initial.new_zeros(*batch, self.streams, *self.core.state_shape)

    def unroll(
        self,
        atlas: Tensor,
        frames: Tensor,
        extras: Tensor,
        starts: Tensor,
        state: Tensor,
        routing: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Runs the encoder and the core from `state[env, stream, ...]` through the frames.

        Returns the features, the states and the routing.
        """
        time, envs, streams = frames.shape[:3]
        inputs = self.core.embed(self.encoder(atlas, frames.flatten(0, 2), extras.flatten(0, 2)))
        states, routes = self.core.unroll(
            inputs.unflatten(0, (time, envs * streams)),
            starts[:, :, None].expand(-1, -1, streams).flatten(1),
            state.flatten(0, 1),
            None if routing is None else routing.flatten(1, 2),
        )
        states = states.unflatten(1, (envs, streams))
        return self.core.output(states), states, routes.unflatten(1, (envs, streams))

    @property
    def activation_bytes(self) -> float:
        """Estimates what the forward and backward passes hold for one env step."""
        return 4 * self.streams * (4 * self.encoder.floats_per_frame + 30 * self.core.output_size)


class PolicyNetwork(Network):
    """Outputs each agent's action distribution, from that agent's own view."""

    def __init__(self, config: Config, spec: EnvSpec, agents: Sequence[int]) -> None:
        super().__init__(config, spec, agents, _view_input(spec))
        self.blind = config.encoder.blind
        self.kind: type[ActionDistribution] = Gaussian if spec.continuous else Categorical
        self.head = self.kind.make_head(self.core.output_size, spec.num_actions)

    def forward(
        self,
        atlas: Tensor,
        observation: Observation[Tensor],
        starts: Tensor,
        state: Tensor,
        routing: Tensor | None = None,
    ) -> Unrolled:
        views = observation.views
        if self.blind:  # Every view becomes black, or zeros.
            atlas, views = torch.zeros_like(atlas[:1]), torch.zeros_like(views)
        features, states, routes = self.unroll(
            atlas, views, _side_inputs(observation), starts, state, routing
        )
        return Unrolled(self.head(features), features, states, routes)

    def distribution(self, outputs: Tensor, observation: Observation[Tensor]) -> ActionDistribution:
        return self.kind(outputs, observation.action_mask)


class ValueNetwork(Network):
    """Outputs a normalised value of each agent's own reward, as `[time, env, agent]`.

    The core follows each agent's own view. A centralised critic also sees the world, as in the
    agent-specific global state of Yu et al. 2022, and in Melting Pot a `Census` of it. If it is
    not agent-specific, the core follows the world instead, once for all agents.
    """

    def __init__(self, config: Config, spec: EnvSpec, agents: Sequence[int]) -> None:
        algo, view = config.algo, _view_input(spec)
        world = EncoderInput(spec.world_frames, spec.world_shape, view.num_extras * len(agents))
        world_only = algo.is_centralized and not algo.agent_specific
        super().__init__(config, spec, agents, world if world_only else view)
        self.world_only, self.streams = world_only, 1 if world_only else len(agents)
        inputs, self.world, self.census = self.core.output_size, None, None
        if algo.is_centralized and algo.agent_specific:
            self.world = WorldSummary(config, world)
            inputs += config.arch.input_size
            if algo.census and spec.world_frames == "tiles":
                self.census = Census(algo.census)
                inputs += algo.census
        self.head = ValueHead(inputs, len(agents) if world_only or algo.scale_by_agent else 1, algo)

    def forward(
        self,
        atlas: Tensor,
        observation: Observation[Tensor],
        starts: Tensor,
        state: Tensor,
        routing: Tensor | None = None,
    ) -> Unrolled:
        frames, extras = observation.views, _side_inputs(observation)
        if self.world_only:
            frames, extras = observation.world[:, :, None], extras.flatten(2)[:, :, None]
        features, states, routes = self.unroll(atlas, frames, extras, starts, state, routing)
        shared = []  # what all the streams are told of the world
        if self.world is not None:
            shared.append(self.world(atlas, observation.world, extras.flatten(2)))
        if self.census is not None:
            shared.append(self.census(atlas, observation.world))
        copies = (each[:, :, None].expand(-1, -1, self.streams, -1) for each in shared)
        features = torch.cat([features, *copies], -1)
        # Each agent's value is its own output of its own stream. A single one serves them all.
        by_stream = self.head(features).expand(-1, -1, len(self.agents), len(self.agents))
        return Unrolled(by_stream.diagonal(dim1=2, dim2=3), features, states, routes)


class WorldSummary(nn.Module):
    """Encodes the whole world into one vector for each `[time, env]`."""

    def __init__(self, config: Config, given: EncoderInput) -> None:
        super().__init__()
        self.encoder = make_encoder(config.encoder, given)
        inputs = math.prod(self.encoder.grid) * self.encoder.channels
        self.linear = orthogonal(WideLinear(inputs, config.arch.input_size), RELU_GAIN)

    def forward(self, atlas: Tensor, world: Tensor, extras: Tensor) -> Tensor:
        features = self.encoder(atlas, world.flatten(0, 1), extras.flatten(0, 1))
        return layer_norm(self.linear(features.flatten(1))).relu().unflatten(0, world.shape[:2])


def _view_input(spec: EnvSpec) -> EncoderInput:
    return EncoderInput(
        spec.frames, spec.view_shape, spec.num_extras + spec.masked * spec.num_actions
    )


def _side_inputs(observation: Observation[Tensor]) -> Tensor:
    """Networks are told the extras and, in a game that has one, the action mask."""
    extras, mask = observation.extras, observation.action_mask
    return extras if mask is None else torch.cat([extras, mask.to(extras.dtype)], -1)
