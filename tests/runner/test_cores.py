"""A CPU run spreads itself over its cores, with no launcher."""

import multiprocessing
import os
import signal
import sys
import threading

import pytest
import torch

from onpolicy.algorithms.optimizers import Optimizer
from onpolicy.algorithms.ppo import Ppo
from onpolicy.algorithms.ranks import Ranks
from onpolicy.errors import UserError
from onpolicy.runner import cores, fast_paths
from onpolicy.runner.forking import forked_ranks
from onpolicy.runner.learner import Learner
from onpolicy.scripts.common import compose
from tests.helpers import SMALL_GAME, read_rows, train

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ranks are forked only on Linux.")

WORK = [*SMALL_GAME, "arch=rim", "env.num_envs=16", "algo.rollout_length=8", "algo.epochs=1"]
WORK += ["total_steps=512", "checkpoint_seconds=0", "evaluation.episodes=0", "exploration=true"]


def run(folder, threads=2):
    train(compose([*WORK, f"threads={threads}", f"run_dir={folder}"]))
    return torch.load(folder / "checkpoint.pt")["learner"]


def before_each_update(monkeypatch, action):
    iterate = Learner.iterate
    monkeypatch.setattr(Learner, "iterate", lambda self: action(self) or iterate(self))


@pytest.mark.parametrize(
    ("usable", "envs", "ranks"), [(1, 64, 1), (2, 64, 2), (6, 64, 4), (64, 64, 8), (4, 12, 1)]
)
def test_the_ranks_divide_the_envs_evenly_and_have_a_core_each(usable, envs, ranks, monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: usable)
    assert cores.count_ranks(compose([f"env.num_envs={envs}"])) == ranks


def test_a_run_that_loses_a_rank_says_so_and_resumes_exactly_on_any_cores(tmp_path, monkeypatch):
    def die(learner):
        if (learner.ranks.rank, learner.updates) == (1, 2):
            os.kill(os.getpid(), signal.SIGKILL)

    whole = run(tmp_path / "whole")
    assert len(whole["other_collectors"]) == 1
    with monkeypatch.context() as patch:
        before_each_update(patch, die)
        with pytest.raises(UserError, match=r"2 processes has stopped. It was killed"):
            run(tmp_path / "broken")
    torch.testing.assert_close(
        run(tmp_path / "broken", 1)["weights"], whole["weights"], atol=0, rtol=0
    )
    episodes = read_rows(tmp_path / "whole/episodes.jsonl")
    assert episodes == read_rows(tmp_path / "broken/episodes.jsonl")
    assert sorted(episode["env"] for episode in episodes) == list(range(16))
    assert not multiprocessing.active_children()
    assert Ranks().count == 1


@pytest.mark.parametrize("rank", [0, 1])
def test_an_error_on_either_rank_is_reported_and_leaves_no_process(rank, tmp_path, monkeypatch):
    def fail(learner):
        if learner.ranks.rank == rank:
            raise UserError("The apples are off.")

    before_each_update(monkeypatch, fail)
    with pytest.raises(UserError, match="The apples are off"):
        run(tmp_path)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("count", [2, 3])
def test_forked_ranks_share_tensors_of_any_size_and_objects(count):
    def own(rank, size):
        return torch.rand(2, size, generator=torch.Generator().manual_seed(rank))

    def work():
        ranks = Ranks()
        for size in (1, 7, 300_001):  # The last takes several pieces.
            everyones, mean = [own(rank, size) for rank in range(count)], own(ranks.rank, size)
            assert torch.equal(ranks.all_envs(mean), torch.cat(everyones, 1))
            assert torch.equal(ranks.all_envs(mean > 0.5), torch.cat(everyones, 1) > 0.5)
            ranks.average([mean[0], mean[1]])
            torch.testing.assert_close(mean, sum(everyones) / count)
        return ranks.collect(b"x" * 10**6 * ranks.rank)

    with forked_ranks(count, work):
        assert list(map(len, work())) == [10**6 * rank for rank in range(count)]


def test_ranks_that_share_muons_work_take_the_steps_of_one_alone():
    config = compose()

    def work():
        torch.manual_seed(0)
        layers = torch.nn.Sequential(*(torch.nn.Linear(16 + n, 17 + n) for n in range(3)))
        optimizer = Optimizer([layers], 0.01, config)
        for _ in range(2):
            optimizer.descend(layers(torch.randn(40, 16)).square().mean())
        return Ranks().collect([each.tolist() for each in layers.parameters()])

    with forked_ranks(2, work):
        together = work()
    assert together == 2 * work()


def test_a_spare_core_takes_the_critics_steps_and_changes_no_weight(tmp_path, monkeypatch):
    threads, step = [], Ppo.step_critic

    def watched(*arguments):
        threads.append(threading.current_thread() is threading.main_thread())
        step(*arguments)

    monkeypatch.setattr(Ppo, "step_critic", watched)
    monkeypatch.setattr(cores, "usable_cores", lambda: 1)
    monkeypatch.setattr(fast_paths, "usable_cores", lambda: 2)
    spare = run(tmp_path / "spare", "auto")["weights"]
    assert set(threads) == {False}
    torch.testing.assert_close(spare, run(tmp_path / "one", 1)["weights"], atol=0, rtol=0)
    assert threads[-1]
