import json
import re
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import torch
import yaml

from onpolicy.envs.meltingpot.substrate import substrate_names
from onpolicy.errors import UserError
from onpolicy.runner.learner import Learner
from onpolicy.scripts.common import compose
from tests.helpers import SMALL, SMALL_GAME, TRAIN, read_rows, train

ON_DMLAB2D = ["arch=scoff", "env.backend=dmlab2d"]


def run(folder, *overrides):
    return train(compose([*SMALL_GAME, f"run_dir={folder}", *overrides]))


def results(folder):
    """All that a run leaves, except for its timings."""
    metrics = [
        {name: value for name, value in row.items() if not name.startswith("time/")}
        for row in read_rows(folder / "metrics.jsonl")
    ]
    weights = torch.load(folder / "checkpoint.pt", weights_only=True)["learner"]["weights"]
    listed = {name: tensor.tolist() for name, tensor in weights.items()}
    return (folder / "episodes.jsonl").read_bytes(), metrics, listed


def test_what_a_run_leaves(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    summary = train(compose([*SMALL_GAME, "seed=3", "total_steps=100"]))
    (folder,) = tmp_path.glob("runs/commons_harvest__open/rim-mappo-*/seed3")
    assert str(folder.relative_to(tmp_path)) in capsys.readouterr().out

    episodes, metrics = read_rows(folder / "episodes.jsonl"), read_rows(folder / "metrics.jsonl")
    assert [(row["env_steps"], row["length"]) for row in episodes] == [(50, 25)] * 2 + [
        (100, 25)
    ] * 2
    assert [row["env_steps"] for row in metrics] == [32, 64, 96, 128]
    for agent in range(7):
        mean = (episodes[0]["returns"][agent] + episodes[1]["returns"][agent]) / 2
        assert metrics[1][f"return/player_{agent}"] == mean
    total = sum(sum(row["returns"]) for row in episodes)
    assert summary["training_per_capita_return"] == pytest.approx(total / 28)
    assert summary == json.loads((folder / "summary.json").read_text())
    assert (summary["format_version"], summary["env_steps"]) == (2, 128)
    algo = yaml.safe_load((folder / "config.yaml").read_text())["algo"]
    assert algo["critic_lr"] == algo["lr"]
    assert (folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_seed_repeats_whatever_the_workers(tmp_path):
    run(tmp_path / "first", *ON_DMLAB2D)
    run(tmp_path / "other", *ON_DMLAB2D, "seed=1")
    run(tmp_path / "again", *ON_DMLAB2D, "env.workers=1")
    assert results(tmp_path / "first") == results(tmp_path / "again")
    assert results(tmp_path / "first")[0] != results(tmp_path / "other")[0]


@pytest.mark.parametrize(
    "overrides",
    [
        [*ON_DMLAB2D, "arch.cell=lstm", "env.workers=1", "reward=svo", "env.frame_cap=100"],
        ["env.substrate=territory__rooms", "algo=ippo", "precision=bf16", "env.frame_cap=150"],
    ],
)
def test_killed_and_resumed_equals_uninterrupted(tmp_path, overrides):
    overrides = [*overrides, "total_steps=640", "checkpoint_seconds=0"]
    run(tmp_path / "whole", *overrides)
    folder = tmp_path / "killed"
    log = folder / "metrics.jsonl"
    for rows in (4, 11):
        with subprocess.Popen([*TRAIN, *SMALL_GAME, *overrides, f"run_dir={folder}"]) as process:
            while not log.exists() or log.read_text().count("\n") < rows:
                assert process.poll() is None
                time.sleep(0.005)
            workers = psutil.Process(process.pid).children()
            process.kill()
        assert process.returncode == -signal.SIGKILL
        _, alive = psutil.wait_procs(workers, timeout=5)
        assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
        for name in ("metrics.jsonl", "episodes.jsonl"):
            with (folder / name).open("a") as file:
                file.write('{"env_steps": 99')  # as if killed in the middle of a row
    run(folder, *overrides)
    assert results(folder) == results(tmp_path / "whole")


def test_a_finished_run_is_skipped_even_without_its_checkpoint(tmp_path, monkeypatch):
    summary = run(tmp_path)
    monkeypatch.delattr(Learner, "iterate")
    assert run(tmp_path) == summary
    (tmp_path / "checkpoint.pt").unlink()
    assert run(tmp_path, "env.workers=1", "device=auto") == summary


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(UserError, match="diverged"):
        run(tmp_path, "algo.lr=1e30", "checkpoint_seconds=0")
    weights = torch.load(tmp_path / "checkpoint.pt", weights_only=True)["learner"]["weights"]
    assert all(tensor.isfinite().all() for tensor in weights.values())


def test_a_warm_start_takes_the_weights_alone(tmp_path):
    run(tmp_path / "source", "arch.balance=false")  # Balancing needs no learning rate.
    frozen = ["algo.lr=1e-12", "total_steps=32", "seed=1", f"warm_start={tmp_path / 'source'}"]
    frozen += ["algo.epochs=1"]
    assert run(tmp_path / "warm", *frozen)["env_steps"] == 32
    source, warm = (
        torch.load(tmp_path / name / "checkpoint.pt")["learner"] for name in ("source", "warm")
    )
    for name in filter(lambda name: name.startswith("actor"), source["weights"]):
        torch.testing.assert_close(warm["weights"][name], source["weights"][name])
    assert warm["algorithm"]["optimizers"][0]["adam"][0]["step"] == 2  # one for each minibatch

    with pytest.raises(UserError, match=r"networks in .* differ .* there"):
        run(tmp_path / "misfit", *frozen, "arch=scoff")
    assert not (tmp_path / "misfit").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("index", "name"), list(enumerate(substrate_names())))
def test_every_substrate_trains(index, name, tmp_path):
    arch = ["baseline", "rim", "scoff"][index % 3]
    overrides = [f"env.substrate={name}", f"arch={arch}", "algo.policies=per_role"]
    train(compose([*SMALL, *overrides, f"run_dir={tmp_path}"]))
    metrics = read_rows(tmp_path / "metrics.jsonl")
    assert len(metrics) == 4
    assert max(row["train/first_ratio_error"] for row in metrics) < 1e-4


def test_every_metric_is_documented(tmp_path):
    run(tmp_path)
    manual = (Path(__file__).parents[2] / "docs" / "runs.md").read_text()
    logged = {name for row in read_rows(tmp_path / "metrics.jsonl") for name in row}
    names = {re.sub(r"\d+$", "<i>", re.sub("^events/.*", "events/<event>", n)) for n in logged}
    assert {name for name in names if f"`{name}`" not in manual} == set()


def test_a_run_killed_again_before_its_next_update_loses_nothing(tmp_path):
    """A resumed run saves before it starts its envs."""
    config = compose([*SMALL_GAME, "reward=inequity", f"run_dir={tmp_path}"])
    train(config)
    before = torch.load(tmp_path / "checkpoint.pt")["learner"]
    (tmp_path / "summary.json").unlink()
    train(config)
    after = torch.load(tmp_path / "checkpoint.pt")["learner"]
    assert len(before["collector"]["atlas"]) > 50
    torch.testing.assert_close(after, before, atol=0, rtol=0)
