"""The keys of `onpolicy-eval`. The values live in `conf/eval.yaml`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass

from onpolicy.config import STRICT, KindConfig, Text
from onpolicy.config.population import Sources, as_list, check_population
from onpolicy.errors import UserError


@dataclass(frozen=True, config=STRICT)
class EvalConfig:
    run_dir: Text | Annotated[list[Text], Field(min_length=1)] | None
    policy: Literal["run", "random"]
    scenario: Text | None
    frame_cap: PositiveInt | None
    episodes: Annotated[int, Field(ge=1, le=10**6)]
    seed: NonNegativeInt
    output: Text | None
    crossplay: bool
    visitors: PositiveInt
    video: Text | None
    attention: Text | None
    episode: NonNegativeInt
    player: NonNegativeInt | None
    backend: Literal["auto", "native", "dmlab2d"]
    num_envs: PositiveInt | Literal["auto"]
    workers: NonNegativeInt | Literal["auto"]
    trust_code: bool = False
    lineup: Literal["auto", "trained", "drawn"] = "auto"
    population: dict[str, KindConfig] = Field(default_factory=dict)
    shuffle_seats: bool = False
    cooperators: Sources | None = None
    defectors: Sources | None = None
    published: Text | None = None
    blank: Annotated[float, Field(gt=0, lt=1)] | None = None

    def __post_init__(self) -> None:
        check_population(self.population)
        if (self.cooperators is None) != (self.defectors is None):
            raise UserError("A Schelling diagram needs both cooperators=PATH and defectors=PATH.")
        if self.policy == "run" and self.run_dir is None and (self.crossplay or not self.pools):
            raise UserError("Give run_dir=FOLDER, or policy=random.")
        if self.policy == "random" and not (self.run_dir or self.scenario or self.pools):
            raise UserError("policy=random needs scenario=NAME, of a scenario or a substrate.")
        if self.episode >= self.episodes:
            raise UserError(f"episode={self.episode} is not among {self.episodes}, counted from 0.")
        if self.scenario == "all" and not self.run_dir:
            raise UserError("scenario=all needs a run_dir, whose substrate's scenarios it plays.")
        if self.lineup == "trained" and len(self.run_dirs) != 1:
            raise UserError("lineup=trained needs one run_dir.")
        if self.shuffle_seats and not self.population:
            raise UserError("shuffle_seats=true is for a line-up that +population.NAME states.")
        if self.published and not self.scenario:
            raise UserError("published= needs scenario=all, or the name of a scenario.")
        for name, kind in self.population.items():
            if kind.reward or kind.arch:
                raise UserError(
                    f"Nothing learns here, so population.{name} takes no reward or arch."
                )
        self._refuse_combinations()

    def _refuse_combinations(self) -> None:
        given = {
            "crossplay=true": self.crossplay,
            "cooperators": self.cooperators,
            "blank": self.blank,
            "scenario=all": self.scenario == "all",
            "population": self.population,
            "lineup=trained": self.lineup == "trained",
            "policy=random": self.policy == "random",
            "run_dir": self.run_dir,
            "scenario": self.scenario,
            "video": self.video,
            "attention": self.attention,
        }
        one_score = ("population", "lineup=trained", "video", "attention")
        for key, others in {
            "crossplay=true": (*one_score, "policy=random", "cooperators", "scenario=all"),
            "cooperators": (*one_score, "policy=random", "run_dir"),
            "blank": (*one_score, "policy=random", "crossplay=true", "cooperators", "scenario=all"),
            "scenario=all": one_score,
            "lineup=trained": ("population", "scenario"),
        }.items():
            if given[key] and (clashes := [other for other in others if given[other]]):
                raise UserError(f"{key} does not go with {' or '.join(clashes)}.")

    @property
    def mode(self) -> Literal["score", "crossplay", "schelling", "blanking"]:
        if self.blank:
            return "blanking"
        return "crossplay" if self.crossplay else "schelling" if self.cooperators else "score"

    @property
    def run_dirs(self) -> list[str]:
        return as_list(self.run_dir)

    @property
    def pools(self) -> dict[str, list[str]]:
        """Returns what each key that names a pool holds."""
        named = {"cooperators": self.cooperators, "defectors": self.defectors}
        named |= {
            f"population.{name}.policy": kind.policy for name, kind in self.population.items()
        }
        return {key: as_list(sources) for key, sources in named.items() if sources}
