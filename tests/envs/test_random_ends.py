import contextlib

import numpy as np
import pytest

from onpolicy.envs.backends import make_env, make_substrate
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.native.engine import read_level
from onpolicy.envs.native.game import NativeGame
from onpolicy.envs.protocol import Replay, episode_seed, fresh_replays
from onpolicy.envs.random_ends import draw_times
from onpolicy.scripts.common import compose
from tests.helpers import SMALL, make_learner

COMMONS = "env.substrate=commons_harvest__open"
ONE_SHOT = [
    "env.substrate=running_with_scissors_in_the_matrix__repeated",
    "+env.parameters.GameInteractionZapper.endEpisodeOnFirstInteraction=true",
]
SUDDEN = """
from meltingpot.configs.substrates import commons_harvest__open as commons

get_config = commons.get_config

def build(roles, config):
    settings = commons.build(roles, config)
    kwargs = {"minimumFramesPerEpisode": 4, "probabilityTerminationPerStep": 1.0}
    ending = {"component": "StochasticEpisodeEnding", "kwargs": kwargs}
    settings["simulation"]["scene"]["components"][-1] = ending
    return settings
"""


def draws(shortest, interval, probability=0.5):
    key = "+env.parameters.StochasticIntervalEpisodeEnding"
    return [
        f"{key}.minimumFramesPerEpisode={shortest}",
        f"{key}.intervalLength={interval}",
        f"{key}.probabilityTerminationPerInterval={probability}",
    ]


def game_of(*overrides):
    return compose([*SMALL, "env.frame_cap=null", *overrides]).env


def play(game, steps):
    """Yields the actions and the result of each step of random play."""
    random = np.random.default_rng(0)
    with contextlib.closing(make_env(game, seed=0)) as env:
        shape = env.num_envs, env.spec.num_agents
        env.start(fresh_replays(*shape))
        for _ in range(steps):
            actions = random.integers(env.spec.num_actions, size=shape)
            yield env, actions, env.step(actions)


def test_the_times_of_the_draws_are_melting_pots():
    assert draw_times(Substrate("clean_up")) == (1000, 100)
    assert draw_times(Substrate("allelopathic_harvest__open")) is None


@pytest.mark.parametrize(
    ("backend", "shortest", "interval"),
    [("native", 9, 5), ("native", 10, 5), ("native", 3, 1), ("dmlab2d", 9, 5)],
)
def test_every_random_end_becomes_a_truncation_and_the_episodes_stay_the_same(
    backend, shortest, interval
):
    game = [COMMONS, f"env.backend={backend}", *draws(shortest, interval)]
    own = play(game_of(*game, "env.random_ends=terminate"), 90)
    ends = 0
    for (*_, step), (*_, expected) in zip(play(game_of(*game), 90), own, strict=True):
        assert not step.terminated.any()
        assert not expected.truncated.any()
        assert (step.truncated == expected.terminated).all()
        assert (step.observation.views == expected.observation.views).all()
        assert len(step.final.views) == step.truncated.sum()
        ends += step.truncated.sum()
    assert ends >= 4


def test_an_end_by_the_rules_stays_a_termination_and_each_last_frame_is_the_right_one():
    game = game_of(*ONE_SHOT, "env.num_envs=64", *draws(299, 100))
    single = NativeGame(read_level(make_substrate(game)))
    histories, episodes = [[] for _ in range(64)], [0] * 64
    counts = {"terminated": 0, "truncated": 0}
    for env, actions, step in play(game, 1000):
        for history, taken in zip(histories, actions, strict=True):
            history.append(taken)
        assert len(step.final.world) == step.truncated.sum()
        for index, world in zip(np.flatnonzero(step.truncated), step.final.world, strict=True):
            assert len(histories[index]) % 100 == 99
            single.begin(episode_seed(0, int(index), episodes[index]))
            for taken in histories[index]:
                single.step(taken)
            assert (env.atlas.decode(world) == single.world()).all()
        for index in np.flatnonzero(step.terminated | step.truncated):
            histories[index], episodes[index] = [], episodes[index] + 1
        counts = {name: count + getattr(step, name).sum() for name, count in counts.items()}
    assert min(counts.values()) >= 2


def test_a_users_game_may_end_at_random_on_any_step(tmp_path, monkeypatch):
    (tmp_path / "sudden.py").write_text(SUDDEN)
    monkeypatch.syspath_prepend(tmp_path)
    steps = [step for *_, step in play(game_of("env.substrate=sudden", "env.num_envs=1"), 12)]
    assert not any(step.terminated[0] for step in steps)
    assert sum(step.truncated[0] for step in steps) >= 2


def test_a_resumed_episode_is_counted_from_its_start():
    game = game_of(COMMONS, "env.num_envs=1", *draws(9, 5, probability=1.0))
    with contextlib.closing(make_env(game, seed=0)) as env:
        env.start([Replay(0, np.zeros((7, 7), np.int16))])
        steps = [env.step(np.zeros((1, 7), int)) for _ in range(2)]
    assert [bool(step.truncated[0]) for step in steps] == [False, True]


@pytest.mark.parametrize(("setting", "lost"), [([], 0), (["env.random_ends=terminate"], 100)])
def test_by_default_no_action_is_blamed_for_a_random_end(setting, lost):
    """A critic that says 100 everywhere is right about a game that pays 1 at a discount of 0.99."""
    keys = [COMMONS, *draws(9, 5, probability=1.0), *setting, "algo.stagger=0", "algo.gamma=0.99"]
    learner = make_learner(make_env(game_of(*keys), seed=0), *keys)
    learner.agents.critic.networks[0].head.mean.fill_(100)
    learner.collector.act()
    learner.collector.evaluate()
    learner.rollout.rewards.fill_(1)
    advantages = learner.algorithm.estimate_advantages()
    np.testing.assert_allclose(advantages[8], -0.99 * lost, atol=1e-3)
    assert lost or advantages.abs().max() < 1e-3
