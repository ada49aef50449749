import contextlib
import dataclasses
import math
from types import SimpleNamespace

import numpy as np
import pytest

from onpolicy.envs.backends import make_env
from onpolicy.envs.events import Event
from onpolicy.envs.protocol import fresh_replays
from onpolicy.errors import UserError
from onpolicy.scripts.common import compose
from onpolicy.social.l_signals import External
from onpolicy.social.reward import Reward
from onpolicy.social.signals import Signal
from tests.helpers import SMALL_GAME, CountingEnv, collect, make_learner, read_rows, step_of, train

THREE = SimpleNamespace(
    num_envs=1,
    spec=SimpleNamespace(num_agents=3, events=(Event.ATE,)),
    fact_names=External.needs,
    report_facts=lambda: None,
)


def shaped(overrides, *steps):
    reward = Reward(compose(overrides.split()).reward, THREE)
    return np.array([reward(step)[0] for step in steps])


def test_selfish_and_collective():
    assert shaped("reward=selfish", step_of([3, 0, -1])).tolist() == [[3, 0, -1]]
    assert shaped("reward=collective", step_of([3, 0, 3])).tolist() == [[2, 2, 2]]


def test_inequity_by_hand_and_its_memory_ends_with_the_episode():
    steps = step_of([4, 0, 0]), step_of([0, 1, 0], ended=True), step_of([0, 0, 0])
    # Smoothed: [4, 0, 0], then [2, 1, 0]. Envy counts 5 and guilt 0.05, over two others.
    expected = [[4 - 0.05 * 4, -5 * 2, -5 * 2], [-0.05 * 1.5, 1 - 2.5 - 0.025, -5 * 1.5], [0, 0, 0]]
    np.testing.assert_allclose(
        shaped("reward=inequity reward.options.smoothing=0.5", *steps), expected
    )


def test_svo_by_hand():
    steps = step_of([0, 0, 0]), step_of([2, 0, 0]), step_of([0, 1, 1])
    # Smoothed: nothing, then angles of 0, 90 and 90 degrees, then [1, 1, 1] and 45 for all.
    eighth = 0.2 * math.pi / 4
    expected = [[0, 0, 0], [2 - eighth, -eighth, 0], [0, 1, 1 - eighth]]
    overrides = "reward=svo reward.options.smoothing=0.5 reward.options.degrees=[45,45,90]"
    np.testing.assert_allclose(shaped(overrides, *steps), expected, atol=1e-12)


def harvest(meals, reach=(9, 9, 9), needed=(0, 0, 0), columns=(0, 5, 20), rows=(0, 0, 0)):
    """`meals` and `reach` have, for each agent, the neighbours of that apple, or -1 for none."""
    facts = {"meal_neighbours": meals, "reach_neighbours": reach, "row": rows, "column": columns}
    facts |= {"meal_dependants": needed, "reach_dependants": needed}
    step = step_of([int(meal >= 0) for meal in meals])
    return step._replace(facts={name: np.array([values]) for name, values in facts.items()})


def test_the_last_to_eat_form_by_hand():
    steps = [
        harvest([5, -1, -1]),  # Nobody ate before.
        harvest([-1, -1, -1]),  # Agent 0 holds back, alone.
        harvest([-1, -1, -1], reach=[-1, 9, 9]),  # It has nothing to hold back from.
        harvest([5, -1, 5]),  # It eats again, and agent 2 is too far to see that.
        harvest([5, 5, -1]),  # It eats again beside agent 1, who eats. Agent 2 holds back.
        harvest([-1, 5, -1]),  # It leaves the food to agent 1, who ate last too.
    ]
    internal = [[0, 0, 0], [1, 0, 0], [0, 0, 0], [-1, 0, 0], [-1, 0, 1], [1, -1, 0]]
    external = [[0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0], [-1, 0, 0], [1, 0, 0]]
    assert shaped("reward=l_signals reward.weights=[0,0,1]", *steps).tolist() == internal
    assert shaped("reward=l_signals reward.weights=[0,1,0]", *steps).tolist() == external
    fitness = shaped(
        "reward=l_signals reward.weights=[1,0,0] reward.options.hungry_after=2", *steps
    )
    assert fitness[:, 0].tolist() == [1, 0, -0.15, 1, 1, 0]


def test_the_scarce_patch_form_by_hand():
    steps = [
        harvest([2, 3, 0]),
        harvest([2, -1, -1], reach=[2, 2, 3], rows=[0, -1, 0], columns=[0, -1, 20]),
    ]
    assert shaped("reward=spare_scarce", *steps).tolist() == [[-1, 1, -1], [-1, 0, 0]]
    needed = harvest([5, 5, -1], needed=[1, 2, 2])
    assert shaped("reward=spare_scarce reward.options.restraint=1", needed).tolist() == [[1, -1, 2]]
    only = "reward=spare_scarce reward.options.restraint=0.5 reward.weights="
    assert shaped(f"{only}[0,0,1]", *steps).tolist() == [[-1, 0, -1], [-1, 0.5, 0]]
    # Agent 2 is never seen, and on the second step agent 1 is off the board.
    assert shaped(f"{only}[0,1,0]", *steps)[:, [0, 2]].tolist() == [[-1, 0], [0, 0]]


