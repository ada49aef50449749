import ast
import json
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from onpolicy.analysis.published import BEST_PUBLISHED
from onpolicy.envs import withheld
from onpolicy.envs.meltingpot import source
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.errors import UserError
from onpolicy.evaluation import scenarios
from onpolicy.evaluation.evaluate import evaluate
from onpolicy.scripts.common import compose_eval

NO_OP = sorted(
    name
    for name, config in scenarios.scenario_configs().items()
    if set().union(*config.bots_by_role.values()) == {"noop_bot"}
)


def score(*overrides):
    return evaluate(compose_eval(overrides))


# DeepMind's published figures for a random policy. Their own error is taken to be that of ours.
@pytest.mark.parametrize(("name", "published"), [("rooms_2", 91.3), ("rooms_3", 275.8)])
def test_a_random_policy_gets_the_published_scores(name, published):
    result = score("policy=random", f"scenario=territory__{name}", "episodes=400")
    assert abs(result["focal_per_capita_return"] - published) < 3 * result["standard_error"]
    assert result["standard_error"] < 0.03 * published


@pytest.mark.parametrize("name", NO_OP)
def test_the_scenarios_with_no_op_bots_need_nothing_more(name):
    assert len(NO_OP) == 12
    (episode,) = score("policy=random", f"scenario={name}", "episodes=1")["by_episode"]
    assert episode["is_focal"] == list(scenarios.scenario_configs()[name].is_focal)
    assert episode["length"] >= 1000


def test_what_focal_players_may_see_is_melting_pots_own_list():
    module = ast.parse((source.package_folder() / "scenario.py").read_text())
    assigned = {
        ast.unparse(n.targets[0]): n.value for n in module.body if isinstance(n, ast.Assign)
    }
    theirs = ast.literal_eval(assigned["PERMITTED_OBSERVATIONS"].args[0])
    assert theirs == withheld.PERMITTED_OBSERVATIONS
    assert withheld.withheld_extras(Substrate("clean_up")) == {1: 0}


def test_the_command_prints_a_table_and_writes_json(runs, tmp_path):
    command = [sys.executable, "-m", "onpolicy.scripts.eval", f"run_dir={runs()}", "episodes=3"]
    output = subprocess.check_output([*command, "output=new/score.json"], cwd=tmp_path, text=True)
    result = json.loads((tmp_path / "new/score.json").read_text())
    returns = [np.mean(episode["returns"]) for episode in result["by_episode"]]
    assert result["focal_per_capita_return"] == pytest.approx(np.mean(returns))
    assert result["measures"]["length"]["mean"] >= 1000  # It was trained with a cap of 60.
    assert f"{np.mean(returns):.2f} ± {np.std(returns, ddof=1) / 3**0.5:.2f}" in output
    typo = subprocess.run([*command, "episods=1"], cwd=tmp_path, capture_output=True, text=True)
    assert typo.stderr == "Error: Unknown key episods. Did you mean episodes?\n"


@pytest.mark.parametrize("arch", ["rim", "scoff"])
def test_a_checkpoint_gets_the_same_episodes_on_both_backends(runs, arch):
    common = [f"run_dir={runs(f'arch={arch}')}", "episodes=4", "num_envs=2", "frame_cap=60"]
    native, dmlab2d = (score(*common, f"backend={name}") for name in ("native", "dmlab2d"))
    assert native["by_episode"] == dmlab2d["by_episode"]
    assert native["by_episode"] != score(*common, "seed=1")["by_episode"]


def test_the_pretrained_run_beats_the_best_published_agent():
    run = Path(__file__).parents[2] / "runs/pretrained/territory__rooms"
    result = score(f"run_dir={run}", "scenario=territory__rooms_3", "episodes=64")
    assert result["focal_per_capita_return"] - 3 * result["standard_error"] > 435.1


