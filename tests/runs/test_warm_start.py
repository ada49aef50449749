import dataclasses
from pathlib import Path

import pytest
import torch

from onpolicy.errors import UserError
from onpolicy.evaluation.evaluate import evaluate
from onpolicy.runs.identity import settings
from onpolicy.scripts.common import compose, compose_eval
from tests.helpers import SMALL, train
from tests.runs.games import run

PRETRAINED = Path(__file__).parents[2] / "runs/pretrained/territory__rooms"
FROM_PRETRAINED = ["experiment=territory_best", *SMALL[1:], f"warm_start={PRETRAINED}"]


def test_a_warm_start_from_format_1_plays_as_its_source_does(tmp_path):
    frozen = ["algo.lr=1e-12", "total_steps=1", "evaluation.episodes=0", "videos=0"]
    train(compose([*FROM_PRETRAINED, *frozen, "env.num_envs=2", f"run_dir={tmp_path}"]))
    source, warm = (
        evaluate(compose_eval([f"run_dir={folder}", "episodes=2", "frame_cap=100"]))["measures"]
        for folder in (PRETRAINED, tmp_path)
    )
    assert source == warm
    assert source["focal_per_capita_return"]["mean"] > 0


@pytest.mark.parametrize("override", ["encoder.tile_norm=true", "algo.noise_floor=0.5"])
def test_a_switch_that_the_user_set_otherwise_is_refused(override):
    with pytest.raises(UserError, match=f"(?i)compute something else with {override}"):
        compose([*FROM_PRETRAINED, override])


def test_an_ablation_passes_its_switches_on(tmp_path, capsys):
    run(tmp_path / "source", "arch.bind_positions=false", "total_steps=1")
    run(tmp_path / "warm", f"warm_start={tmp_path}/source", "total_steps=1")
    assert "need: arch.bind_positions=False\n" in capsys.readouterr().err
    assert not torch.load(tmp_path / "warm/checkpoint.pt")["config"]["arch"]["bind_positions"]


@pytest.mark.parametrize("kind", ["", "population.eater."])
def test_scoff_from_before_its_messages_were_scaled_keeps_them_unscaled(kind, tmp_path):
    scoff = ["+population.eater.arch=scoff"] if kind else ["arch=scoff"]
    run(tmp_path, *scoff, "total_steps=1")
    stored = torch.load(tmp_path / "checkpoint.pt")
    arch = (stored["config"]["population"]["eater"] if kind else stored["config"])["arch"]
    del arch["message_scale"], arch["detach_selection"]
    torch.save(stored, tmp_path / "checkpoint.pt")
    upgraded = settings(stored["config"])
    assert upgraded[f"{kind}arch.message_scale"] == 1
    assert upgraded[f"{kind}arch.detach_selection"] is False
    warm = settings(dataclasses.asdict(compose([*scoff, f"warm_start={tmp_path}"])))
    assert warm[f"{kind}arch.message_scale"] == 1
