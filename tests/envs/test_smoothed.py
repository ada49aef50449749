import numpy as np
import pytest
import torch

from onpolicy.envs.backends import make_env
from onpolicy.envs.protocol import blank_observation, fresh_replays
from onpolicy.errors import UserError
from onpolicy.evaluation.evaluate import evaluate
from onpolicy.evaluation.policy import load_population
from onpolicy.population.trained import NetworkPlayer
from onpolicy.scripts.common import compose, compose_eval
from tests.helpers import SMALL, make_learner, train

GAME = ["env.substrate=commons_harvest__open", "env.frame_cap=40"]
SHOWN = "env.smoothed_rewards=0.9"


def env_of(*overrides):
    return make_env(compose([*SMALL, *GAME, *overrides]).env, seed=0)


def test_each_agent_sees_its_own_smoothed_reward_and_then_the_others_by_rank():
    plain, shown, random = env_of(), env_of(SHOWN), np.random.default_rng(0)
    shape, own = (plain.num_envs, plain.spec.num_agents), plain.spec.num_extras
    plain.start(fresh_replays(*shape))
    assert not shown.start(fresh_replays(*shape)).extras[..., own:].any()
    history, out, most = [], blank_observation(shown.spec, shape[0]), 0
    for _ in range(80):
        actions = random.integers(5, size=shape)
        expected, step = plain.step(actions), shown.step(actions, out)
        history.insert(0, expected.rewards)
        sums = sum(0.9**age * rewards for age, rewards in enumerate(history)).tolist()
        ranked = [
            [[x, *sorted(row[:i] + row[i + 1 :], reverse=True)] for i, x in enumerate(row)]
            for row in sums
        ]
        assert (out.extras[..., :own] == expected.observation.extras).all()
        assert (out.views == expected.observation.views).all()
        if step.truncated.all():
            np.testing.assert_allclose(step.final.extras[..., own:], ranked, rtol=1e-6)
            history, ranked = [], 0
        np.testing.assert_allclose(out.extras[..., own:], ranked, rtol=1e-6)
        most = max(most, np.max(ranked))
    assert most > 1


def test_a_resumed_run_sees_the_same_smoothed_rewards():
    overrides = [*GAME, SHOWN, "algo.stagger=0"]
    whole, resumed = (make_learner(env_of(SHOWN), *overrides) for _ in range(2))
    for _ in range(3):
        whole.iterate()
    resumed.load_state_dict(whole.state_dict())
    resumed.collector.start()
    for learner in (whole, resumed):
        learner.iterate()
    assert whole.rollout.observations.extras[0, ..., 1:].any()
    assert torch.equal(whole.rollout.observations.extras, resumed.rollout.observations.extras)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoothed")
    for name, value in {"plain": "null", "shown": 0.9, "other": 0.5}.items():
        keys = [f"env.smoothed_rewards={value}", "total_steps=1", f"run_dir={folder / name}"]
        train(compose([*SMALL, *GAME, *keys]))
    return folder


def test_policies_with_and_without_them_play_together(runs, monkeypatch):
    seen, forward = {}, NetworkPlayer.forward

    def spy(player, turn, states):
        seen[player.name] = max(seen.get(player.name, 0), turn.extras[:, 1:].max())
        return forward(player, turn, states)

    monkeypatch.setattr(NetworkPlayer, "forward", spy)
    evaluate(compose_eval([f"run_dir=[{runs}/plain,{runs}/shown]", "episodes=2", "frame_cap=60"]))
    assert len(seen) == 2
    assert seen[f"{runs}/shown"] >= 1


def test_a_policy_is_refused_where_it_would_not_get_what_it_was_trained_on(runs):
    with pytest.raises(UserError, match=r"differ in their env\.smoothed_rewards"):
        evaluate(compose_eval([f"run_dir=[{runs}/shown,{runs}/other]", "episodes=1"]))
    with pytest.raises(UserError, match="not told the other players' rewards"):
        load_population(runs / "shown")
