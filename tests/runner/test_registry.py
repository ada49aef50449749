import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import read_rows, run_command

EXAMPLE = Path(__file__).parents[2] / "examples" / "coin_runner"


def test_a_third_partys_runner_gets_configs_folders_loggers_and_sweeps(tmp_path):
    package, target = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "installed"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--target", target, package], check=True
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}

    result = run_command("-m", "runner=coin", "bias=0,1", **options)
    assert "20 heads in 20 tosses" in result.stdout, result.stderr
    folders = list(tmp_path.glob("runs/coin-*/seed0"))
    assert {read_rows(folder / "metrics.jsonl")[-1]["heads"] for folder in folders} == {0, 20}
    assert all(list(folder.glob("tensorboard/events*")) for folder in folders)
    assert "Did you mean bias?" in run_command("runner=coin", "bais=1", **options).stderr
    assert "Unknown runner coins" in run_command("runner=coins", **options).stderr
