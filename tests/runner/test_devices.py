"""The path that a GPU takes. Without one, torch's `meta` device stands in: it has no data."""

import copy
import dataclasses

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from onpolicy.algorithms.buffer import Minibatch
from onpolicy.envs.backends import make_env
from onpolicy.runner.fast_paths import fast_paths, suits_graphs
from onpolicy.runner.hardware import Hardware, choose_hardware
from onpolicy.runner.learner import Learner
from onpolicy.scripts.common import compose
from tests.helpers import CORES, SMALL_GAME, collect, read_rows, train
from tests.runner.two_ranks import tensors

FAST = "cuda.graphs=auto cuda.pinned=true cuda.fused_adam=true"
aten = torch.ops.aten


def started(*overrides, hardware=None):
    config = compose([*SMALL_GAME, *overrides])
    learner = Learner(config, make_env(config.env, 0), hardware or choose_hardware(config))
    learner.collector.start()
    return learner


class AsStrictAsCuda(TorchDispatchMode):
    """Refuses to mix devices, and counts the reads that would make the host wait."""

    reads = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        given = [
            leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)
        ]
        to_host = keywords.get("device") == torch.device("cpu")
        if function.overloadpacket in (aten.to, aten._to_copy) and given[0].is_meta and to_host:
            self.reads += 1
            return torch.zeros(given[0].shape, dtype=given[0].dtype)
        if function is not aten.copy_.default:
            assert len({each.device for each in given if each.dim() or each.is_meta}) <= 1, function
        return function(*arguments, **keywords)


@pytest.mark.parametrize(
    "algo", ["algo=mappo", "algo=ippo algo.policies=per_role cuda.overlap=true"]
)
@pytest.mark.parametrize("arch", CORES)
def test_no_tensor_is_left_on_the_host_and_only_actions_are_read(arch, algo):
    meta = Hardware(torch.device("meta"), bf16=True, threads=1)
    learner = started(
        f"arch={arch}", "env.frame_cap=10", "algo.epochs=1", *algo.split(), hardware=meta
    )
    with AsStrictAsCuda() as device:
        collect(learner)
        metrics = learner.algorithm.update(0)
    assert device.reads == learner.rollout.length
    assert all(value.is_meta for value in metrics.values())


def test_that_check_catches_a_tensor_on_the_host():
    learner = started("arch=rim", hardware=Hardware(torch.device("meta"), False, 1))
    learner.agents.actor.networks[0].core.positions.fourier = torch.zeros(25, 18)
    with pytest.raises(AssertionError, match=r"aten"), AsStrictAsCuda():
        collect(learner)


def test_running_the_critic_early_changes_nothing():
    rollouts = []
    for overlap in ("false", "true"):
        learner = started(f"cuda.overlap={overlap}", "env.frame_cap=7", "arch=baseline")
        learner.iterate()
        learner.iterate()
        rollouts.append(tensors(learner.rollout))
    torch.testing.assert_close(*rollouts)


@pytest.mark.slow
@pytest.mark.parametrize("arch", CORES)
def test_compiled_steps_repeat_the_rollout(arch):
    row, _ = started(f"arch={arch}", "cuda.compile=true").iterate()
    assert row["train/first_ratio_error"] < 1e-4


@pytest.mark.parametrize("arch", CORES)
def test_the_acting_step_and_the_losses_each_compile_as_one_graph(arch):
    """A function that does has fixed shapes and reads no value, as a CUDA graph requires."""
    learner = started(f"arch={arch}", "algo.chunk_length=2")
    learner.iterate()
    rollout, actor, ppo = learner.rollout, learner.agents.actor, learner.algorithm
    places = next(rollout.minibatches(2))

    def compiled(function):
        return torch.compile(function, fullgraph=True, dynamic=False, backend="eager")

    first = rollout.atlas, *rollout.steps(0, 1), actor.blank_states(2)
    with torch.no_grad():
        assert compiled(actor.act)(*first).actions.shape == (1, 2, 7)
    for loss, (trainable,) in ((ppo.policy_loss, ppo.policies), (ppo.critic_loss, ppo.critics)):
        batch = Minibatch(trainable.network, rollout.atlas, places)
        ours, expected = compiled(loss)(trainable, batch), loss(trainable, batch)
        torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-3)