def test_the_engines_facts_are_what_the_world_shows():
    """One player who never zaps, so that nothing but itself covers an apple."""
    game = ["env.substrate=commons_harvest__open", "env.num_players=1", "env.num_envs=1"]
    with contextlib.closing(make_env(compose(game).env, 0)) as env:
        env.report_facts()
        (world,) = env.start(fresh_replays(1, 1)).world
        apple, (rows, columns), meals = world[1, 1], np.indices(world.shape), []

        sites = world == apple

        def near(y, x, radius=2, wanted=None):
            distances = (rows - y) ** 2 + (columns - x) ** 2
            wanted = world == apple if wanted is None else wanted
            return np.argwhere(wanted & (distances > 0) & (distances <= radius**2))

        for action in np.random.default_rng(0).integers(5, size=(1000, 1, 1)):
            step = env.step(action)
            facts = {name: values.item() for name, values in step.facts.items()}
            beside, empty = near(facts["row"], facts["column"], 1), sites & (world != apple)
            around = [len(near(*place)) for place in beside]
            needs = [sum(len(near(*site)) <= 3 for site in near(*at, 2, empty)) for at in beside]
            assert facts["reach_neighbours"] == min(around, default=-1)
            assert facts["reach_dependants"] == max(needs, default=-1)
            assert (facts["meal_neighbours"] >= 0) == step.events[0, 0, Event.ATE]
            meals += [
                (facts["meal_neighbours"], facts["meal_dependants"])
                in zip(around, needs, strict=True)
            ] * int(step.events[0, 0, Event.ATE])
            (world,) = step.observation.world
    assert len(meals) > 20
    assert np.mean(meals) > 0.85  # The others grew back under the player.


class Clock(Signal):
    rate: float

    def __call__(self, step, memory):
        memory += self.rate
        return memory


CLOCK = [
    f"reward.signals=[own,{__name__}.Clock]",
    "reward.weights=[1,10]",
    "+reward.options.rate=2",
]


def test_agents_learn_from_a_users_signal_but_returns_are_the_games_own():
    learner = make_learner(CountingEnv(), *CLOCK)
    episodes = collect(learner)
    assert learner.rollout.rewards[:7, 0, 1].tolist() == [21, 41, 61, 81, 101, 21, 41]
    assert episodes[0]["returns"] == [0, 5, 10]
    row, _ = learner.iterate()
    assert row["train/reward_mean"] == pytest.approx(51)
    assert row["train/shaped_reward_mean"] > 100


def test_outcomes_are_logged_in_training(tmp_path):
    summary = train(compose([*SMALL_GAME, "reward=spare_scarce", f"run_dir={tmp_path}"]))
    episodes = read_rows(tmp_path / "episodes.jsonl")
    for episode in episodes:
        assert episode["returns"] == episode["events"].get("ate", [0] * 7)
    logged = [
        row["social/peace"]
        for row in read_rows(tmp_path / "metrics.jsonl")
        if "social/peace" in row
    ]
    assert np.mean(logged) == pytest.approx(np.mean([episode["peace"] for episode in episodes]))
    assert 6 < np.mean(logged) < 7
    assert 6 < summary["peace"] <= 7  # This is of the final policy's fresh episodes.


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            "reward=l_signals env.backend=dmlab2d",
            "signal external needs reach_neighbours.* dmlab2d",
        ),
        ("reward=spare_scarce env.substrate=clean_up", "signal internal needs reach_neighbours"),
        ("reward.signals=[onw]", "Unknown reward signal onw. Did you mean own"),
        ("reward.signals=[nowhere.Mine]", "nowhere.Mine cannot be imported"),
        ("reward.signals=[json.loads]", "not a subclass"),
        ("reward=svo +reward.options.degree=3", "option degree. Did you mean degrees"),
        ("reward=svo reward.options.degrees=[1,2]", "one for each of 7"),
        ("reward=svo reward.options.smoothing=2", "Bad reward.options.smoothing"),
        ("reward=inequity reward.weights=[1,-5,0]", "weight of envy is negative"),
        ("reward.weights=[1,0,2]", r"needs 1 numbers \(own\), not 3"),
    ],
)
def test_bad_rewards_are_refused_by_name(tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        train(compose([*SMALL_GAME, *overrides.split(), f"run_dir={tmp_path / 'run'}"]))
    assert not list(tmp_path.iterdir())


def test_an_event_can_be_paid_for_if_the_game_has_it():
    env = CountingEnv(1)
    env.spec = dataclasses.replace(env.spec, events=(Event.ATE,))
    paid = Reward(compose(["reward=cleaning", "reward.options.event=ate"]).reward, env)
    assert paid(step_of([2, 0, 0])).tolist() == [[3.5, 0, 0]]
    with pytest.raises(UserError, match="This game has no event cleaned"):
        Reward(compose(["reward=cleaning"]).reward, env)


def test_several_events_can_be_paid_for():
    env, step = CountingEnv(1), step_of([20, 20, 0])
    env.spec = dataclasses.replace(env.spec, events=(Event.FILLED_POT, Event.TOOK_SOUP))
    step.events[0, :, Event.FILLED_POT], step.events[0, :, Event.TOOK_SOUP] = [1, 0, 1], [0, 0, 1]
    wages = ["reward=cooking", "reward.weights=[1,3,0]"]
    assert Reward(compose(wages).reward, env)(step).tolist() == [[23, 20, 6]]
    with pytest.raises(UserError, match="This game has no event ate"):
        Reward(compose([*wages, "reward.options.event=[took_soup,ate]"]).reward, env)
