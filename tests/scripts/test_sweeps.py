import os
from pathlib import Path

import pytest
import yaml

from onpolicy.machine import usable_cores
from tests.helpers import run_command

TABULAR = ["-m", "experiment=imrl", "total_steps=500", "trials=2"]
LAUNCHERS = ["hydra/launcher=basic", "launcher=local", "hydra/launcher=submitit_local"]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_failed_job_stops_no_other_and_only_it_is_run_again(tmp_path, launcher):
    (tmp_path / "1").write_text("a file where the second job wants its folder")
    sweep = [*TABULAR, launcher, "seed=0,1,2", "run_dir=${seed}"]
    result = run_command(*sweep, cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.endswith("1 of 3 jobs failed. The same command tries them again.\n")
    _, *rows = (line.split() for line in result.stdout.splitlines()[-4:])
    assert [row[:2] for row in rows] == [["0", "done"], ["1", "failed"], ["2", "done"]]
    summary = yaml.safe_load((tmp_path / "2/summary.json").read_text())
    assert rows[2][2:] == [f"{summary['population_fitness_mean']:.2f}", "seed=2", "2"]
    assert "FileExistsError" in Path(rows[1][3].rstrip(":")).read_text()

    (tmp_path / "1").unlink()
    before = (tmp_path / "0/metrics.jsonl").stat().st_mtime_ns
    result = run_command(*sweep, cwd=tmp_path)
    assert (result.returncode, result.stdout.count(" done ")) == (0, 3)
    assert (tmp_path / "0/metrics.jsonl").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("launcher", "cores"), [*zip(LAUNCHERS, (usable_cores(), 1, 1), strict=True)]
)
def test_jobs_share_the_cores(tmp_path, launcher, cores):
    """The environment's factory tells how many it may use, by failing."""
    probe = (
        "from onpolicy.machine import usable_cores\ndef env(): raise OSError(f'<{usable_cores()}>')"
    )
    (tmp_path / "probe.py").write_text(probe)
    arguments = ["-m", launcher, "env=pettingzoo", "env.factory=probe.env", "seed=0,1"]
    result = run_command(*arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.stdout.count(f"<{cores}>") == 2


def test_the_slurm_preset_requeues(tmp_path):
    result = run_command("launcher=slurm", "--cfg", "hydra", "-p", "hydra.launcher", cwd=tmp_path)
    launcher = yaml.safe_load(result.stdout)
    assert launcher["_target_"].endswith("SlurmLauncher")
    assert launcher["max_num_timeout"] > 0
