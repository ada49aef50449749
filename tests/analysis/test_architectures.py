import hashlib
import json
import re

import numpy as np
import pytest

from onpolicy.analysis.archive import write_archive
from onpolicy.runs.reading import read_runs
from onpolicy.scripts.plot import plot as draw
from tests.analysis.stored import store


@pytest.fixture
def runs(tmp_path):
    for seed in range(5):
        for arch, level in {"rim": 50, "baseline": 10, "a$^$": 11}.items():
            store(tmp_path / f"{arch}-{seed}", seed, level, arch__name=arch)
    return tmp_path


def test_stripes_are_where_an_agent_differs_from_the_baseline(runs, plot):
    store(runs / "shorter", 5, 50, episodes=25)
    store(runs / "just started", episodes=0, arch__name="scoff")
    plot("figure1")
    assert plot.out.splitlines()[:-1] == [
        "game: A$^$ is above BASELINE at 0 of 99 times, and below it at 0.",
        "game: RIM is above BASELINE at 49 of 49 times, and below it at 0.",
    ]


def test_blind_runs_are_one_line_in_each_panel(tmp_path, plot):
    for game in ("one", "two"):
        for arch, level in {"baseline": 2, "rim": 4}.items():
            common = {"arch__name": arch, "env__substrate": game}
            store(tmp_path / game / arch, level=50, encoder__blind=False, **common)
            store(tmp_path / game / f"blind {arch}", level=level, encoder__blind=True, **common)
    for axes in plot("figure1").axes[:2]:
        labels = [line.get_label() for line in axes.lines]
        assert labels == ["BASELINE (1 run)", "RIM (1 run)", "BLIND (2 runs)"]
        assert np.nanmax(axes.lines[-1].get_ydata()) == 3
    assert "BLIND" not in plot.out


def test_an_archive_gives_the_same_results(runs, plot, capsys):
    write_archive(read_runs([runs]), archive := runs / "kept.zip")
    plot("results")
    assert re.search(r"RIM \| 5 \| 50k \| 52.0 \(50.\d to 53.\d\) \| \+40.0 \(\+3", plot.out)
    for sources in ([archive], [archive, runs]):
        draw("results", sources, runs / "again")
        assert (runs / "again.md").read_text() == (runs / "figures/results.md").read_text()


def test_seeds_of_different_lengths_are_scored_at_the_same_time(tmp_path, plot):
    for seed, episodes in enumerate([10, 50]):
        store(tmp_path / str(seed), seed, episodes=episodes, row=lambda n: {"returns": [n]})
    plot("results")
    assert "| RIM | 2 | 10k | 9.0 (9.0 to 9.0) |" in plot.out


def test_results_are_the_final_policies_scores_if_all_runs_have_one(tmp_path, plot):
    summary = {"format_version": 2, "env_steps": 50_000, "per_capita_return": 202}
    store(tmp_path / "new", level=395, summary=summary)
    plot("results")
    assert "Final policy's return" in plot.out
    assert "| 202.0 |" in plot.out
    store(tmp_path / "old", level=7, summary=summary | {"format_version": 1}, arch__name="scoff")
    plot("results")
    assert "Return late in training" in plot.out
    assert "| 395.0 |" in plot.out


def test_crossplay_matrices_are_averaged_unless_stale_or_of_other_groups(runs, plot):
    def keep(paths, matrix, **more):
        result = {"runs": paths, "visitor_means": matrix} | more
        (runs / paths[0] / "crossplay.json").write_text(json.dumps(result))

    with pytest.raises(SystemExit, match=r"holds a crossplay\.json"):
        plot("crossplay")
    (runs / "rim-1/checkpoint.pt").write_bytes(b"weights")
    checksums = {"rim-1": hashlib.sha256(b"weights").hexdigest()}
    keep(["baseline-0/", str(runs / "rim-0")], [[1, 3], [5, 7]])
    keep(["baseline-1", "rim-1"], [[3, 5], [7, 9]], checkpoint_checksums=checksums)
    plot("crossplay")
    assert "RIM gets 7.0 as a visitor; its guests 6.0" in plot.out
    store(runs / "other", 2, algo__lr=0.5)
    keep(["baseline-2", "other"], [[0, 0], [0, 0]])
    with pytest.raises(SystemExit, match="between different groups"):
        plot("crossplay")
    (runs / "rim-1/checkpoint.pt").write_bytes(b"retrained")
    with pytest.raises(SystemExit, match="rim-1 has been trained again"):
        plot("crossplay")


def test_the_scenarios_table_refuses_runs_of_different_settings(runs, plot):
    with pytest.raises(SystemExit, match=r"differ in arch\.name"):
        plot("scenarios")
