import json
import subprocess
import sys

import numpy as np
import pytest
import yaml

from onpolicy.analysis.rewards import rank_weights
from onpolicy.analysis.runs import read_runs
from onpolicy.analysis.video import mosaic
from onpolicy.errors import UserError
from tests.helpers import run_command

TINY = ["total_steps=32", "env.num_envs=2", "env.frame_cap=8", "algo.rollout_length=16", "videos=0"]


def store(folder, weights, returns, finished=True, **settings):
    folder.mkdir()
    config = {"env": {"substrate": "commons"}, "reward": {"weights": weights}, **settings}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    (folder / "episodes.jsonl").write_text(json.dumps({"returns": returns}) + '\n{"ret')
    if finished:
        (folder / "summary.json").write_text("{}")


def test_weights_are_ranked_by_the_populations_return_over_seeds(tmp_path):
    store(tmp_path / "a", [1, 0, 0], [5, 1])
    store(tmp_path / "b", [1, 0, 2], [10, 10], seed=0)
    store(tmp_path / "c", [1, 0, 2], [20, 20], seed=1)
    store(tmp_path / "d", [1, 1, 1], [99, 99], finished=False)
    lines = rank_weights(read_runs([tmp_path, tmp_path / "a"]), tmp_path / "x").splitlines()
    assert lines[1:] == ["[1.00, 0.00, 2.00]  30 ± 10 (2)", "[1.00, 0.00, 0.00]  6 (1)"]
    store(tmp_path / "e", [1, 0, 0], [5, 1], total_steps=7)
    with pytest.raises(UserError, match="differ in total_steps"):
        rank_weights(read_runs([tmp_path]), tmp_path / "x")


def test_the_search_is_a_multirun_and_then_a_plot(tmp_path):
    result = run_command("-m", "experiment=commons_search", *TINY, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    command = [sys.executable, "-m", "onpolicy.scripts.plot", "simplex", "runs/commons_search"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).count("(1)") == 10
    assert (tmp_path / "figures/simplex.png").exists()


@pytest.mark.slow
def test_the_social_figure_compares_all_rewards(tmp_path):
    command = [sys.executable, "-m", "onpolicy.scripts.paper", "social", *TINY]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len((tmp_path / "figures/figure-social.md").read_text().splitlines()) == 2 + 6
    assert len(list(tmp_path.glob("runs/*/*/seed*/self_play.json"))) == 30


def test_a_frame_holds_the_world_and_every_view():
    views = np.arange(200, 207, dtype=np.uint8)[:, None, None, None].repeat(88, 1).repeat(88, 2)
    frame = mosaic(np.full((144, 192, 3), [1, 2, 3], np.uint8), views * np.uint8([1, 0, 0]))
    assert (frame == [1, 2, 3]).all(-1).sum() == 4 * 144 * 192
    assert [(frame == [red, 0, 0]).all(-1).sum() for red in range(200, 207)] == [88 * 88] * 7
