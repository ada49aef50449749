import subprocess
import sys

import pytest

from tests.analysis.stored import store
from tests.helpers import run_command

TINY = ["total_steps=32", "env.num_envs=2", "env.frame_cap=8", "algo.rollout_length=16", "videos=0"]


def test_weights_are_ranked_by_the_populations_return_over_seeds(tmp_path, plot):
    store(tmp_path / "a", 0, 3, summary={}, reward__weights=[1, 0, 0])
    store(tmp_path / "b", 0, 10, summary={}, reward__weights=[1, 0, 2])
    store(tmp_path / "c", 1, 19, summary={}, reward__weights=[1, 0, 2])
    store(tmp_path / "a copy of c", 1, 19, summary={}, reward__weights=[1, 0, 2])
    store(tmp_path / "d", 0, 99, reward__weights=[1, 1, 1])
    plot("simplex")
    lines = ["[1.00, 0.00, 2.00]  30 ± 10 (2)", "[1.00, 0.00, 0.00]  6 (1)"]
    assert plot.out.splitlines()[1:3] == lines
    store(tmp_path / "e", summary={}, reward__weights=[1, 0, 0], total_steps=7)
    with pytest.raises(SystemExit, match="differ in total_steps"):
        plot("simplex")


def test_the_social_figure_has_no_blank_panel(tmp_path, plot):
    summary = {"format_version": 2, "per_capita_return": 5, "peace": 2, "worst_off": 1}
    store(tmp_path / "a", 0, summary=summary, reward__name="svo")
    store(tmp_path / "b", 1, summary=summary | {"equality": 0.5}, reward__name="svo")
    labels = [axes.get_xlabel() for axes in plot("figure-social").axes]
    assert labels == ["env steps", "return per capita", "equality", "peace"]
    assert "| `svo` | 5.0 ± 0.0 | 0.50 (1 of 2 seeds) | undefined |" in plot.out
    store(tmp_path / "of format 1", summary={}, reward__name="selfish")
    assert len(plot("figure-social").axes) == 1
    assert "Only the curves are drawn" in plot.err


def test_runs_of_format_1_are_compared_by_their_scores_in_self_play(tmp_path, plot):
    scores = {"focal_per_capita_return": 7, "measures": {"social/peace": {"mean": 3}}}
    store(tmp_path / "a", summary={}, files={"self_play.json": scores}, reward__name="svo")
    plot("figure-social")
    assert "| `svo` | 7.0 | undefined | undefined | 3.00 |" in plot.out


@pytest.mark.slow
def test_the_search_is_a_multirun_and_then_a_plot(tmp_path):
    result = run_command("-m", "experiment=commons_search", *TINY, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    command = [sys.executable, "-m", "onpolicy.scripts.plot", "simplex", "runs/commons_search"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).count("(1)") == 10
    assert (tmp_path / "figures/simplex.png").exists()


@pytest.mark.slow
def test_the_social_study_compares_all_rewards_and_methods(tmp_path):
    command = [sys.executable, "-m", "onpolicy.scripts.paper", "social", "--seeds", "1", *TINY]
    subprocess.run([*command, "evaluation.episodes=2"], cwd=tmp_path, check=True)
    for name, rows in {"figure-social": 10, "figure-social-clean_up": 9}.items():
        assert len((tmp_path / f"figures/{name}.md").read_text().splitlines()) == 2 + rows
