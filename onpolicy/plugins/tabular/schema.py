"""The tabular runner's keys. The values live in `conf/`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt
from pydantic.dataclasses import dataclass

from onpolicy.config import STRICT, Fraction, RunConfig, check_weights
from onpolicy.errors import UserError, suggest

Who = Literal["nobody", "agent_1", "agent_2", "both"]
Place = Annotated[list[int], Field(min_length=2, max_length=2)]  # x, y

SIGNALS = ("fitness", "external", "internal")
_MAX_POINTS = 10**8  # of all the trials' curves


@dataclass(frozen=True, config=STRICT)
class Scenario:
    map: str
    food: Annotated[list[Place], Field(min_length=1)]
    starts: Annotated[list[Place], Field(min_length=2, max_length=2)]
    clash: Who
    weights: list[float] | None = None


@dataclass(frozen=True, config=STRICT)
class ForagingConfig:
    scenario: Annotated[str, Field(pattern=r"^[\w-]+$")]  # goes into the default run_dir
    hungry_after: Annotated[int, Field(ge=2, le=10**6)]
    hunger_penalty: NonNegativeFloat
    reposition: Literal["both", "eaters"]
    ate_last_at_first: Who
    favoured: Literal["agent_1", "agent_2"]
    scenarios: dict[str, Scenario]

    def __post_init__(self) -> None:
        if self.scenario not in self.scenarios:
            names = suggest(self.scenario, self.scenarios)
            raise UserError(f"Unknown env.scenario {self.scenario}. {names}")
        # The others are no part of this run.
        object.__setattr__(self, "scenarios", {self.scenario: self.scenarios[self.scenario]})


@dataclass(frozen=True, config=STRICT)
class SignalsConfig:
    weights: list[float] | list[list[float]]
    fitness_of: Literal["new_status", "old_status"]
    failed_attempt_counts: bool

    def __post_init__(self) -> None:
        if not self.is_per_agent:
            check_weights("reward.weights", self.by_agent[0], SIGNALS)
            return
        if len(self.weights) != 2:
            raise UserError(f"reward.weights has {len(self.weights)} lists, for 2 agents.")
        for agent, weights in enumerate(self.by_agent, 1):
            check_weights(f"reward.weights of agent {agent}", weights, SIGNALS)

    @property
    def is_per_agent(self) -> bool:
        return any(isinstance(item, list) for item in self.weights)

    @property
    def by_agent(self) -> list[list[float]]:
        shared = [item for item in self.weights if not isinstance(item, list)]
        return [item for item in self.weights if isinstance(item, list)] or [shared, shared]


@dataclass(frozen=True, config=STRICT)
class SweepingConfig:
    alpha: Annotated[float, Field(gt=0, le=1)]
    gamma: Annotated[float, Field(ge=0, lt=1)]
    exploration_decay: Annotated[float, Field(ge=1)]
    initial_q: float
    ties: Literal["random", "first"]
    reward_model: Literal["mean", "latest"]
    backups: Annotated[int, Field(ge=1, le=1000)]
    backup: Literal["sampled", "expected"]
    threshold: NonNegativeFloat
    queue: Literal["fresh", "distinct", "kept"]
    repeat_backups: bool


@dataclass(frozen=True, config=STRICT)
class SearchConfig:
    levels: Annotated[int, Field(ge=1, le=30)]
    trials_per_round: Annotated[int, Field(ge=1, le=1000)]
    finalists: PositiveInt


@dataclass(frozen=True, config=STRICT)
class InvasionConfig:
    levels: Annotated[int, Field(ge=1, le=4)]
    relatedness: Fraction


@dataclass(frozen=True, config=STRICT, kw_only=True)
class TabularConfig(RunConfig):
    task: Literal["trials", "search", "invasion", "plan"]
    total_steps: Annotated[int, Field(ge=1, le=2 * 10**9)]
    trials: Annotated[int, Field(ge=1, le=10**5)]
    log_every: PositiveInt
    env: ForagingConfig
    reward: SignalsConfig
    algo: SweepingConfig
    search: SearchConfig
    invasion: InvasionConfig

    def __post_init__(self) -> None:
        if self.trials * self.total_steps / self.log_every > _MAX_POINTS:
            raise UserError(f"That would log over {_MAX_POINTS:,} points. Raise log_every.")
        if self.task == "invasion" and self.reward.is_per_agent:
            raise UserError("task=invasion takes one list of reward.weights: the residents'.")
        if self.task in ("search", "invasion") and self.trials < 2:
            raise UserError(f"task={self.task} needs 2 trials or more, for its standard errors.")

    @property
    def name(self) -> str:
        return f"{self.env.scenario}/{self.task}"
