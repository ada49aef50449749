"""What each study trains, how its runs are scored, and which figures are drawn from them."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

BLIND = "encoder.blind=true"


class Score(NamedTuple):
    """One call of `onpolicy-eval` on a run. The result is kept in the run's folder."""

    file: str
    keys: str
    partner: str | None = None  # turns the run into another, which plays all its seats but one


class Figure(NamedTuple):
    kind: str  # as for `onpolicy-plot`
    options: Mapping[str, Any] = {}


class Study(NamedTuple):
    """A run is given by its arguments to `onpolicy-train`. No seed here was used in tuning."""

    runs: Callable[[], Sequence[str]]  # Each is trained with every seed.
    figures: Mapping[str, Figure]  # by the names of their files
    seeds: Sequence[int] = (1, 2, 3)
    controls: Callable[[], Sequence[str]] = tuple  # Each is trained blind, with the first seed.
    scores: Callable[[Any], Iterable[Score]] = lambda config: ()  # given a run's config


def _every(*choices: Sequence[str]) -> Callable[[], list[str]]:
    return lambda: [" ".join(each).strip() for each in itertools.product(*choices)]


def _check(name: str, game: str, agents: Sequence[str]) -> Study:
    """Checks that agents learn, beside a blind one."""
    figures = {name: Figure("controls"), f"{name}-curves": Figure("figure1")}
    return Study(_every([game], agents), figures, controls=_every([game], agents[:1]))


_ARCHITECTURES = ["arch=baseline", "arch=entropy", "arch=rim", "arch=scoff"]
_ENTROPY, _CORES = _ARCHITECTURES[1:2], _ARCHITECTURES[1:]
_TERRITORY = "env.substrate=territory__rooms"
_ALLELOPATHIC = "env.substrate=allelopathic_harvest__open"
_CLEAN_UP = "env.substrate=clean_up reward=collective exploration=true"
_COMMONS = "env.substrate=commons_harvest__open reward=collective"
_SIBLINGS = {"territory__rooms": ["territory__open", "territory__inside_out"]}
_KITCHENS = [
    "asymmetric",
    "circuit total_steps=3_000_000",
    "cramped",
    "crowded total_steps=1_200_000 population.partner.seats=[8]",
    "figure_eight total_steps=3_000_000 population.partner.seats=[5]",
]
_AT_ONCE = "algo.gamma=0.9 algo.gae_lambda=0.7"  # for a norm, which judges an action at once
_INEQUITY = "reward=inequity reward.weights=[1,0,0.05] env.smoothed_rewards=0.975"
_SVO = "reward=svo reward.options.degrees=75 env.smoothed_rewards=0.975"
_ON_BOTH = [
    "reward=selfish",
    "reward=collective",
    "reward=collective algo=happo",
    "algo=alignment algo.options.beta=4",
]
_DILEMMAS = {  # each game, and the rewards and methods that are compared on it
    "env.substrate=commons_harvest__open": [
        *_ON_BOTH,
        "algo=influence",
        f"{_INEQUITY} algo.gamma=0.99",
        f"{_SVO} algo.gamma=0.99",
        f"reward=l_signals {_AT_ONCE}",
        f"reward=spare_scarce {_AT_ONCE}",
    ],
    "env.substrate=clean_up exploration=true algo.gamma=0.99": [
        *_ON_BOTH,
        "algo=influence algo.options.weight=0.1",
        _INEQUITY,
        _SVO,
        "reward=cleaning",
    ],
}


def _comparison(prefix: str, games: Sequence[str], seeds: Sequence[int]) -> Study:
    """Asks the attention paper's three questions, and whether the attention maps mean anything."""
    siblings = [name for names in _SIBLINGS.values() for name in names]
    by_arch = {"by": ["arch"]}  # An architecture has one label, even if the games' rewards differ.
    figures = {
        "figure1": Figure("figure1", by_arch),
        "results": Figure("results", by_arch),
        "generalisation": Figure("results", by_arch | {"measure": ["partners", *siblings]}),
        "prosocial": Figure("results", by_arch | {"measure": ["equality", "zapped"]}),
        "blanking": Figure("blanking", by_arch),
    }
    return Study(
        _every(games, _ARCHITECTURES),
        {prefix + name: figure for name, figure in figures.items()},
        seeds,
        _every(games, _ENTROPY),
        _comparison_scores,
    )


