import functools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import submitit
import torch

from onpolicy.machine import usable_cores
from onpolicy.scripts import train
from onpolicy.scripts.sweeps.processes import Failure, side_by_side, visible_gpus
from onpolicy.scripts.sweeps.tables import ranking_table

TOY = Path(__file__).with_name("toy")
LAUNCHERS = ["hydra/launcher=basic", "launcher=local", "launcher=slurm"]
SEARCH = ["hydra/sweeper=optuna", "x=interval(0.0,1.0)", "seed=0,2"]


@pytest.fixture
def sweep(tmp_path, monkeypatch, capsys):
    """Runs `onpolicy-train -m` on the toy runner. Returns its error, if any, and its tables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(TOY)
    monkeypatch.setenv("PYTHONPATH", f"{TOY}:{TOY.parents[2]}")
    monkeypatch.setenv("PATH", f"{TOY / 'cluster'}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)
    submitit.SlurmJob.watcher.clear()
    monkeypatch.setattr(submitit.SlurmJob.watcher, "_delay_s", 0)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["onpolicy-train", "-m", "runner=toy", *arguments])
        error = None
        try:
            train.main()
        except SystemExit as stop:
            error = stop.code
        text = capsys.readouterr().out.partition("\njob  status")[2]
        return error, *([row.split() for row in t.splitlines()[1:]] for t in text.split("\n\n"))

    return run


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_failed_job_stops_no_other_and_only_it_is_run_again(sweep, launcher):
    Path("1").write_text("a file where the second job wants its folder")
    error, rows = sweep(launcher, "seed=0,1,2", "run_dir=${seed}")
    assert error == "Error: 1 of 3 jobs failed. The same command tries them again."
    assert [row[:2] for row in rows] == [["0", "done"], ["1", "failed"], ["2", "done"]]
    assert rows[2][2:] == ["2.00", "seed=2", "2"]
    assert "FileExistsError" in Path(rows[1][3].rstrip(":")).read_text()
    cores = usable_cores()
    jobs = {"launcher=local": min(cores, 3), "launcher=slurm": max(cores // 2, 1)}.get(launcher, 1)
    assert summary("0")["cores"] == cores // jobs

    Path("1").unlink()
    before = Path("0/summary.json").stat().st_mtime_ns
    error, rows = sweep("seed=0,1,2", "run_dir=${seed}")
    assert (error, [row[1] for row in rows]) == (None, ["done"] * 3)
    assert Path("0/summary.json").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("launcher", "cause"), [("launcher=local", "(SIGKILL)."), ("launcher=slurm", "OUT_OF_MEMORY.")]
)
def test_a_killed_job_ends_no_other(sweep, launcher, cause):
    error, rows = sweep(launcher, "seed=0,1,2", "killed_seed=0")
    assert "1 of 3 jobs failed" in error
    assert [row[1] for row in rows] == ["failed", "done", "done"]
    assert cause in rows[0]


def test_local_jobs_get_a_gpu_each(sweep, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert visible_gpus() == ["0", "1", "2"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-8932f937,2")
    sweep("launcher=local", "device=auto", "seed=0,1,2", "run_dir=${seed}")
    assert [summary(seed)["gpu"] for seed in "012"] == ["5", "GPU-8932f937", "2"]


def test_a_waiting_job_takes_the_gpu_that_has_come_free(tmp_path):
    def job(number):
        (tmp_path / str(number)).touch()
        while number == 0 and not (tmp_path / "2").exists():
            time.sleep(0.01)
        return os.environ["CUDA_VISIBLE_DEVICES"] if number != 3 else 1 / 0

    results = side_by_side([functools.partial(job, n) for n in range(4)], gpus=["a", "b"])
    assert results == ["a", "b", "b", Failure("ZeroDivisionError('division by zero')")]


def test_stopping_the_command_lets_its_jobs_save(tmp_path):
    script = """
import pathlib, signal, time
from onpolicy.scripts.sweeps.processes import side_by_side
def job():
    signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.2), open("saved", "w"), exit()))
    print("started", flush=True)
    for _ in range(600):  # A signal that comes just before a sleep does not interrupt it.
        time.sleep(0.1)
side_by_side([job, lambda: open("second", "w")], 1)
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
        assert [path.name for path in tmp_path.iterdir()] == ["saved"]


