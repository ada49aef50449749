import copy
import itertools

import pytest
import torch

from onpolicy.algorithms import losses
from onpolicy.algorithms.buffer import Minibatch
from tests.helpers import CELLS, CORES, CountingEnv, collect, make_learner


@pytest.mark.parametrize(
    "variant",
    [["algo=mappo"], ["algo.agent_specific=false"], ["algo=ippo", "algo.policies=per_role"]],
)
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("arch", [*CORES, "entropy"])
def test_the_update_starts_from_exactly_what_the_rollout_saw(arch, cell, variant):
    learner = make_learner(CountingEnv(), f"arch={arch}", f"arch.cell={cell}", *variant)
    for network in learner.agents.actor.networks:
        torch.nn.init.normal_(network.head.weight, std=0.3)  # A flat policy would hide any fault.
    for _ in range(3):
        row, _ = learner.iterate()
        assert row["train/first_ratio_error"] < 1e-4 < row["train/ratio_error"]

    collect(learner)
    rollout, ppo = learner.rollout, learner.algorithm
    for critic, places in itertools.product(ppo.critics, rollout.minibatches(3)):
        batch = Minibatch(critic.network, rollout.atlas, places)
        outputs = ppo.replay(critic, batch)[0].outputs
        expected = critic.network.head.normalize(batch.take(rollout.values))
        torch.testing.assert_close(outputs, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("arch", CORES)
def test_every_parameter_gets_a_gradient(arch, cell, precision):
    overrides = [f"arch={arch}", f"arch.cell={cell}", f"precision={precision}"]
    learner = make_learner(CountingEnv(), *overrides, "algo.minibatches=1", "algo.epochs=2")
    learner.iterate()
    for name, parameter in learner.agents.named_parameters():
        assert parameter.grad.abs().max() > 1e-9, name


@pytest.mark.parametrize(("norm", "value"), [("popart", 4.0), ("plain", 58.0), ("none", 4.0)])
def test_gae_by_hand_under_each_normaliser(norm, value):
    """The head outputs 4. Then its statistics move to mean 50 and deviation 2."""
    overrides = ["algo.gamma=0.5", "algo.gae_lambda=0.5", f"algo.value_norm={norm}"]
    learner = make_learner(CountingEnv(length=2), *overrides)
    head = learner.agents.critic.networks[0].head
    torch.nn.init.zeros_(head.linear.weight)
    torch.nn.init.constant_(head.linear.bias, 4.0)
    head.observe(torch.tensor([[48.0] * 3, [52.0] * 3]), torch.ones(2, 3), torch.zeros(3))
    collect(learner)
    advantages = learner.algorithm.estimate_advantages()
    returns = advantages + learner.rollout.values

    # Agent 1 earns 1 in env 0, truncated after two steps, and 101 in env 1, which ends after three.
    delta = 1 + 0.5 * value - value
    assert advantages[:2, 0, 1].tolist() == pytest.approx([1.25 * delta, delta], abs=1e-3)
    delta, last = 101 + 0.5 * value - value, 101 - value
    expected = [1.25 * delta + last / 16, delta + last / 4, last]
    assert advantages[:3, 1, 1].tolist() == pytest.approx(expected, abs=1e-3)
    assert returns[2, 1, 1].item() == pytest.approx(101)


@pytest.mark.parametrize("norm", ["popart", "plain", "none"])
def test_values_are_clipped_around_the_critics_own_outputs(norm, monkeypatch):
    calls, value_loss = [], losses.value_loss
    monkeypatch.setattr(losses, "value_loss", lambda *a: calls.append(a) or value_loss(*a))
    make_learner(CountingEnv(), f"algo.value_norm={norm}").iterate()
    torch.testing.assert_close(calls[0][0], calls[0][1], atol=1e-4, rtol=1e-4)


def test_independent_agents_do_not_feel_each_others_rewards():
    def weights_after(scale):
        env = CountingEnv()
        env.rewards = lambda actions: actions * [1.0, scale, 1.0]
        learner = make_learner(
            env, "algo=ippo", "algo.policies=per_role", "algo.max_grad_norm=0.01"
        )
        learner.iterate()
        teams = learner.agents.actor, learner.agents.critic
        return [
            torch.nn.utils.parameters_to_vector(n.parameters()) for t in teams for n in t.networks
        ]

    same = list(map(torch.equal, weights_after(1), weights_after(-1000), strict=True))
    assert same == [True, False, True, False]


def test_gradients_are_clipped_and_each_team_has_its_own_rate():
    overrides = ["algo.lr=1e-2", "algo.critic_lr=1e-4", "algo.adam_eps=1e-12", "algo.epochs=1"]
    learner = make_learner(
        CountingEnv(),
        *overrides,
        "algo.minibatches=1",
        "algo.max_grad_norm=1e-3",
        "algo.value_norm=plain",
        "algo.optimizer=adam",
    )
    before = copy.deepcopy(learner.agents)
    learner.iterate()
    for name, rate in (("actor", 1e-2), ("critic", 1e-4)):
        old, new = (list(getattr(agents, name).parameters()) for agents in (before, learner.agents))
        norm = torch.cat([weights.grad.flatten() for weights in new]).norm()
        assert norm.item() == pytest.approx(1e-3, rel=1e-2)
        # Adam's first step moves each weight by the learning rate.
        moved = max((a - b).abs().max().item() for a, b in zip(old, new, strict=True))
        assert moved == pytest.approx(rate, rel=1e-2)


def test_schedules():
    schedules = ["algo.lr_schedule=linear", "algo.entropy_schedule=cosine", "total_steps=96"]
    learner = make_learner(CountingEnv(), *schedules, "algo.lr=0.03", "arch.entropy_coef=0.4")
    for lr, coefficient in ((0.03, 0.4), (0.02, 0.3), (0.01, 0.1)):
        row, _ = learner.iterate()
        assert (row["train/lr"], row["train/entropy_coef"]) == pytest.approx((lr, coefficient))
        for each in (*learner.algorithm.policies, *learner.algorithm.critics):
            assert each.optimizer._adam.param_groups[0]["lr"] == pytest.approx(lr)


def test_the_entropy_term_keeps_a_policy_open():
    def entropy_after(*overrides):
        env = CountingEnv()
        env.rewards = lambda actions: 1.0 * (actions == 0)
        learner = make_learner(env, "algo.gamma=0", *overrides)
        return [learner.iterate()[0]["train/entropy"] for _ in range(20)][-1]

    assert entropy_after("arch=baseline") < 0.5
    assert entropy_after("arch=entropy", "arch.entropy_coef=3") > 1
