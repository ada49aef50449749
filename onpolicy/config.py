"""Typed schemas and their checks. The values live in `conf/`."""

import dataclasses
import hashlib
import json
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
)
from pydantic.dataclasses import dataclass

from onpolicy.errors import UserError, suggest

STRICT = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

SchemaT = TypeVar("SchemaT")

Fraction = Annotated[float, Field(ge=0, le=1)]
Schedule = Literal["constant", "linear", "cosine"]
CellKind = Literal["gru", "lstm"]
ValueNorm = Literal["popart", "plain", "none"]
Policies = Literal["shared", "per_role", "per_agent"]

# These say where and how a run is carried out, not what it is. A resumed run may change them.
_OPERATIONAL = (
    "run_dir",
    "logger",
    "device",
    "threads",
    "checkpoint_seconds",
    "videos",
    "cuda",
    "env.worker_timeout",
    "env.backend",
    "env.workers",
)
# These count only with another value, so stored runs that lack them keep their folders.
_OPTIONAL = {
    "runner": "deep",
    "env.num_players": None,
    "env.map": None,
    "reward.name": "selfish",
    "reward.signals": ["own"],
    "reward.weights": [1.0],
}


@dataclass(frozen=True, config=STRICT)
class EnvConfig:
    substrate: str
    roles: list[str] | None
    frame_cap: PositiveInt | None
    num_envs: PositiveInt
    backend: Literal["auto", "native", "dmlab2d"]
    workers: NonNegativeInt | Literal["auto"]
    worker_timeout: PositiveFloat = 120
    num_players: PositiveInt | None = None
    map: str | None = None
    parameters: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.substrate


@dataclass(frozen=True, config=STRICT)
class PettingZooConfig:
    factory: Annotated[str, Field(pattern=r"^[\w.:]+$")]
    arguments: dict[str, Any]
    num_envs: PositiveInt

    @property
    def title(self) -> str:
        return self.factory.replace(":", ".").removesuffix(".parallel_env")


def _env_kind(env: Any) -> str:
    is_theirs = isinstance(env, PettingZooConfig) or (isinstance(env, Mapping) and "factory" in env)
    return "pettingzoo" if is_theirs else "meltingpot"


@dataclass(frozen=True, config=STRICT)
class CudaConfig:
    """Ways to go faster on a GPU. Each is off until it has been measured on one."""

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

    def __post_init__(self) -> None:
        _require_at_most("encoder.stride", self.stride, "encoder.kernel", self.kernel)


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


@dataclass(frozen=True, config=STRICT)
class AttentionArch(Arch):
    fourier_bands: PositiveInt
    heads: PositiveInt
    key_size: PositiveInt

    def __post_init__(self) -> None:
        _require_multiple("arch.input_size", self.input_size, "arch.heads", self.heads)


@dataclass(frozen=True, config=STRICT)
class RimArch(AttentionArch):
    core: Literal["rim"]
    units: PositiveInt
    top_k: PositiveInt

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_at_most("arch.top_k", self.top_k, "arch.units", self.units)


@dataclass(frozen=True, config=STRICT)
class ScoffArch(AttentionArch):
    core: Literal["scoff"]
    object_files: Annotated[int, Field(ge=2)]  # one alone would win every position
    schemata: PositiveInt


@dataclass(frozen=True, config=STRICT)
class CustomArch(Arch):
    core: Literal["custom"]
    target: str  # module.Class
    options: dict[str, Any] = Field(default_factory=dict)


ArchConfig = PlainArch | RimArch | ScoffArch | CustomArch


@dataclass(frozen=True, config=STRICT)
class AlgoConfig:
    name: Literal["mappo", "ippo"]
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

    def __post_init__(self) -> None:
        chunk = ("algo.chunk_length", self.chunk_length)
        rollout = ("algo.rollout_length", self.rollout_length)
        _require_at_most(*chunk, *rollout)
        _require_multiple(*rollout, *chunk)


@dataclass(frozen=True, config=STRICT)
class RewardConfig:
    name: Annotated[str, Field(pattern=r"^[\w-]+$")]  # goes into the default run_dir
    signals: list[str]
    weights: list[float]
    options: dict[str, Any] = Field(default_factory=dict)

    def __post_init__(self) -> None:
        check_weights("reward.weights", self.weights, self.signals)


@dataclass(frozen=True, config=STRICT)
class TensorBoardConfig:
    name: Literal["tensorboard"]


@dataclass(frozen=True, config=STRICT)
class WandbConfig:
    name: Literal["wandb"]
    project: str | None
    entity: str | None
    group: str | None
    mode: Literal["online", "offline"] | None


@dataclass(frozen=True, config=STRICT, kw_only=True)
class RunConfig:
    """The keys that every runner has. A runner's schema adds its own."""

    runner: str = "deep"
    logger: Annotated[TensorBoardConfig | WandbConfig, Field(discriminator="name")]
    seed: NonNegativeInt
    threads: PositiveInt | Literal["auto"]
    run_dir: Annotated[str, Field(min_length=1)] | None

    @property
    def name(self) -> str:
        """The start of the label, for people to read."""
        return self.runner

    @property
    def label(self) -> str:
        """Names the configuration, whatever its seed."""
        settings = identity(dataclasses.asdict(self))
        del settings["seed"]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
        return f"{self.name}-{digest[:8]}"