def _comparison_scores(config: Any) -> Iterable[Score]:
    episodes = "episodes=32 frame_cap=1000"
    yield Score("partners.json", episodes, "arch=entropy encoder.blind=false seed=0")
    for sibling in _SIBLINGS.get(config.env.substrate, ()):
        yield Score(f"{sibling}.json", f"scenario={sibling} episodes=8 frame_cap=1000")
    if config.arch.core != "plain":
        yield Score("blanking.json", f"blank=0.2 {episodes}")


def _substrates() -> list[str]:
    from onpolicy.envs.meltingpot.substrate import substrate_names

    return [f"env.substrate={name} arch=entropy" for name in sorted(substrate_names())]


def _scenarios(name: str, runs: Sequence[str], seeds: Sequence[int], **options: Any) -> Study:
    scores = [Score("scenarios.json", "scenario=all episodes=128")]
    figures = {name: Figure("best-published", options)}
    return Study(_every(runs), figures, seeds, _every(runs), lambda config: scores)


def _social() -> Study:
    """Compares rewards and methods. Each has the observations and the horizon that suit it."""
    learner = ["experiment=mechanisms"]
    runs = [f"{game} {each}" for game, mechanisms in _DILEMMAS.items() for each in mechanisms]
    groups = {"by": ["reward", "algo"], "ignore": ["algo", "encoder", "env.smoothed_rewards"]}
    figures = {
        stem: Figure("figure-social", {"where": game.split()[:1], **groups})
        for stem, game in zip(["figure-social", "figure-social-clean_up"], _DILEMMAS, strict=True)
    }
    controls = _every(learner, list(_DILEMMAS), ["reward=collective"])
    return Study(_every(learner, runs), figures, controls=controls)


def _foraging() -> list[str]:
    from onpolicy.plugins.tabular.figures import PAPER

    scenarios = [f"experiment=imrl env.scenario={scenario}" for scenario in PAPER]
    return _every(scenarios, ["task=plan", "", "reward.weights=[1,0,0]"])()


STUDIES = {
    "orchard": _check(
        "orchard", "experiment=orchard", [*_CORES, "arch=baseline", "arch=entropy algo=ippo"]
    ),
    "default": _check("default", "", ["arch=rim"]),
    "clean_up": _check("clean_up", f"{_CLEAN_UP} budget=long", _CORES),
    "berries": _check("berries", f"{_ALLELOPATHIC} budget=long", _ENTROPY),
    "convention": _check("convention", f"{_ALLELOPATHIC} reward=collective budget=long", _ENTROPY),
    "commons": _check("commons", f"{_COMMONS} budget=long", _ENTROPY),
    "attention": _comparison(
        "attention-",
        _every(["experiment=orchard", _TERRITORY], ["total_steps=200_000"])(),
        (1, 2, 3),
    ),
    "architectures": _comparison(
        "", _every(["experiment=figure1"], [_TERRITORY, _ALLELOPATHIC, _CLEAN_UP])(), range(1, 6)
    ),
    "ippo": Study(
        _every(
            ["experiment=figure1 arch=baseline"],
            [_TERRITORY, _ALLELOPATHIC],
            ["algo=mappo", "algo=ippo"],
        ),
        {"ippo": Figure("results")},
        range(1, 6),
    ),
    "substrates": Study(_substrates, {"substrates": Figure("substrates")}, (1,), _substrates),
    "territory": _scenarios(
        "territory",
        [f"experiment=territory_{name}" for name in ("best", "open", "inside_out")],
        (1, 2, 3),
    ),
    "cooking": _scenarios(
        "cooking",
        [f"experiment=cooking env.substrate=collaborative_cooking__{each}" for each in _KITCHENS],
        (4, 5, 6),
        ignore=["code"],  # The kept runs come from two commits, whose learners agree exactly.
    ),
    "social": _social(),
    "simple_spread": Study(
        _every(
            ["experiment=simple_spread total_steps=80000 evaluation.episodes=256"],
            ["algo=mappo", "algo=mappo algo.policies=per_agent", "algo=happo"],
        ),
        {"simple_spread": Figure("controls")},
    ),
    "foraging": Study(_foraging, {name: Figure(name) for name in ("table1", "figure2")}, (0,)),
}
