"""Fills the rollout buffer (Algorithm 1, lines 4 to 17)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.algorithms.buffer import Rollout
from onpolicy.envs.protocol import Observation, VectorEnv
from onpolicy.models.agents import Agents
from onpolicy.runner.episodes import Episode, EpisodeTracker


class Collector:
    """Episodes and recurrent states run on from one rollout to the next."""

    def __init__(self, env: VectorEnv, agents: Agents, rollout: Rollout, gamma: float) -> None:
        self.gamma = gamma
        self.env = env
        self.actor, self.critic = agents.actor, agents.critic
        self.rollout = rollout
        self.tracker = EpisodeTracker(env.num_envs, env.spec.num_agents)
        self.atlas = torch.tensor(env.atlas.pixels, device=rollout.device)
        self._actor_state = self.actor.blank_state(env.num_envs)
        self._critic_state = self.critic.blank_state(env.num_envs)
        self._past_rewards = torch.zeros_like(rollout.rewards[0])

    def start(self) -> None:
        """Starts the envs: afresh, or where a loaded state left them."""
        replays = self.tracker.replays()
        starts = np.array([len(replay.actions) == 0 for replay in replays])
        self._store_observation(-1, self.env.start(replays), starts)

    @torch.no_grad()
    def act(self) -> list[Episode]:
        """Plays one rollout, and returns the episodes that ended in it."""
        rollout = self.rollout
        for field in (*rollout.observations, rollout.starts):
            field[0] = field[-1]
        self._finals: dict[int, Observation[np.ndarray]] = {}
        episodes = []
        tables = self.actor.tile_tables(self.atlas)
        for time in range(rollout.length):
            if len(tables[0]) < len(self.atlas):
                added = self.actor.tile_tables(self.atlas[len(tables[0]) :])
                tables = [torch.cat(pair) for pair in zip(tables, added, strict=True)]
            actions = self._choose_actions(time, tables).cpu().numpy()
            step = self.env.step(actions)
            rollout.rewards[time] = torch.from_numpy(step.rewards)
            rollout.terminated[time] = torch.from_numpy(step.terminated)
            rollout.truncated[time] = torch.from_numpy(step.truncated)
            self._store_observation(time + 1, step.observation, step.terminated | step.truncated)
            rollout.past_rewards[time] = self._past_rewards
            self._past_rewards = self.gamma * self._past_rewards + rollout.rewards[time]
            self._past_rewards *= ~rollout.starts[time + 1, :, None]
            if step.truncated.any():
                self._finals[time] = step.final
            episodes += self.tracker.record(actions, step)
        return episodes

    @torch.no_grad()
    def evaluate(self) -> None:
        """Adds the critic's values. No action depends on them, so they are made chunk by chunk."""
        rollout, critic = self.rollout, self.critic
        tables = critic.tile_tables(self.atlas)
        final_values = {}
        for chunk, start in enumerate(range(0, rollout.length, rollout.chunk_length)):
            stop = start + rollout.chunk_length
            rollout.critic.states[chunk] = self._critic_state
            unrolled = critic(tables, *rollout.steps(start, stop), self._critic_state)
            rollout.values[start:stop] = critic.values(unrolled)
            rollout.critic.routing[start:stop] = unrolled.routing
            self._critic_state = unrolled.states[-1]
            for time in filter(self._finals.__contains__, range(start, stop)):
                state = unrolled.states[time - start, rollout.truncated[time]]
                final_values[time] = self._final_value(tables, self._finals[time], state)
        last = rollout.steps(rollout.length, rollout.length + 1)
        rollout.next_values[:-1] = rollout.values[1:]
        rollout.next_values[-1:] = critic.values(critic(tables, *last, self._critic_state))
        for time, values in final_values.items():
            rollout.next_values[time, rollout.truncated[time]] = values

    def _choose_actions(self, time: int, tables: list[Tensor]) -> Tensor:
        rollout = self.rollout
        if time % rollout.chunk_length == 0:
            rollout.actor.states[time // rollout.chunk_length] = self._actor_state
        unrolled = self.actor(tables, *rollout.steps(time, time + 1), self._actor_state)
        self._actor_state = unrolled.states[0]
        log_probs = unrolled.outputs[0].log_softmax(-1)
        # The Gumbel-max trick: a categorical sample that needs no check on the host.
        actions = (log_probs - torch.empty_like(log_probs).exponential_().log()).argmax(-1)
        rollout.actor.routing[time] = unrolled.routing[0]
        rollout.actions[time] = actions
        rollout.log_probs[time] = log_probs.gather(-1, actions[..., None]).squeeze(-1)
        return actions

    def _final_value(
        self, tables: list[Tensor], final: Observation[np.ndarray], state: Tensor
    ) -> Tensor:
        """The value of the frames on which the cap cut episodes short."""
        device = self.rollout.device
        frames = Observation(*(torch.from_numpy(field)[None].to(device) for field in final))
        continuing = torch.zeros(1, len(state), dtype=torch.bool, device=device)
        return self.critic.values(self.critic(tables, frames, continuing, state))[0]

    def _store_observation(
        self, time: int, observation: Observation[np.ndarray], starts: np.ndarray
    ) -> None:
        for stored, field in zip(self.rollout.observations, observation, strict=True):
            stored[time] = torch.from_numpy(field).to(stored.device)
        self.rollout.starts[time] = torch.from_numpy(starts)
        if len(self.atlas) < len(self.env.atlas):
            added = torch.from_numpy(self.env.atlas.pixels[len(self.atlas) :])
            self.atlas = torch.cat([self.atlas, added.to(self.atlas.device)])

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": self.tracker.state_dict(),
            # Its order is the order in which gradients are summed, so an exact resume needs it.
            "atlas": self.atlas,
            "actor_state": self._actor_state.clone(),
            "critic_state": self._critic_state.clone(),
            "past_rewards": self._past_rewards,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.tracker.load_state_dict(state["episodes"])
        self.env.atlas.encode(state["atlas"].numpy())
        self._actor_state = state["actor_state"].to(self.rollout.device)
        self._critic_state = state["critic_state"].to(self.rollout.device)
        self._past_rewards = state["past_rewards"].to(self.rollout.device)