@pytest.mark.parametrize(
    ("substrate", "published"),
    [("territory__open", 110.0), ("collaborative_cooking__cramped", 72.9)],
)
def test_the_other_pretrained_runs_still_play_as_well(substrate, published):
    run = Path(__file__).parents[2] / "runs/pretrained" / substrate
    result = score(f"run_dir={run}", f"scenario={substrate}_2", "episodes=4", "frame_cap=1000")
    assert result["focal_per_capita_return"] > 0.7 * published  # Whole episodes can be longer.


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "published"), BEST_PUBLISHED.items())
def test_each_pretrained_run_wins_its_scenarios_on_both_engines(scenario, published):
    run = Path(__file__).parents[2] / "runs/pretrained" / scenario[:-2]
    keys = f"run_dir={run}", f"scenario={scenario}"
    target = max(2 * published, 20) if "cooking" in scenario else published
    result = score(*keys, "episodes=256")
    assert result["focal_per_capita_return"] - 2 * result["standard_error"] > target
    native, dmlab2d = (score(*keys, "episodes=8", f"backend={x}") for x in ("native", "dmlab2d"))
    assert native["by_episode"] == dmlab2d["by_episode"]


def test_a_run_transfers_to_a_sibling_substrate_with_other_players(runs):
    run = runs("arch=baseline", "algo.policies=per_agent")
    (episode,) = score(f"run_dir={run}", "scenario=territory__inside_out", "episodes=1")[
        "by_episode"
    ]
    assert len(episode["returns"]) == 5
    assert sum(episode["returns"]) > 0


def test_cross_play_tells_visitors_from_residents(runs, tmp_path, monkeypatch):
    from onpolicy.population.trained import NetworkPlayer

    # The baseline is made to stand still, and so earns nothing.
    act = NetworkPlayer.act
    monkeypatch.setattr(
        NetworkPlayer,
        "act",
        lambda self, *turn: act(self, *turn) * hasattr(self.network.core, "attention"),
    )
    pair = f"run_dir=[{runs()},{runs('arch=baseline')}]", "frame_cap=200"
    result = score(*pair, "crossplay=true", "episodes=4", "visitors=2", f"output={tmp_path}/x.json")
    assert (np.array(result["visitor_means"]) > 0).tolist() == [[True, True], [False, False]]
    assert (np.array(result["resident_means"]) > 0).tolist() == [[True, False], [True, False]]
    assert (tmp_path / "x.png").exists()


@pytest.mark.parametrize(("arch", "units", "active"), [("rim", 6, 4), ("scoff", 12, 4)])
def test_videos_and_attention(runs, tmp_path, arch, units, active):
    files = [f"video={tmp_path}/clip.gif", f"attention={tmp_path}", "episode=1", "player=3"]
    result = score(f"run_dir={runs(f'arch={arch}')}", "episodes=2", "frame_cap=60", *files)
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "attention.mp4")[0] == 60
    with Image.open(tmp_path / "clip.gif") as clip:
        assert clip.n_frames == 60
    shares = json.loads((tmp_path / "events.json").read_text())["shares"]
    assert shares["any step"]["steps"] == 2 * 60 * 9
    assert len(shares["claimed"]["active"]) == units
    assert sum(shares["claimed"]["active"]) == pytest.approx(active)
    claims = sum(sum(episode["events"]["claimed"]) for episode in result["by_episode"])
    assert claims / 3 <= shares["claimed"]["steps"] <= claims


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("", "Give run_dir"),
        ("policy=random", "needs scenario"),
        ("policy=random scenario=territory_rooms_2", "Did you mean territory__rooms_2"),
        ("policy=random scenario=clean_up_0", r"pip install '\.\[bots\]'"),
        ("policy=random scenario=clean_up video=x.avi", r"must end in \.mp4 or \.gif"),
        ("policy=random scenario=clean_up output=.", "is a folder"),
        ("run_dir=nowhere", "run_dir: there is no checkpoint at nowhere"),
        ("run_dir=RUN scenario=clean_up", "cannot play clean_up: the two differ in their actions"),
        ("run_dir=RUN attention=x", "whose core has attention"),
        ("run_dir=RUN crossplay=true visitors=9", "leaves no resident"),
        ("run_dir=RUN crossplay=true scenario=territory__rooms_2", "needs a substrate"),
        ("run_dir=RUN episode=100", "not among 100"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(runs, tmp_path, monkeypatch, overrides, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        score(*overrides.replace("RUN", str(runs("arch=baseline"))).split())
    assert not list(tmp_path.iterdir())
