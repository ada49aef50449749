import os
import subprocess
import sys

import pytest
import torch
import yaml

from tests.helpers import SMALL_GAME, run_command


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("algo.lrr=1", "Unknown key algo.lrr. Did you mean algo.lr?"),
        ("+algo.lrr=1", "Unknown key algo.lrr. Did you mean algo.lr?"),
        ("++sed=1", "Did you mean seed?"),
        ("lr=1", "Did you mean algo.lr?"),
        ("arch=rimm", "Unknown arch rimm. Did you mean rim?"),
        ("arch=baseline arch.top_k=2", "The chosen arch has no key arch.top_k"),
        ("arch.top_k=7", "arch.top_k (7) cannot be more than arch.units (6)"),
        ("algo.chunk_length=999", "algo.chunk_length (999) cannot be more than"),
        ("seed=0,1", "--multirun"),
        ("seed", "seed"),
        ("env.substrate=teritory_rooms", "Did you mean territory__rooms?"),
        ("algo.rollout_length=1e9", "The rollout buffer would take"),
        ("env.num_envs=1000000", "1,000,000 envs would take"),
        ("arch.hidden_size=1000000", "The networks would take"),
        ("warm_start=nowhere", "there is no checkpoint at nowhere"),
        pytest.param(
            "device=cuda",
            "device=cuda needs a GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_gets_a_short_message_and_leaves_nothing(arguments, message, tmp_path):
    result = run_command(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert len(result.stderr.splitlines()) <= 5
    assert not list(tmp_path.iterdir())


EXPERIMENT = "defaults:\n  - override /arch: scoff\nalgo:\n  lr: 3e-4\n"


def with_experiment(tmp_path, name, text, *arguments):
    folder = tmp_path / "études" / "experiment"
    folder.mkdir(parents=True)
    (folder / f"{name}.yaml").write_bytes(text.encode())
    return run_command(
        "--config-dir", folder.parent, f"experiment={name}", *arguments, cwd=tmp_path
    )


@pytest.mark.parametrize("start", ["", "\ufeff# @package _global_\n", "# Étude\n---\n"])
def test_an_experiment_file_is_read_as_people_save_it(start, tmp_path):
    text = (start + EXPERIMENT).replace("\n", "\r\n")
    config = yaml.safe_load(with_experiment(tmp_path, "mine", text, "--cfg", "job").stdout)
    assert (config["arch"]["name"], config["algo"]["lr"]) == ("scoff", 3e-4)


def test_a_users_file_is_not_shadowed_by_a_built_in_one(tmp_path):
    result = with_experiment(tmp_path, "debug", EXPERIMENT)
    assert result.returncode == 1
    assert "have the same name" in result.stderr


def test_a_default_run_uses_no_network_and_no_heavy_package(tmp_path):
    heavy = ["tensorflow", "jax", "wandb"]
    for name in heavy:
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    program = """if True:
        import sys
        from onpolicy.scripts.train import main
        def guard(event, arguments):
            if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
                raise SystemExit(event)
        sys.addaudithook(guard)
        main()
    """
    result = subprocess.run(
        [sys.executable, "-c", program, *SMALL_GAME, "env.workers=1", "run_dir=run"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "run/learning_curve.png" in result.stdout
    assert "steps/s, return" in result.stderr
