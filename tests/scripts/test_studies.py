import subprocess
import sys
import time
from pathlib import Path

import pytest

from onpolicy.errors import UserError
from onpolicy.runs.reading import read_runs
from onpolicy.scripts.common import compose, compose_eval
from onpolicy.scripts.studies import jobs
from onpolicy.scripts.studies.catalogue import STUDIES
from tests.analysis.stored import store

ROOT = Path(__file__).parents[2]
PAPER = [sys.executable, "-m", "onpolicy.scripts.paper"]


def test_seeds_words_and_overrides_choose_a_studys_runs():
    runs = jobs.list_runs(
        STUDIES["attention"], ["arch=rim", "total_steps=9"], seeds=2, only=["orchard"]
    )
    assert list(map(" ".join, runs)) == [
        "experiment=orchard seed=1 arch=rim total_steps=9",
        "experiment=orchard encoder.blind=true seed=1 arch=rim total_steps=9",
        "experiment=orchard seed=2 arch=rim total_steps=9",
    ]
    assert len(jobs.list_runs(STUDIES["substrates"], [])) == 2 * 49
    with pytest.raises(UserError, match="No run of this study mentions orchid"):
        jobs.list_runs(STUDIES["attention"], [], only=["orchid"])


@pytest.mark.parametrize("name", STUDIES)
def test_a_studys_commands_are_valid(name):
    study = STUDIES[name]
    run = jobs.list_runs(study, [])[-1]
    config = compose(run)
    assert config.seed == study.seeds[-1]
    for score in study.scores(config):
        assert compose_eval(["run_dir=.", *score.keys.split()]).episodes > 1


def test_a_study_scores_again_when_any_run_or_key_has_changed(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("onpolicy.evaluation.evaluate.evaluate", lambda c: calls.append(c) or {})
    own, partner = store(tmp_path / "own", 1), store(tmp_path / "partner", 0)
    for weights, episodes, expected in [("a", 2, 1), ("a", 2, 1), ("b", 2, 2), ("b", 3, 3)]:
        (partner / "checkpoint.pt").write_text(weights)
        jobs.score_run(own, "partners.json", [f"episodes={episodes}"], partner)
        assert len(calls) == expected
    assert calls[0].pools == {"population.partner.policy": [str(partner)]}


def test_a_studys_failed_job_stops_no_other(tmp_path):
    with pytest.raises(UserError, match="1 of 2 jobs failed"):
        jobs.in_parallel(Path.touch, [[tmp_path / "no/such"], [tmp_path / "made"]])
    assert (tmp_path / "made").exists()


def test_a_study_runs_as_many_jobs_at_once_as_it_is_asked_to(tmp_path):
    def meet(name):
        (tmp_path / name).touch()
        deadline = time.monotonic() + 60
        while len(list(tmp_path.iterdir())) < 3:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    jobs.in_parallel(meet, ["a", "b", "c"], at_once=3)


def test_the_docs_tables_are_those_of_the_kept_curves(tmp_path):
    subprocess.run([*PAPER, "all", "--kept", ROOT / "runs/published"], cwd=tmp_path, check=True)
    docs = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    tables = list(tmp_path.glob("figures/*.md"))
    assert len(tables) >= len(list(ROOT.glob("runs/published/*.zip")))
    for table in tables:
        assert table.read_text(encoding="utf-8") in docs, table.name
    assert (tmp_path / "figures/attention-figure1.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_a_study_trains_scores_and_draws(tmp_path):
    tiny = ["total_steps=256", "env.num_envs=2", "env.frame_cap=64", "algo.minibatches=2"]
    command = [*PAPER, "attention", "--seeds", "1", "--only", "territory", *tiny]
    subprocess.run(command, cwd=tmp_path, check=True)
    runs = read_runs([tmp_path / "figures/attention.zip"])
    files = ("partners.json", "territory__open.json", "blanking.json")
    assert [sum(run.has(file) for run in runs) for file in files] == [5, 5, 2]
