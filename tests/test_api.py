import inspect
import subprocess
import sys
from pathlib import Path

import hydra
import pytest

import onpolicy
from onpolicy.envs import parallel_env, vector_env
from onpolicy.errors import UserError
from tests.helpers import SMALL_GAME, read_rows


def test_notebooks_can_read_the_public_functions_signatures():
    functions = onpolicy.train, onpolicy.read_episodes, onpolicy.read_metrics
    firsts = [
        next(iter(inspect.signature(f).parameters)) for f in (*functions, parallel_env, vector_env)
    ]
    assert firsts == ["overrides", "path", "path", "substrate", "substrate"]


def test_train_works_more_than_once_in_a_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = onpolicy.train(*SMALL_GAME, "seed=1")
    second = onpolicy.train(*SMALL_GAME, f"warm_start={first}")
    assert (first.config.seed, second.summary["env_steps"]) == (1, 128)
    assert len(read_rows(Path(second, "metrics.jsonl"))) == 4
    assert onpolicy.train(*SMALL_GAME, "seed=1").summary == first.summary
    with pytest.raises(UserError, match="Did you mean rim"):
        onpolicy.train("arch=rimm")


def test_train_takes_a_users_configs_inside_their_own_hydra_app(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    examples = Path(__file__).parents[1] / "examples/conf"
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        overrides = [*SMALL_GAME, "reward=pacifist", f"run_dir={tmp_path}/run"]
        assert onpolicy.train(*overrides, config_dir=examples).config.reward.name == "pacifist"
        assert hydra.compose("theirs").answer == 42


def test_importing_the_package_loads_nothing_heavy():
    check = "import sys, onpolicy; assert not {'torch', 'hydra', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)
