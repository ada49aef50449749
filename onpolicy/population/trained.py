"""A run's policies, loaded from a checkpoint to play in fp32 without learning."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.config import Config, EnvConfig, PettingZooConfig, parse
from onpolicy.envs.backends import game_spec, make_substrate
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.protocol import EnvSpec, Observation
from onpolicy.envs.smoothed import with_smoothed_rewards
from onpolicy.errors import UserError, suggest
from onpolicy.models.agents import Actor
from onpolicy.models.distributions import Gaussian
from onpolicy.models.network import PolicyNetwork, Unrolled
from onpolicy.models.policy import DeviceAtlas, as_tensor
from onpolicy.population.players import Turn
from onpolicy.population.seats import TrainingSeats
from onpolicy.runs.checkpoint import checkpoint_at, fingerprint_of, load_weights
from onpolicy.runs.fingerprint import fingerprints
from onpolicy.runs.folder import run_folder_of, stored_provenance
from onpolicy.runs.trust import code_to_import, refuse_foreign_code

STATES = "states"  # In a network's memory, this has the recurrent states as `[env, agent, ...]`.


class NetworkPlayer:
    """One trained network. It plays on the device that it is on."""

    is_bot = False

    def __init__(
        self, network: PolicyNetwork, name: str, key: str, sees_withheld: bool, num_extras: int
    ) -> None:
        self.network, self.name, self.sees_withheld = network, name, sees_withheld
        self.num_extras = num_extras  # Any further ones are smoothed rewards, for other players.
        self.key = key  # Unlike the name, this stays the same when the run is moved.

    def act(self, turn: Turn, random: np.random.Generator) -> np.ndarray:
        states = self.states(turn.memory, int(turn.envs.max()), int(turn.agents.max()))
        self.last = self.forward(turn, states[turn.envs, turn.agents])
        states[turn.envs, turn.agents] = self.last.states[0, :, 0]
        return self.sample(self.last.outputs[0, :, 0].cpu(), turn.action_mask, random)

    def states(self, memory: dict[Any, Any], env: int, agent: int) -> Tensor:
        """Returns the recurrent states in a memory, after making room there for that seat."""
        core = self.network.core
        if STATES not in memory:
            memory[STATES] = core.initial.new_zeros(0, 0, *core.state_shape)
        envs, agents = np.maximum(np.subtract((env + 1, agent + 1), memory[STATES].shape[:2]), 0)
        if envs or agents:
            memory[STATES] = torch.nn.functional.pad(
                memory[STATES], (0, 0, 0, 0, 0, agents, 0, envs)
            )
        return memory[STATES]

    @torch.no_grad()
    def forward(self, turn: Turn, states: Tensor) -> Unrolled:
        """Takes one step, with each seat as an env of its own."""
        device = states.device
        extras = turn.extras[:, : self.num_extras]
        seen = Observation(turn.views, turn.views[:0], extras, turn.action_mask)
        observation = seen.map(lambda field: as_tensor(field)[None, :, None].to(device))
        atlas = turn.memory.setdefault("atlas", DeviceAtlas(device)).follow(turn.atlas)
        starts = torch.from_numpy(turn.starts)[None].to(device)
        return self.network(atlas, observation, starts, states[:, None])

    def sample(
        self, outputs: Tensor, mask: np.ndarray | None, random: np.random.Generator
    ) -> np.ndarray:
        distribution = self.network.kind(outputs, None if mask is None else torch.from_numpy(mask))
        if isinstance(distribution, Gaussian):
            noise = random.standard_normal(distribution.mean.shape)
        else:
            noise = random.gumbel(size=outputs.shape)
        return distribution.sample(torch.from_numpy(noise)).numpy()


class TrainedTeam:
    """The policies of one actor. Calling it with a role returns those that may play that role."""

    def __init__(
        self, config: Config, game: EnvSpec, weights: Mapping[str, Tensor], name: str
    ) -> None:
        """`weights` are those of `Agents`, and `game` is the one that they were trained on."""
        self.config, self.spec, self.name = config, game, name
        self.seats = seats = TrainingSeats(config, game)
        with torch.random.fork_rng([]):  # Making networks must not disturb a run's random numbers.
            self.actor = Actor(config, seats.spec, profiles=seats.profiles).requires_grad_(False)
        self.weights = {key: each for key, each in weights.items() if key.startswith("actor.")}
        own = {key.removeprefix("actor."): each for key, each in self.weights.items()}
        load_weights(self.actor, own, f"The actor in {name} does not fit this game or today's code")
        self.fingerprint = fingerprint_of(self.weights)
        sees_withheld = isinstance(config.env, EnvConfig) and config.env.observations == "substrate"
        self.players: list[NetworkPlayer] = []
        self.by_seat: dict[int, NetworkPlayer] = {}  # as in training
        for index, network in enumerate(self.actor.networks):
            label, key = name + self._suffix(index), f"{self.fingerprint}/{index}"
            self.players.append(NetworkPlayer(network, label, key, sees_withheld, game.num_extras))
            self.by_seat |= {seats.learning[a]: self.players[-1] for a in network.agents.tolist()}

    def _suffix(self, index: int) -> str:
        """Tells a run's policies apart: by their kinds, and by their numbers within a kind."""
        kinds = [self.seats.profiles[int(each.agents[0])].kind for each in self.actor.networks]
        kind = kinds[index]
        suffix = f":{kind}" if len(set(kinds)) > 1 else ""
        return suffix + (f"#{kinds[:index].count(kind)}" if kinds.count(kind) > 1 else "")

    def keep_kind(self, kind: str) -> None:
        """From now on, only that kind's policies play."""
        if kind not in (known := self.seats.rewards):
            raise UserError(f"No kind named {kind} learned in {self.name}. {suggest(kind, known)}")
        self.by_seat = {s: each for s, each in self.by_seat.items() if self.seats.kinds[s] == kind}
        self.players = list(dict.fromkeys(self.by_seat.values()))

    def trained_for(self, role: str) -> list[NetworkPlayer]:
        """A policy plays the roles that it was trained in. One for all roles plays any role."""
        policies, roles = self.config.algo.policies, self.spec.roles
        if policies == "shared" or (policies == "auto" and len(set(roles)) == 1):
            return self.players
        return list(dict.fromkeys(p for seat, p in self.by_seat.items() if roles[seat] == role))

    def __call__(self, role: str) -> list[NetworkPlayer]:
        if not (players := self.trained_for(role)):
            raise UserError(f"{self.name} has no policy for the role {role}.")
        return players