class Counting(AsStrictAsCuda):
    """Also counts the operations that would each launch a kernel."""

    launches = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.launches += not function.is_view
        return super().__torch_dispatch__(function, types, arguments, keywords)


def test_the_papers_budget_issues_few_operations_and_waits_once_in_each_acting_step():
    config = compose(["budget=paper", "kernels=off", "env.substrate=commons_harvest__open"])
    # The number of operations in an update does not depend on the number of envs.
    small = dataclasses.replace(config, env=dataclasses.replace(config.env, num_envs=8))
    learner = Learner(small, make_env(small.env, 0), Hardware(torch.device("meta"), False, 1))
    learner.collector.start()
    with Counting() as device:
        collect(learner)
        learner.algorithm.update(0)
    assert device.reads == config.algo.rollout_length
    assert 0.1 < device.launches / config.steps_per_update <= 1.5


def test_graphs_are_left_off_where_they_would_skip_a_users_python():
    learner = started("cuda.graphs=auto")
    config, agents = learner.config, learner.agents
    assert suits_graphs(config, agents)
    own = dataclasses.replace(config.algo, target="mine.Algorithm")
    assert not suits_graphs(dataclasses.replace(config, algo=own), agents)
    agents.actor.networks[0].head.register_forward_hook(print)
    assert not suits_graphs(config, agents)


@pytest.mark.cuda
@pytest.mark.parametrize(
    "options", ["cuda.graphs=false", "cuda.graphs=auto cuda.overlap=true", FAST]
)
@pytest.mark.parametrize("arch", CORES)
def test_the_gpu_makes_the_cpus_update_and_its_checkpoint_resumes_there(arch, options):
    common = [f"arch={arch}", "algo.minibatches=1", "algo.adam_eps=1e-2", "env.frame_cap=10"]
    common += ["algo.optimizer=adam", "exploration=true"]
    gpu, cpu = started(*common, "device=cuda", *options.split()), started(*common)
    for _ in range(3):  # By now, any graphs have been recorded.
        assert gpu.iterate()[0]["train/first_ratio_error"] < 1e-4
    cpu.load_state_dict(copy.deepcopy(gpu.state_dict()))
    with fast_paths(gpu.config, gpu.agents):
        collect(gpu)
        for theirs, ours in zip(tensors(gpu.rollout), tensors(cpu.rollout), strict=True):
            ours[:] = theirs
        gpu.algorithm.update(0.5)
    cpu.rollout.atlas = gpu.rollout.atlas.cpu()
    cpu.algorithm.update(0.5)
    weights = gpu.agents.state_dict(), cpu.agents.state_dict()
    # On an H200, the census's covariance has differed from the CPU's by 2.5e-5.
    torch.testing.assert_close(*weights, atol=1e-4, rtol=1e-3, check_device=False)


@pytest.mark.cuda
@pytest.mark.parametrize("arch", CORES)
def test_graphs_play_and_learn_as_plain_operations_do(arch):
    common = [f"arch={arch}", "device=cuda", "exploration=true", "algo.optimizer=adam"]
    results = []
    for graphs in ("true", "false"):
        learner = started(*common, f"cuda.graphs={graphs}", "algo.adam_eps=1e-2")
        for _ in range(4):
            learner.iterate()
        results.append((learner.rollout.actions, learner.agents.state_dict()))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.cuda
def test_a_whole_run_on_the_gpu_in_bf16(tmp_path):
    train(
        compose([*SMALL_GAME, "device=cuda", "precision=bf16", "videos=1", f"run_dir={tmp_path}"])
    )
    assert (
        max(row["train/first_ratio_error"] for row in read_rows(tmp_path / "metrics.jsonl")) < 0.05
    )
