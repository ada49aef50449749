import os
from pathlib import Path

import pytest
import torch

from tests.helpers import read_rows, run_command

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_users_experiment_with_their_core_and_their_signal(tmp_path):
    short = ["total_steps=256", "env.num_envs=1", "env.frame_cap=256", "precision=fp32", "videos=0"]
    arguments = ["--config-dir", EXAMPLES / "conf", "experiment=peaceful", *short]
    result = run_command(*arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(EXAMPLES)})
    assert result.returncode == 0, result.stderr
    (folder,) = tmp_path.glob("runs/commons_harvest__open/leaky-mappo-pacifist-*/seed0")
    rows, (episode,) = read_rows(folder / "metrics.jsonl"), read_rows(folder / "episodes.jsonl")
    fines = sum(row["train/reward_mean"] - row["train/shaped_reward_mean"] for row in rows)
    assert fines * 128 * 7 == pytest.approx(2 * sum(episode["events"]["zapped"]), rel=1e-4)
    assert rows[0]["train/first_ratio_error"] < 1e-4
    weights = torch.load(folder / "checkpoint.pt")["learner"]["weights"]
    assert weights["actor.networks.0.core.initial"].any()
