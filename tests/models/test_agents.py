import pytest
import torch

from onpolicy.envs.protocol import EnvSpec
from onpolicy.models.agents import Agents, policy_groups
from onpolicy.scripts.common import compose
from tests.helpers import CELLS, CountingEnv, collect, make_learner


def test_policy_groups():
    roles = ["prey", "predator", "prey"]
    assert policy_groups("shared", roles) == [[0, 1, 2]]
    assert policy_groups("per_role", roles) == [[0, 2], [1]]
    assert policy_groups("per_agent", roles) == [[0], [1], [2]]


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("algo", ["mappo", "ippo"])
@pytest.mark.parametrize("world", [(21, 21), (18, 24), (30, 29)])
def test_architectures_share_an_encoder_and_have_similar_sizes(world, algo, cell):
    spec = EnvSpec(("default",) * 9, 9, (11, 11), world, 1)
    built = [
        Agents(compose([f"arch={arch}", f"algo={algo}", f"arch.cell={cell}"]), spec)
        for arch in ("baseline", "entropy", "rim", "scoff")
    ]
    sizes = [sum(weights.numel() for weights in agents.parameters()) for agents in built]
    assert max(sizes) < 1.2 * min(sizes)
    assert len({repr(agents.actor.networks[0].encoder) for agents in built}) == 1


def test_initialisation_is_orthogonal():
    agents = Agents(compose(["arch=rim"]), CountingEnv().spec)
    for name, weight in agents.named_parameters():
        if name.endswith(("weight", "attention.key", "attention.value")):
            for matrix in weight if weight.dim() == 3 else [weight.flatten(1)]:
                singular = torch.linalg.svdvals(matrix)
                assert singular.min() > 0.999 * singular.max(), name


def changed_outputs(team, learner, change):
    """Which agents' outputs differ after `change` edits the first step's observation."""
    observation, starts = learner.rollout.steps(0, 1)
    atlas, state = learner.collector.atlas, team.blank_state(2)
    before = team(atlas, observation, starts, state).outputs
    change(observation)
    after = team(atlas, observation, starts, state).outputs
    return (before != after).view(2, 3, -1).any(-1).tolist()


@pytest.mark.parametrize("policies", ["shared", "per_role", "per_agent"])
@pytest.mark.parametrize("algo", ["mappo", "ippo"])
def test_who_sees_what(algo, policies):
    learner = make_learner(
        CountingEnv(), "arch=baseline", f"algo={algo}", f"algo.policies={policies}"
    )
    collect(learner)
    nobody, one_agent, one_env = [False] * 3, [False, True, False], [True] * 3
    central = algo == "mappo"
    cases = [
        (lambda seen: seen.views[0, 1, 1].add_(1).remainder_(9), one_agent, nobody),
        (lambda seen: seen.extras[0, 1, 1].add_(1), one_agent, one_env),
        (lambda seen: seen.world[0, 1].add_(1).remainder_(9), nobody, one_env),
    ]
    for change, local, by_world in cases:
        assert changed_outputs(learner.agents.actor, learner, change) == [nobody, local]
        critic = by_world if central else local
        assert changed_outputs(learner.agents.critic, learner, change) == [nobody, critic]


def test_the_world_is_encoded_once_for_all_agents():
    learner = make_learner(CountingEnv())
    learner.collector.act()
    frames = []
    learner.agents.critic.networks[0].encoder.register_forward_hook(
        lambda module, inputs, features: frames.append(len(features))
    )
    learner.collector.evaluate()
    # Each step of both envs, the step to bootstrap from, and env 0's three truncations.
    assert sum(frames) == 16 * 2 + 2 + 3