class TrainedRun(TrainedTeam):
    """A team that is read from a run's folder, or from one of its checkpoints."""

    substrate: Substrate  # These two are missing from a run on a PettingZoo game.
    game: EnvConfig

    def __init__(
        self,
        path: str | Path,
        trust_code: bool = False,
        key: str = "run_dir",
        came_with: Sequence[Path] = (),
        pettingzoo: EnvSpec | None = None,
    ) -> None:
        """`key` is the setting that named the run. Code in the folders `came_with` is as foreign
        as code in the run's own. A PettingZoo run takes its sizes from the game being played.
        """
        self.path = Path(path).expanduser()
        checkpoint = checkpoint_at(self.path, key)
        config = parse(checkpoint["config"], Config)
        if isinstance(config.env, EnvConfig) == bool(pettingzoo):
            other = "a PettingZoo game" if pettingzoo else "Melting Pot"
            raise UserError(f"{self.path} was trained on {config.env.title}, not on {other}.")
        _check_named_code(checkpoint["config"], [run_folder_of(self.path), *came_with], trust_code)
        if isinstance(config.env, EnvConfig):
            self.game, self.substrate = config.env, make_substrate(config.env)
        spec = pettingzoo or game_spec(self.substrate)
        if isinstance(config.env, EnvConfig) and config.env.smoothed_rewards is not None:
            spec = with_smoothed_rewards(spec)
        super().__init__(config, spec, checkpoint["learner"]["weights"], str(self.path))
        self.updates: int = checkpoint["learner"]["updates"]

    def require_fit(self, game: EnvConfig | PettingZooConfig, spec: EnvSpec) -> None:
        if isinstance(game, PettingZooConfig):
            differences = {"factory": self.config.env.title != game.title}
        elif game != self.game:
            substrate = make_substrate(game)
            shown = self.game.smoothed_rewards, self.spec.num_agents
            differences = {
                "view": self.spec.view_shape != spec.view_shape,
                "actions": _action_names(self.substrate) != _action_names(substrate),
                "other observations": self.substrate.extra_names != substrate.extra_names
                or _own_extras(self.game, self.spec) != _own_extras(game, spec),
                "env.smoothed_rewards, or the number of players whose rewards it shows": (
                    shown[0] is not None and shown != (game.smoothed_rewards, spec.num_agents)
                ),
            }
        else:
            return
        for what in filter(differences.__getitem__, differences):
            raise UserError(
                f"{self.path} was trained on {self.config.env.title}, and cannot play "
                f"{game.title}: the two differ in their {what}."
            )


def code_of_policies(config: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Policies that only play import neither their rewards nor their PettingZoo game."""
    for key, name in code_to_import(config):
        if not key.endswith(("reward.signals", "env.factory")):
            yield key, name


def _check_named_code(config: dict[str, Any], folders: list[Path], trust_code: bool) -> None:
    """Refuses code that came with the run, and says if the user's own has changed since."""
    earlier = stored_provenance(folders[0])
    for key, name in code_of_policies(config):
        for folder in () if trust_code else folders:
            refuse_foreign_code(key, name, folder)
        if earlier and not name.startswith("onpolicy."):
            for part, now in fingerprints(name).items():
                if earlier.code.get(part, now) != now:
                    print(f"{part} has changed since {folders[0]} was trained.", file=sys.stderr)


def _own_extras(game: EnvConfig, spec: EnvSpec) -> int:
    """Counts the extras that come from the game itself."""
    return spec.num_extras - spec.num_agents * (game.smoothed_rewards is not None)


def _action_names(substrate: Substrate) -> list[dict[str, int]]:
    return [
        {key: value for key, value in action.items() if value}
        for action in substrate.config.action_set
    ]
