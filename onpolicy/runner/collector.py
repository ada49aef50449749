"""Fills the rollout buffer (Algorithm 1, lines 4 to 17)."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from onpolicy.algorithms.buffer import Memory, Rollout
from onpolicy.algorithms.ranks import Ranks
from onpolicy.config import Config
from onpolicy.envs.protocol import Observation, ReplayDiverged, Step, VectorEnv
from onpolicy.envs.smoothed import ShowingRewards
from onpolicy.models.agents import Agents, Appraisal, Decision
from onpolicy.models.graphs import Graphed
from onpolicy.models.policy import DeviceAtlas, as_tensor
from onpolicy.population.partners import PartneredEnv, Partners
from onpolicy.population.rewards import RewardsByKind
from onpolicy.runner.episodes import Episode, EpisodeTracker
from onpolicy.runner.staging import ObservationStaging
from onpolicy.social.exploration import RarityBonus
from onpolicy.social.outcomes import absent


class Collector:
    """Plays the envs. Episodes and recurrent states run on from one rollout to the next.

    Steps and episodes are of all the game's seats. The rollout has only those that learn.
    """

    def __init__(
        self, config: Config, env: VectorEnv, agents: Agents, rollout: Rollout, partners: Partners
    ) -> None:
        self.config, self.env, self.rollout = config, env, rollout
        self._agents = agents
        self._learning = partners.seats.learning
        self._partnered = PartneredEnv(env, partners, config.seed)
        self._has_frozen = bool(partners.seats.frozen)
        self.reward = RewardsByKind(partners.seats, env)
        self.bonus = RarityBonus(config.bonus, env.spec) if config.exploration else None
        describe = self._partnered.describe if config.population else None
        self.tracker = EpisodeTracker(env.num_envs, env.spec, describe)
        self.game_reward = 0.0  # per learning agent and step, in the last rollout
        self._act, self._appraise = Graphed(agents.actor.act), Graphed(agents.critic.appraise)
        self._staging = ObservationStaging(rollout, config.cuda.pinned)
        self._atlas = DeviceAtlas(rollout.device)
        self._past_rewards = np.zeros(rollout.rewards.shape[1:], np.float32)
        # Envs start together, and episodes of a fixed length would keep them in step for ever.
        # Each update would then see one phase of the game. So each restarts once, at its own time.
        self._ranks = ranks = Ranks()
        numbers = np.arange(env.num_envs) * ranks.count + ranks.rank
        self._restart_at = numbers * config.algo.stagger // (env.num_envs * ranks.count)

    def start(self) -> None:
        """Starts the envs afresh, or where a loaded state left them."""
        try:
            observation = self._partnered.start(replays := self.tracker.replays())
        except ReplayDiverged:
            self._drop_episodes()
            observation = self._partnered.start(replays := self.tracker.replays())
        self._stage(-1, observation)
        self._staging.deliver(-1, np.array([len(replay.actions) == 0 for replay in replays]))
        self.rollout.atlas = self._atlas.follow(self.env.atlas)
        self._absent = absent(observation, self.env.atlas)

    def _drop_episodes(self) -> None:
        """The stored returns and memories belong to episodes that cannot be brought back."""
        print(
            f"{self.config.env.title} does not repeat its episodes from their seeds. Training goes "
            "on with new episodes, so it will not equal a run that was never stopped.",
            file=sys.stderr,
        )
        self.tracker.drop_episodes()
        self._past_rewards[:] = self.reward.memory[:] = 0
        self._restart_at += self.tracker.env_steps // self.env.num_envs  # Stagger them again.

    @torch.no_grad()
    def act(self, progress: float = 0) -> list[Episode]:
        """Plays one rollout, `progress` of the way through the run. Returns its episodes."""
        rollout, played = self.rollout, self.tracker.env_steps // self.env.num_envs
        rollout.carry_over()
        self._partnered.reseed(self.config.seed, self._ranks.rank, played)
        self._steps: list[Step] = []
        self._evaluated = 0
        episodes, rewards = [], []
        self._choose(0)
        for time in range(rollout.length):
            actions = rollout.actions[time].to("cpu", copy=True).numpy()
            if self.config.cuda.overlap:
                self._evaluate_until(time)  # A GPU works through this while the envs step.
            cut = self._restart_at == played + time + 1
            step = self._step_envs(time, actions, cut if cut.any() else None)
            self._staging.deliver(time + 1, step.terminated | step.truncated)
            rollout.atlas = self._atlas.follow(self.env.atlas)
            if time + 1 < rollout.length:
                self._choose(time + 1)  # A GPU works on this while the host keeps the books.

            episodes += self.tracker.record(step, self._absent, cut & step.truncated)
            self._absent = absent(step.observation, self.env.atlas)
            bonus = self.bonus(step, progress)[:, self._learning] if self.bonus else 0
            rewards.append(self.reward(step) + bonus)
            self._steps.append(step)
        self._store_outcomes(np.stack(rewards, dtype=np.float32))
        return episodes

    def _step_envs(self, time: int, actions: np.ndarray, cut: np.ndarray | None) -> Step:
        if not self._has_frozen:  # The envs write straight to where the rollout takes frames from.
            step = self.env.step(actions, self._staging.frames(time + 1), cut)
            return step._replace(actions=actions)
        step = self._partnered.step(actions, cut)
        self._stage(time + 1, step.observation)
        return step

    def _stage(self, time: int, observation: Observation[np.ndarray]) -> None:
        own = self._partnered.of_learners(observation)
        for room, field in zip(self._staging.frames(time).arrays(), own.arrays(), strict=True):
            room[:] = field

    def _choose(self, time: int) -> None:
        rollout = self.rollout
        states = [memory.states[time] for memory in rollout.actor]
        decision = self._act(rollout.atlas, *rollout.steps(time, time + 1), states)
        rollout.actions[time], rollout.log_probs[time] = decision.actions[0], decision.log_probs[0]
        _remember(rollout.actor, time, decision)

    def _store_outcomes(self, rewards: np.ndarray) -> None:
        """Copies the rollout's rewards and episode ends to the device."""
        terminated = np.stack([step.terminated for step in self._steps])
        truncated = np.stack([step.truncated for step in self._steps])
        past_rewards, gamma = np.empty_like(rewards), self.config.algo.gamma
        for time, continuing in enumerate(~(terminated | truncated)[..., None]):
            past_rewards[time] = self._past_rewards
            self._past_rewards = (gamma * self._past_rewards + rewards[time]) * continuing
        self.rollout.rewards[:] = torch.from_numpy(rewards)
        self.rollout.past_rewards[:] = torch.from_numpy(past_rewards)
        self.rollout.terminated[:] = torch.from_numpy(terminated)
        self.rollout.truncated[:] = torch.from_numpy(truncated)
        earned = [step.rewards.take(self._learning, 1).mean() for step in self._steps]
        self.game_reward = float(np.mean(earned))

    @torch.no_grad()
    def evaluate(self) -> None:
        """Adds the critic's values. No action depends on them, so they are made chunk by chunk."""
        rollout = self.rollout
        self._evaluate_until(rollout.length)
        last = rollout.steps(rollout.length, rollout.length + 1)
        states = [memory.states[-1] for memory in rollout.critic]
        rollout.next_values[:-1] = rollout.values[1:]
        rollout.next_values[-1:] = self._appraise(rollout.atlas, *last, states).values
        self._evaluate_final_frames()

    def _evaluate_until(self, time: int) -> None:
        """Adds the values of the whole chunks before that time."""
        rollout, length = self.rollout, self.rollout.chunk_length
        for start in range(self._evaluated, time - length + 1, length):
            stop = self._evaluated = start + length
            states = [memory.states[start] for memory in rollout.critic]
            appraisal = self._appraise(rollout.atlas, *rollout.steps(start, stop), states)
            rollout.values[start:stop] = appraisal.values
            _remember(rollout.critic, start, appraisal)

    def _evaluate_final_frames(self) -> None:
        """An episode that was cut short would have gone on, so its last frame has a value."""
        rollout, size = self.rollout, self.rollout.num_envs
        places = np.flatnonzero([step.truncated for step in self._steps])  # time * envs + env
        if not len(places):
            return
        frames = Observation.concatenate([step.final for step in self._steps])
        frames = self._partnered.of_learners(frames)
        continuing = torch.zeros_like(rollout.starts[:1])
        for start in range(0, len(places), size):
            # The last frame is repeated to fill the batch, so that its shape is always the same.
            rows = np.arange(start, start + size).clip(max=len(places) - 1)
            batch = frames.select(rows).map(lambda field: as_tensor(field)[None].to(rollout.device))
            chosen = torch.from_numpy(places[rows]).to(rollout.device)
            states = [m.states[1:].flatten(0, 1).index_select(0, chosen) for m in rollout.critic]
            values = self._appraise(rollout.atlas, batch, continuing, states).values[0]
            count = len(places) - start
            rollout.next_values.flatten(0, 1).index_copy_(0, chosen[:count], values[:count])

    def state_dict(self) -> dict[str, Any]:
        state = {
            "episodes": self.tracker.state_dict(),
            # Its order is the order in which gradients are summed, so an exact resume needs it.
            "atlas": torch.tensor(self.env.atlas.pixels),
            "states": {name: state.to("cpu", copy=True) for name, state in self._last_states()},
            "past_rewards": torch.tensor(self._past_rewards),
            "reward_memory": torch.tensor(self.reward.memory),
            "bonus": self.bonus.state_dict() if self.bonus else {},
        }
        if self._has_frozen:
            state["partners"] = self._partnered.state_dict()
        if isinstance(self.env, ShowingRewards):
            state["smoothed_rewards"] = torch.tensor(self.env.smoothed)
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.tracker.load_state_dict(state["episodes"])
        self.env.atlas.encode(state["atlas"].numpy())
        for name, last in self._last_states():
            last.copy_(state["states"][name])
        self._past_rewards = state["past_rewards"].numpy()
        self.reward.memory[:] = np.asarray(state["reward_memory"])
        if self.bonus:
            self.bonus.load_state_dict(state["bonus"])
        if self._has_frozen:
            self._partnered.load_state_dict(state["partners"])
        if isinstance(self.env, ShowingRewards):
            self.env.smoothed[:] = state["smoothed_rewards"].numpy()

    def _last_states(self) -> Iterator[tuple[str, torch.Tensor]]:
        """Yields a view of each agent's recurrent state, under a name such as `actor.3`."""
        for team in ("actor", "critic"):
            networks, memories = getattr(self._agents, team).networks, getattr(self.rollout, team)
            for network, memory in zip(networks, memories, strict=True):
                for stream, agent in enumerate(network.agents.tolist()[: network.streams]):
                    yield f"{team}.{agent}", memory.states[-1, :, stream]


def _remember(memories: list[Memory], time: int, result: Decision | Appraisal) -> None:
    """Stores the states and routing of each network's steps from that time on."""
    for memory, states, routing in zip(memories, result.states, result.routing, strict=True):
        memory.states[time + 1 : time + 1 + len(states)] = states
        memory.routing[time : time + len(routing)] = routing
