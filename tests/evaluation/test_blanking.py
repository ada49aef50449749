import numpy as np
import pytest
import torch

from onpolicy.envs.backends import make_env
from onpolicy.envs.protocol import fresh_replays
from onpolicy.errors import UserError
from onpolicy.evaluation.blanking import BlankedPlayer
from onpolicy.evaluation.evaluate import evaluate
from onpolicy.population.players import Turn
from onpolicy.population.trained import TrainedRun
from onpolicy.scripts.common import compose_eval


@pytest.mark.parametrize("arch", ["rim", "scoff"])
def test_the_positions_that_are_blanked_are_those_that_an_active_head_reads_most(runs, arch):
    run = TrainedRun(runs(f"arch={arch}"))
    env, (player,) = make_env(run.game, 0), run.players
    seen, core = env.start(fresh_replays(env.num_envs, 9)), player.network.core
    seats = np.zeros(9, int), np.arange(9), np.ones(9, bool)
    turn = Turn(*seats, seen.views[0], seen.extras[0], env.atlas, {})
    states, read = torch.zeros(9, *core.state_shape), []
    core.positions.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))

    active = core.activity(player.forward(turn, states).routing[0, :, 0]).sum(-1)
    attended = core.attended
    BlankedPlayer(player, 0.2, attended=True).forward(turn, states)
    BlankedPlayer(player, 0.2, attended=False).forward(turn, states)
    player.forward(turn, states)

    whole, _, most, random, afterwards = read
    assert torch.equal(whole, afterwards)
    assert (random == 0).all(2).sum(1).tolist() == [5] * 9
    for seat in range(9):
        heads = attended[seat][active[seat] > 0].flatten(0, 1)
        shares = torch.stack([head / head.sum() for head in heads]).max(0).values
        expected = whole[seat].index_fill(0, shares.argsort()[-5:], 0)
        assert torch.equal(most[seat], expected)


def test_without_blanking_a_visitor_scores_as_in_cross_play(runs, tmp_path):
    common = [f"run_dir={runs('arch=rim')}", "episodes=3", "frame_cap=150", "visitors=4"]
    returns = evaluate(compose_eval([*common, "blank=0.5"]))["returns"]
    cross = evaluate(compose_eval([*common, "crossplay=true", f"output={tmp_path / 'x.json'}"]))
    assert returns["nothing"]["mean"] == pytest.approx(cross["visitor_means"][0][0])
    gap = returns["random"]["mean"] - returns["attended"]["mean"]
    assert returns["extra_loss"]["mean"] == pytest.approx(gap)


@pytest.mark.parametrize(
    ("arch", "key", "cause"),
    [
        ("baseline", "seed=0", "needs a run with attention"),
        ("rim", "visitors=10", "more than the 9 players"),
        ("rim", "crossplay=true", "does not go with crossplay"),
        ("rim", "scenario=territory__rooms_2", "has its own line-up"),
    ],
)
def test_what_cannot_be_blanked_is_refused(runs, arch, key, cause):
    with pytest.raises(UserError, match=cause):
        evaluate(compose_eval([f"run_dir={runs(f'arch={arch}')}", "blank=0.2", key]))