@pytest.mark.parametrize(
    ("arguments", "asked"),
    [
        ([], ["--gres=gpu:1"]),
        (["device=cpu"], []),
        (["runner=tabular"], []),
        (["hydra.launcher.gres=gpu:a100:1"], ["--gres=gpu:a100:1"]),
        (["hydra.launcher.gpus_per_node=1"], ["--gpus-per-node=1"]),
    ],
)
def test_slurm_jobs_ask_for_a_gpu_if_they_would_use_one(sweep, monkeypatch, arguments, asked):
    Path("sbatch").write_text('#!/bin/sh\ncp "$1" submitted.sh; echo No such node >&2; exit 1\n')
    Path("sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    error, _ = sweep("launcher=slurm", "runner=deep", "seed=0,1", *arguments)
    lines = Path("submitted.sh").read_text().splitlines()
    options = [line.split()[1] for line in lines if line.startswith("#SBATCH")]
    assert [option for option in options if option.startswith(("--gres", "--gpus"))] == asked
    assert "No such node" in error
    assert ("add device=cpu" in error) == bool(asked)


def test_a_slurm_job_that_runs_out_of_time_is_queued_again(sweep):
    Path("slow.py").write_text(
        "import os, signal, toy_runner\n"
        "def run(*_): os.kill(os.getpid(), signal.SIGUSR2); return {'score': 0}\n"
        "toy_runner.ToyRunner.run = run\n"
    )
    Path("sitecustomize.py").write_text("import slow\n")
    Path("scontrol").write_text('#!/bin/sh\necho "$@" > asked\n')
    Path("scontrol").chmod(0o755)
    setup = "hydra.launcher.setup=['export PATH=.:$PATH PYTHONPATH=.:$PYTHONPATH']"
    sweep("launcher=slurm", "seed=0,1", setup)
    assert Path("asked").read_text() == "requeue 7_1\n"


def test_a_search_outlives_failed_trials_finds_the_optimum_and_continues(sweep):
    error, jobs, ranking = sweep(*SEARCH, "hydra.sweeper.n_trials=16")
    failed = [row for row in jobs if row[1] == "failed"]
    assert error.startswith(f"Error: {len(failed)} of 32 jobs failed")
    assert all(float(row[2].removeprefix("x=")) > 0.8 for row in failed)
    rank, mean, _, margin, seeds, best = ranking[0]
    distance = abs(float(best.removeprefix("x=")) - 0.3)
    assert distance < 0.05
    assert (rank, margin, seeds) == ("1", "1.00", "2")
    assert float(mean) == pytest.approx(1 - 100 * distance, abs=0.006)
    assert ranking[-1][:3] == ["0", "of", "2"]

    folders = {path: path.stat().st_mtime_ns for path in Path("runs").glob("toy*/*/summary.json")}
    _, again, _ = sweep(*SEARCH, "hydra.sweeper.n_trials=4")
    assert [row[:4] for row in again] == [row[:4] for row in jobs[:8]]
    assert all(path.stat().st_mtime_ns == then for path, then in folders.items())


def test_a_search_in_an_experiment_file_runs_each_point_once(sweep):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(
        "defaults:\n  - override /hydra/sweeper: optuna\n"
        "hydra:\n  sweeper:\n    direction: minimize\n    params:\n      x: 0.1,0.3\n"
    )
    error, jobs, ranking = sweep("experiment=mine", "--config-dir", "conf")
    assert (error, len(jobs)) == (None, 2)
    assert ranking == [["1", "-20.00", "1", "x=0.1"], ["2", "0.00", "1", "x=0.3"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hydra/sweeper=optuna", "seed=0,1"], "nothing to search over"),
        ([*SEARCH, "x=tag(log,interval(0.0,1.0))"], "Cannot search over x="),
        ([*SEARCH, "seed=interval(0,9)"], "list them"),
        ([*SEARCH, "hydra.sweeper.n_trials=0"], "Bad value n_trials=0"),
        ([*SEARCH, "logger=tensorboard,wanb"], "Did you mean wandb?"),
        (["launcher=local", "hydra.launcher.n_jobs=many"], "must be auto or a whole number"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_job(sweep, arguments, message):
    error, jobs = sweep(*arguments)
    assert message in error
    assert not jobs


def test_a_configuration_that_failed_on_a_seed_is_not_ranked():
    scores = {"a=1": [1, 3], "a=2": [9, None], "a=3": [4, 6]}
    records = [
        {"overrides": [name, f"seed={seed}"], "status": "done" if x else "failed", "score": x}
        for name, by_seed in scores.items()
        for seed, x in enumerate(by_seed)
    ]
    assert [" ".join(row.split()) for row in ranking_table(records).splitlines()[1:]] == [
        "1 5.00 ± 1.00 2 a=3",
        "2 2.00 ± 1.00 2 a=1",
        "1 of 2 a=2",
    ]
