import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from onpolicy.analysis.architectures import draw_crossplay, draw_figure1, draw_results
from onpolicy.analysis.curves import curve
from onpolicy.analysis.runs import by_game_and_agent, read_runs, write_archive
from onpolicy.errors import UserError

ROOT = Path(__file__).parents[2]


def store(folder, arch, seed, level, episodes=50, lr=0.1):
    """Its two agents get 1 more and 1 less than `level + seed`."""
    path = folder / f"{arch}-{lr}-{seed}"
    path.mkdir(parents=True)
    config = {"env": {"substrate": "game"}, "arch": {"name": arch}, "seed": seed}
    config |= {"algo": {"name": "mappo", "lr": lr}, "run_dir": path.name}
    (path / "config.yaml").write_text(yaml.safe_dump(config))
    row = {"length": 1, "returns": [level + seed - 1, level + seed + 1], "peace": 2}
    rows = (json.dumps(row | {"env_steps": 1000 * n}) + "\n" for n in range(1, episodes + 1))
    (path / "episodes.jsonl").write_text("".join(rows) + '{"half a ro')
    return path


@pytest.fixture
def runs(tmp_path):
    for seed in range(5):
        for arch, level in {"rim": 50, "baseline": 10, "a$^$": 11}.items():
            store(tmp_path / "runs", arch, seed, level)
    return tmp_path / "runs"


def test_stripes_are_where_an_agent_differs_from_the_baseline(runs):
    store(runs, "rim", 5, 50, episodes=25)  # still training
    store(runs, "scoff", 0, 50, episodes=0)
    assert draw_figure1(read_runs([runs]), runs / "x").splitlines() == [
        "game: A$^$ is above BASELINE at 0 of 99 times, and below it at 0.",
        "game: RIM is above BASELINE at 49 of 49 times, and below it at 0.",
    ]
    assert (runs / "x.pdf").read_bytes().startswith(b"%PDF")


def test_an_archive_gives_the_same_results_and_copies_count_once(runs):
    write_archive(read_runs([runs]), archive := runs / "kept.zip")
    table = draw_results(read_runs([runs]), runs / "x")
    assert re.search(r"RIM \| 5 \| 50k \| 52.0 \(50.\d to 53.\d\) \| \+40.0 \(\+3", table)
    for sources in ([archive], [archive, runs]):
        assert draw_results(read_runs(sources), runs / "x") == table


def test_namesakes_are_told_apart_by_their_settings(runs):
    store(runs, "rim", 0, 0, lr=0.5)
    names = ["BASELINE", "A$^$", "RIM algo.lr=0.1", "RIM algo.lr=0.5"]
    assert list(by_game_and_agent(read_runs([runs]))["game"]) == names


def test_a_curve_by_hand():
    rows = [(2, [0, 4]), (2, [2, 6]), (4, [7, 11])]
    episodes = [{"env_steps": steps, "returns": returns} for steps, returns in rows]
    np.testing.assert_array_equal(curve(episodes, np.arange(1, 6), min), [np.nan, 1, 2, 3, np.nan])


def test_crossplay_matrices_are_averaged(runs):
    with pytest.raises(UserError, match=r"holds a crossplay\.json"):
        draw_crossplay(read_runs([runs]), runs / "x")
    for seed, matrix in enumerate([[[1, 3], [5, 7]], [[3, 5], [7, 9]]]):
        paths = [f"baseline-0.1-{seed}", f"rim-0.1-{seed}"]
        result = {"runs": paths, "visitor_means": matrix}
        (runs / paths[0] / "crossplay.json").write_text(json.dumps(result))
    assert "RIM gets 7.0 as a visitor; its guests 6.0" in draw_crossplay(
        read_runs([runs]), runs / "x"
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "There is no"), ("", "no run in"), ("a.txt", "neither a folder")],
)
def test_what_is_not_a_run_is_refused(tmp_path, name, message):
    (tmp_path / "a.txt").write_text("text")
    with pytest.raises(UserError, match=message):
        read_runs([tmp_path / name])


def test_the_docs_tables_are_those_of_the_kept_curves(tmp_path):
    command = [sys.executable, "-m", "onpolicy.scripts.paper", "all", "--kept"]
    subprocess.run([*command, ROOT / "runs/published"], cwd=tmp_path, check=True)
    docs = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    tables = list(tmp_path.glob("figures/*.md"))
    assert len(tables) == 5
    for table in tables:
        assert table.read_text(encoding="utf-8") in docs, table.name


@pytest.mark.slow
def test_the_study_trains_scores_and_draws(tmp_path):
    tiny = ["total_steps=32", "env.num_envs=2", "env.frame_cap=8", "algo.rollout_length=16"]
    command = [sys.executable, "-m", "onpolicy.scripts.paper", "architectures", *tiny]
    subprocess.run([*command, "algo.minibatches=2"], cwd=tmp_path, check=True)
    runs = read_runs([tmp_path / "figures/architectures.zip"])
    assert (len(runs), sum(run.has("crossplay.json") for run in runs)) == (40, 10)
