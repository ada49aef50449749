import json
import os
from pathlib import Path
from unittest.mock import Mock

import pytest
import wandb
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto import wandb_internal_pb2

from onpolicy.runner.learner import Learner
from onpolicy.scripts.common import compose
from tests.helpers import SMALL_GAME, read_rows, run_command, train


def test_tensorboard_has_each_row_once_after_a_resume(tmp_path, monkeypatch):
    config, iterate = compose([*SMALL_GAME, "videos=2", f"run_dir={tmp_path}"]), Learner.iterate
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "iterate", lambda self: 1 / (self.updates < 2) and iterate(self))
        with pytest.raises(ZeroDivisionError):
            train(config)
    train(config)
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(clip.step, clip.encoded_image_string) for clip in board.Images("video")] == [
        (step, (tmp_path / f"videos/{step}.gif").read_bytes()) for step in (64, 128)
    ]
    logged = board.Scalars("train/entropy")
    rows = read_rows(tmp_path / "metrics.jsonl")
    assert [(e.step, e.value) for e in logged] == [
        (r["env_steps"], r["train/entropy"]) for r in rows
    ]


def wandb_records(path):
    """Reads an offline run: a header, then LevelDB's log format in blocks of 32 KiB."""
    data, position, payload = path.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if (left := -position % 32768) and left < 7:
            position += left
        size, kind = int.from_bytes(data[position + 4 : position + 6], "little"), data[position + 6]
        payload += data[position + 7 : position + 7 + size]
        position += 7 + size
        if kind in (1, 4):  # a whole record, or the last part of one
            yield wandb_internal_pb2.Record.FromString(payload)
            payload = b""


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.mark.parametrize(
    "launcher",
    [
        "launcher=local",
        pytest.param("hydra/launcher=basic", marks=pytest.mark.slow),
        pytest.param("hydra/launcher=submitit_local", marks=pytest.mark.slow),
    ],
)
def test_a_two_by_two_sweep_gives_four_wandb_runs(tmp_path, launcher):
    sweep = [
        launcher,
        "logger=wandb",
        "arch=baseline,rim",
        "seed=0,1",
        "total_steps=64",
        "videos=1",
    ]
    result = run_command("-m", *SMALL_GAME, *sweep, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    runs = {}
    for path in tmp_path.glob("runs/*/*/seed*/wandb/offline-run-*/*.wandb"):
        records = list(wandb_records(path))
        run = next(record.run for record in records if record.HasField("run"))
        config = as_dict(run.config.update)
        assert config["algo"]["critic_lr"] == config["algo"]["lr"]
        assert any(record.metric.step_metric == "env_steps" for record in records)
        history = [as_dict(r.history.item) for r in records if r.HasField("history")]
        for logged, row in zip(history, read_rows(path.parents[2] / "metrics.jsonl"), strict=True):
            assert row.items() <= logged.items()
        assert [any(key.startswith("video") for key in row) for row in history] == [False, True]
        assert config["total_steps"] == 64
        runs[config["arch"]["name"], config["seed"]] = run
    assert set(runs) == {("baseline", 0), ("baseline", 1), ("rim", 0), ("rim", 1)}
    assert len({run.run_id for run in runs.values()}) == 4
    groups = {key: run.run_group for key, run in runs.items()}
    assert groups["rim", 0] == groups["rim", 1] != groups["baseline", 0] == groups["baseline", 1]


def offline_runs(folder):
    for path in sorted(folder.glob("**/offline-run-*/*.wandb")):
        records = list(wandb_records(path))
        yield next(record.run for record in records if record.HasField("run")), records


def test_a_resumed_run_continues_its_wandb_run(tmp_path):
    config = compose([*SMALL_GAME, "logger=wandb", f"run_dir={tmp_path}"])
    train(config)
    (tmp_path / "summary.json").unlink()
    train(config)
    assert (ids := [run.run_id for run, _ in offline_runs(tmp_path)]) == [ids[0]] * 2


@pytest.mark.parametrize("broken", ["init", "log", "finish"])
def test_a_wandb_failure_never_stops_training(tmp_path, monkeypatch, capsys, broken):
    def fail(*arguments, **keywords):
        raise wandb.Error("out of order")

    fake = Mock(**{f"{broken}.side_effect": fail})
    monkeypatch.setattr(wandb, "init", fail if broken == "init" else lambda **settings: fake)
    summary = train(compose([*SMALL_GAME, "logger=wandb", f"run_dir={tmp_path}"]))
    assert (summary["env_steps"], len(read_rows(tmp_path / "metrics.jsonl"))) == (128, 4)
    assert capsys.readouterr().err.count("wandb failed, and the run goes on") == 1


def test_the_wandb_sweep_file_runs_as_an_agent_would_run_it(tmp_path):
    sweep = yaml.safe_load((Path(__file__).parents[2] / "examples/wandb_sweep.yaml").read_text())
    program, *fixed, drawn = sweep["command"]
    assert (program, drawn) == ("onpolicy-train", "${args_no_hyphens}")
    values = [f"{key}={choice['values'][0]}" for key, choice in sweep["parameters"].items()]
    agent = os.environ | {"WANDB_SWEEP_ID": "sweep", "WANDB_RUN_ID": "given"}
    result = run_command(*fixed, *values, *SMALL_GAME, cwd=tmp_path, env=agent)
    assert result.returncode == 0, result.stderr
    ((run, records),) = offline_runs(tmp_path)
    assert run.run_id == "given"
    assert any(sweep["metric"]["name"] in as_dict(record.summary.update) for record in records)
