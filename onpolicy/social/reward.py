"""What agents learn from: a weighted sum of named signals."""

import numpy as np
import pydantic

from onpolicy.config import RewardConfig
from onpolicy.envs.protocol import EnvSpec, Step, VectorEnv
from onpolicy.errors import UserError, suggest
from onpolicy.plugging import find_subclass
from onpolicy.social import cooking, l_signals, ownership, signals
from onpolicy.social.signals import Signal

SIGNALS: dict[str, type[Signal]] = {
    "own": signals.Own,
    "collective": signals.Collective,
    "event": signals.EventCount,
    "envy": signals.Envy,
    "guilt": signals.Guilt,
    "orientation": signals.Orientation,
    "fitness": l_signals.Fitness,
    "external": l_signals.External,
    "internal": l_signals.Internal,
    "settling": ownership.Settling,
    "seizing": ownership.Seizing,
    "violence": ownership.Violence,
    "useful_item": cooking.UsefulItem,
}


class Reward:
    def __init__(self, config: RewardConfig, env: VectorEnv) -> None:
        kinds = list(map(_find, config.signals))
        known = {option for kind in kinds for option in kind.model_fields}
        for option in config.options.keys() - known:
            hint = suggest(option, known) if known else "They take none."
            raise UserError(f"No signal of this reward has the option {option}. {hint}")
        self._terms: list[tuple[float, Signal]] = []
        for name, kind, weight in zip(config.signals, kinds, config.weights, strict=True):
            signal = _build(name, kind, config, env.spec)
            if weight:
                _request_facts(name, kind.needs, env)
                self._terms.append((weight, signal))
        self.memory = np.zeros((len(self._terms), env.num_envs, env.spec.num_agents))

    def __call__(self, step: Step) -> np.ndarray:
        """`[env, agent]`. Call it once for each step."""
        total = np.zeros(self.memory.shape[1:])
        for (weight, signal), memory in zip(self._terms, self.memory, strict=True):
            total += weight * signal(step, memory)
        self.memory[:, step.terminated | step.truncated] = 0
        return total


def _find(name: str) -> type[Signal]:
    if name in SIGNALS:
        return SIGNALS[name]
    if "." not in name:
        raise UserError(
            f"Unknown reward signal {name}. {suggest(name, SIGNALS)} "
            "Name one of your own as module.Class."
        )
    return find_subclass("reward signal", name, Signal)


def _build(name: str, kind: type[Signal], config: RewardConfig, spec: EnvSpec) -> Signal:
    agents, events = spec.num_agents, [event.name.lower() for event in spec.events]
    try:
        signal = kind(**config.options)
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        raise UserError(
            f"Bad reward.options.{error['loc'][0]} for the signal {name}: {error['msg']}."
        ) from None
    if isinstance(signal, signals.Orientation) and np.shape(signal.degrees) not in ((), (agents,)):
        raise UserError(f"reward.options.degrees must be one number, or one for each of {agents}.")
    for event in signal.names if isinstance(signal, signals.EventCount) else ():
        if event not in events:
            hint = suggest(event, events) if events else "It reports none."
            raise UserError(f"This game has no event {event} for reward.options.event. {hint}")
    return signal


def _request_facts(name: str, needs: tuple[str, ...], env: VectorEnv) -> None:
    if not needs:
        return
    if missing := [fact for fact in needs if fact not in env.fact_names]:
        raise UserError(
            f"The reward signal {name} needs {missing[0]}, which the {env.backend} backend does "
            "not give for this game. Only the native engine does, for the game it is of."
        )
    env.report_facts()