@dataclass(frozen=True, config=STRICT, kw_only=True)
class Config(RunConfig):
    """The deep runner's."""

    env: Annotated[
        Annotated[EnvConfig, Tag("meltingpot")] | Annotated[PettingZooConfig, Tag("pettingzoo")],
        Discriminator(_env_kind),
    ]
    encoder: EncoderConfig
    arch: Annotated[ArchConfig, Field(discriminator="core")]
    algo: AlgoConfig
    total_steps: PositiveInt
    device: Literal["auto", "cpu", "cuda"]
    precision: Literal["auto", "fp32", "bf16"]
    checkpoint_seconds: NonNegativeFloat
    warm_start: str | None
    reward: RewardConfig = Field(default_factory=lambda: RewardConfig("selfish", ["own"], [1.0]))
    videos: NonNegativeInt = 0
    cuda: CudaConfig = Field(default_factory=CudaConfig)

    def __post_init__(self) -> None:
        chunks = self.steps_per_update // self.algo.chunk_length
        _require_at_most(
            "algo.minibatches", self.algo.minibatches, "the number of chunks in a rollout", chunks
        )

    @property
    def steps_per_update(self) -> int:
        return self.env.num_envs * self.algo.rollout_length

    @property
    def num_updates(self) -> int:
        return -(-self.total_steps // self.steps_per_update)

    @property
    def name(self) -> str:
        social = f"-{self.reward.name}" * (self.reward.name != "selfish")
        return f"{self.env.title}/{self.arch.name}-{self.algo.name}{social}"


def parse(values: Mapping[str, Any], schema: type[SchemaT]) -> SchemaT:
    """Checks composed values against the schema."""
    try:
        return pydantic.TypeAdapter(schema).validate_python(values)
    except pydantic.ValidationError as invalid:
        reasons: dict[str, list[str]] = {}
        for error in invalid.errors():
            key = _key_at(values, error["loc"])
            if error["type"] == "unexpected_keyword_argument":
                raise unknown_key(key, [schema]) from None
            if error["type"] == "missing":
                raise UserError(
                    f"No value for {key}.{error['loc'][-1]}".replace(" .", " ")
                ) from None
            reason = error["msg"].removeprefix("Input ")
            reasons.setdefault(f"{key}={error['input']!r}", []).append(reason)
        lines = [f"Bad value {setting}: {', or '.join(why)}." for setting, why in reasons.items()]
        raise UserError("\n".join(lines)) from None


def unknown_key(key: str, schemas: Iterable[type]) -> UserError:
    known = {name for schema in schemas for name in _keys(schema)}
    if key in known:
        group = key.partition(".")[0] if "." in key else "runner"
        return UserError(f"The chosen {group} has no key {key}.")
    # A key typed without its group is more likely meant than one that is spelt alike.
    same_name = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    nearest = min(same_name, default=key)
    return UserError(f"Unknown key {key}. {suggest(nearest, known | {'experiment'})}")


def identity(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The settings that make a run what it is, under their dotted keys."""
    settings: dict[str, Any] = {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        if key not in _OPERATIONAL and (key, value) not in _OPTIONAL.items():
            settings |= identity(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
    return settings


def _keys(schema: type) -> Iterator[str]:
    for name, hint in typing.get_type_hints(schema).items():
        yield name
        for option in typing.get_args(hint) or [hint]:
            if dataclasses.is_dataclass(option):
                yield from (f"{name}.{field.name}" for field in dataclasses.fields(option))


def _key_at(values: Any, location: tuple[int | str, ...]) -> str:
    """The dotted key of an error's location, which also names the unions that it passes."""
    path = []
    for part in location:
        if isinstance(values, Mapping) and part in values:
            path.append(str(part))
            values = values[part]
    return ".".join(path)


def check_weights(key: str, weights: Sequence[float], signals: Sequence[str]) -> None:
    if len(weights) != len(signals):
        raise UserError(
            f"{key} needs {len(signals)} numbers ({', '.join(signals)}), not {len(weights)}."
        )
    for signal, weight in zip(signals, weights, strict=True):
        if weight < 0:
            raise UserError(f"In {key}, the weight of {signal} is negative ({weight}).")
    if not any(weights):
        raise UserError(f"{key} are all zero, so there would be nothing to learn from.")


def _require_at_most(key: str, value: int, limit_key: str, limit: int) -> None:
    if value > limit:
        raise UserError(f"{key} ({value}) cannot be more than {limit_key} ({limit}).")


def _require_multiple(key: str, value: int, factor_key: str, factor: int) -> None:
    if value % factor:
        raise UserError(f"{key} ({value}) must be a multiple of {factor_key} ({factor}).")
