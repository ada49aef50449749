"""The keys that describe the networks, the algorithm and its reward."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)
from pydantic.dataclasses import dataclass

from onpolicy.config.checks import (
    STRICT,
    Fraction,
    check_weights,
    require_at_most,
    require_multiple,
)
from onpolicy.errors import UserError

Schedule = Literal["constant", "linear", "cosine"]
CellKind = Literal["gru", "lstm"]
ValueNorm = Literal["popart", "plain", "none"]
Policies = Literal["auto", "shared", "per_role", "per_agent"]


@dataclass(frozen=True, config=STRICT)
class CudaConfig:
    """Ways to go faster on a GPU. Each is off until its gain has been measured."""

    graphs: bool | Literal["auto"] = False
    pinned: bool = False
    fused_adam: bool = False
    overlap: bool = False
    compile: bool = False


@dataclass(frozen=True, config=STRICT)
class EncoderConfig:
    tile_channels: PositiveInt
    channels: PositiveInt
    kernel: PositiveInt
    stride: PositiveInt
    max_side: PositiveInt | None
    tile_norm: bool = True
    centre: bool = True
    extras_last: bool = True
    blind: bool = False
    target: str | None = None  # module.Class
    options: dict[str, Any] = Field(default_factory=dict)

    def __post_init__(self) -> None:
        require_at_most("encoder.stride", self.stride, "encoder.kernel", self.kernel)


@dataclass(frozen=True, config=STRICT)
class Arch:
    name: Annotated[str, Field(pattern=r"^[\w-]+$")]  # goes into the default run_dir
    entropy_coef: NonNegativeFloat
    cell: CellKind
    input_size: PositiveInt
    hidden_size: PositiveInt


@dataclass(frozen=True, config=STRICT)
class PlainArch(Arch):
    core: Literal["plain"]


@dataclass(frozen=True, config=STRICT, kw_only=True)
class AttentionArch(Arch):
    fourier_bands: PositiveInt
    heads: PositiveInt
    key_size: PositiveInt
    bind_positions: bool = True
    read_norm: bool = True
    balance: bool = True
    query_gain: PositiveFloat = 4.0
    message_scale: PositiveFloat = 1.0

    def __post_init__(self) -> None:
        require_multiple("arch.input_size", self.input_size, "arch.heads", self.heads)


@dataclass(frozen=True, config=STRICT)
class RimArch(AttentionArch):
    core: Literal["rim"]
    units: PositiveInt
    top_k: PositiveInt

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_most("arch.top_k", self.top_k, "arch.units", self.units)


@dataclass(frozen=True, config=STRICT, kw_only=True)
class ScoffArch(AttentionArch):
    core: Literal["scoff"]
    object_files: Annotated[int, Field(ge=2)]  # one alone would win every position
    schemata: PositiveInt
    detach_selection: bool = True
    message_scale: PositiveFloat = 0.1


@dataclass(frozen=True, config=STRICT)
class CustomArch(Arch):
    core: Literal["custom"]
    target: str  # module.Class
    options: dict[str, Any] = Field(default_factory=dict)


ArchConfig = PlainArch | RimArch | ScoffArch | CustomArch


@dataclass(frozen=True, config=STRICT)
class AlgoConfig:
    name: Annotated[str, Field(pattern=r"^[\w-]+$")]  # goes into the default run_dir
    policies: Policies
    rollout_length: PositiveInt
    chunk_length: PositiveInt
    epochs: PositiveInt
    minibatches: PositiveInt
    gamma: Fraction
    gae_lambda: Fraction
    past_reward_baseline: bool
    normalize_advantages: bool
    clip: PositiveFloat
    value_clip: PositiveFloat | None
    huber_delta: PositiveFloat
    value_norm: ValueNorm
    value_norm_decay: Annotated[float, Field(ge=0, lt=1)]
    lr: PositiveFloat
    critic_lr: PositiveFloat
    adam_eps: PositiveFloat
    max_grad_norm: PositiveFloat
    lr_schedule: Schedule
    entropy_schedule: Schedule
    centralized: bool | Literal["auto"] = "auto"
    agent_specific: bool = True
    census: Annotated[int, Field(ge=0, le=4096)] = 256
    scale_by_agent: bool = True
    noise_floor: NonNegativeFloat = 0.1
    optimizer: Literal["adam", "muon"] = "muon"
    stagger: NonNegativeInt = 2000
    target: str | None = None  # module.Class
    options: dict[str, Any] = Field(default_factory=dict)

    @property
    def is_centralized(self) -> bool:
        """Whether the critic sees the world."""
        return self.name != "ippo" if self.centralized == "auto" else self.centralized

    def __post_init__(self) -> None:
        if self.target is None and self.name not in ("mappo", "ippo"):
            raise UserError(
                f"algo.name={self.name} is neither mappo nor ippo, and no algo.target names its "
                "class. To choose an algorithm, use algo=NAME."
            )
        chunk = ("algo.chunk_length", self.chunk_length)
        rollout = ("algo.rollout_length", self.rollout_length)
        require_at_most(*chunk, *rollout)
        require_multiple(*rollout, *chunk)


@dataclass(frozen=True, config=STRICT)
class BonusConfig:
    """The size of the bonus that `exploration=true` adds."""

    weight: PositiveFloat = 10.0
    min_count: PositiveFloat = 5.0
    until: Annotated[float, Field(gt=0, le=1)] = 0.6


@dataclass(frozen=True, config=STRICT)
class RewardConfig:
    name: Annotated[str, Field(pattern=r"^[\w-]+$")]  # goes into the default run_dir
    signals: list[str]
    weights: list[float]
    options: dict[str, Any] = Field(default_factory=dict)

    def __post_init__(self) -> None:
        check_weights("reward.weights", self.weights, self.signals)
