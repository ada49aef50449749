import collections
import json
import shutil
import sys

import numpy as np
import pytest
import torch

import onpolicy
from onpolicy.envs.protocol import Observation
from onpolicy.errors import UserError
from onpolicy.population.pools import members
from onpolicy.population.trained import NetworkPlayer
from onpolicy.runs.checkpoint import load_checkpoint
from onpolicy.runs.identity import label
from onpolicy.scripts.common import compose
from tests.helpers import SMALL_GAME, collect, read_rows, train
from tests.population.tagged import TAGGED, kind, learner_of
from tests.runs.games import run, run_until_killed


def test_each_learner_gets_its_own_view_and_its_own_kinds_reward(pool):
    learner = learner_of(
        *kind("frozen", seats="[1]", policy=pool),
        *kind("sharer", seats="[2]", reward="collective", arch="rim"),
    )
    seen = collections.defaultdict(set)
    for number, network in enumerate(learner.agents.actor.networks):
        network.register_forward_pre_hook(
            lambda _, given, n=number: seen[n].update(given[1].views[..., 0].flatten().tolist())
        )
    row, _ = learner.iterate()
    seen.clear()
    collect(learner)
    assert seen == {0: {0, 3}, 1: {2}}
    assert [type(each.core).__name__ for each in learner.agents.actor.networks] == ["Plain", "Rim"]
    # The frozen seat is in the group's mean, but is nowhere in the rollout.
    assert (learner.rollout.rewards == torch.tensor([1, 1111 / 4, 1000])).all()
    assert row["train/first_ratio_error"] < 1e-4
    assert row["train/reward_mean"] == pytest.approx(1101 / 3)


def test_a_frozen_seat_has_one_policy_one_view_and_one_memory_for_a_whole_episode(
    pool, monkeypatch
):
    steps, act = collections.defaultdict(list), NetworkPlayer.act

    def spy(player, turn, random):
        actions = act(player, turn, random)
        for index, view in enumerate(turn.views):
            assert view[0] == turn.agents[index]
            logits = player.last.outputs[0, index, 0]
            steps[view[0], view[2]].append((player, torch.tensor(view), logits, actions[index]))
        return actions

    monkeypatch.setattr(NetworkPlayer, "act", spy)
    learner = learner_of(*kind("frozen", seats="[0,2]", policy=pool), "env.num_envs=6")
    episodes = collect(learner) + collect(learner)
    assert {seat for seat, _ in steps} == {0, 2}
    for own in steps.values():
        players, views, logits, _ = zip(*own, strict=True)
        assert len(set(players)) == 1
        # The same network plays that seat's episode alone, in one pass.
        network, views = players[0].network, torch.stack(views)[:, None, None]
        starts, state = views[:, 0, :, 1] == 0, network.core.initial_state(1)[None]
        seen = Observation(views, views, views[..., :0], torch.ones(len(views), 1, 1, 4).bool())
        alone = network(torch.empty(0), seen, starts, state)
        torch.testing.assert_close(torch.stack(logits), alone.outputs[:, 0, 0], atol=1e-6, rtol=0)
    # The rows say who sat where, and the env was given those players' actions.
    in_order = [
        own for (seat, _), own in steps.items() if seat == 2 and len(own) == own_length(own)
    ]
    assert collections.Counter(own[0][0].name for own in in_order) == collections.Counter(
        episode["policies"][2] for episode in episodes
    )
    assert len({tuple(episode["policies"]) for episode in episodes}) == 4
    for replay, view in zip(learner.collector.tracker.replays(), last_views(learner), strict=True):
        assert replay.actions[:, 2].tolist() == [step[3] for step in steps.get((2, view[2]), [])]


def own_length(steps):
    return 5 if steps[0][1][2] < 0.5 else 7


def last_views(learner):
    return learner.rollout.observations.views[-1, :, 0].numpy()


def test_frozen_weights_do_not_move_and_past_copies_are_the_learners_earlier_weights(pool):
    learner = learner_of(*kind("old", seats=2, policy=f"[{pool},past]"), "past_copies=2")
    earlier = {}
    for _ in range(4):
        earlier[f"past@{learner.env_steps}"] = [
            w.clone() for w in learner.agents.actor.parameters()
        ]
        learner.iterate()
    players = learner.partners.lineup.pools["old"]("a")
    assert [player.name for player in players[2:]] == ["past@0", "past@64"]
    assert not torch.equal(earlier["past@0"][-1], earlier["past@64"][-1])
    for player in players[2:]:
        assert all(map(torch.equal, player.network.parameters(), earlier[player.name], strict=True))
    for player in players[:2]:
        stored = load_checkpoint(pool / player.name / "checkpoint.pt")["learner"]["weights"]
        for name, weights in player.network.state_dict().items():
            assert torch.equal(weights, stored[f"actor.networks.0.{name}"])
    assert all(w.grad is None for player in players for w in player.network.parameters())


def test_a_run_with_pools_resumes_exactly(tmp_path):
    run(tmp_path / "pool" / "a", "arch=scoff", "total_steps=32")
    run(tmp_path / "pool" / "b", "arch=baseline", "algo.policies=per_agent", "total_steps=32")
    overrides = [
        *kind("frozen", seats=4, policy=f"[{tmp_path / 'pool'},random,past]"),
        *kind("fair", seats=1, reward="inequity"),
        *("arch=baseline", "total_steps=160"),
    ]
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    run(whole, *overrides)
    run_until_killed(parts, 1, *overrides)
    run_until_killed(parts, 3, *overrides)
    train(compose([f"resume={parts}"]))
    ours, theirs = (load_checkpoint(each / "checkpoint.pt")["learner"] for each in (whole, parts))
    for part in ("weights", "past"):
        torch.testing.assert_close(ours[part], theirs[part], atol=0, rtol=0)
    assert read_rows(whole / "episodes.jsonl") == read_rows(parts / "episodes.jsonl")
    summaries = [json.loads((each / "summary.json").read_text()) for each in (whole, parts)]
    assert summaries[0]["by_type"] == summaries[1]["by_type"]
    assert "events/ate" in summaries[0]["by_type"]["fair"]


@pytest.mark.parametrize("continuous", [False, True])
def test_returns_are_logged_by_kind_and_the_score_is_the_learners(tmp_path, continuous):
    game = [*TAGGED, f"+env.arguments.continuous={continuous}"]
    run(tmp_path / "old", base=game)
    frozen = kind("frozen", seats="[1,3]", policy=f"[{tmp_path / 'old'},noop,random]")
    summary = run(tmp_path / "new", *frozen, base=game)
    learners, others = (summary["by_type"][name] for name in ("learner", "frozen"))
    assert summary["per_capita_return"] == learners["per_capita_return"]
    assert others["per_capita_return"] == 10 * learners["per_capita_return"]
    assert (learners["efficiency"], others["efficiency"], others["seats"]) == (101, 1010, 2)
    assert others["equality"] == pytest.approx(1 - 990 / (2 * 1010))
    metrics, episodes = (
        onpolicy.read_metrics(tmp_path / "new"),
        onpolicy.read_episodes(tmp_path / "new"),
    )
    for table, column in ((metrics, "episode/"), (episodes, "")):
        expected = 50.5 * table[f"{column}length"]
        assert np.allclose(table[f"{column}per_capita_return"], expected)
        assert np.allclose(table["by_type/frozen/per_capita_return"], 10 * expected)
    assert episodes["kinds"][0] == ["learner", "frozen", "learner", "frozen"]


def test_a_pool_is_a_run_a_checkpoint_a_folder_or_a_pattern(pool):
    def found(*sources):
        return sorted(
            str(each.path.relative_to(pool)) for each in members("key", list(map(str, sources)))
        )

    assert found(pool) == ["baseline", "rim"]
    assert found(pool / "rim", "random", pool / "rim") == ["rim", "rim"]
    assert found(pool / "rim/checkpoints") == ["rim/checkpoints/128.pt", "rim/checkpoints/64.pt"]
    assert found(pool / "*/checkpoints/64.pt") == [
        f"{a}/checkpoints/64.pt" for a in ("baseline", "rim")
    ]
    with pytest.raises(UserError, match="no run or checkpoint at"):
        found(pool / "scoff")


def test_a_pools_weights_are_part_of_the_run_and_its_place_is_not(pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(pool, "pool")
    spellings = ["pool", "./pool/", f"[{tmp_path / 'pool'}]"]
    assert len({label(compose(kind("x", seats=1, policy=each))) for each in spellings}) == 1
    run_until_killed("run", 1, *kind("x", seats=1, policy="pool"), base=TAGGED)
    shutil.move("pool", "moved")
    moved = kind("x", seats=1, policy="moved")
    run_until_killed("run", 2, *moved, base=TAGGED)
    shutil.rmtree("moved/rim")
    with pytest.raises(UserError, match=r"population\.x\.policy points to"):
        train(compose(["resume=run"]))
    assert train(compose(["resume=run", "allow_changes=true"]))["env_steps"] == 128
    with pytest.raises(UserError, match="includes this run's own folder"):
        run("moved/new", *moved, base=TAGGED)


def test_a_pool_that_cannot_play_is_refused_before_a_folder_is_made(pool, tmp_path):
    with pytest.raises(UserError, match="not on Melting Pot"):
        run(tmp_path / "run", *kind("x", seats=1, policy=pool), base=SMALL_GAME)
    with pytest.raises(UserError, match="no policy for the role b"):
        run(
            tmp_path / "run",
            *kind("x", seats="b", policy="past"),
            "+env.arguments.roles=aab",
            base=TAGGED,
        )
    with pytest.raises(UserError, match="No kind named cleaner"):
        run(tmp_path / "run", *kind("x", seats=1, policy=f"{pool}:cleaner"), base=TAGGED)
    assert not (tmp_path / "run").exists()


def test_code_that_came_with_a_pool_is_not_imported(pool, tmp_path, monkeypatch):
    copy = shutil.copytree(pool, tmp_path / "pool")
    (copy / "their_encoder.py").write_text("raise SystemExit('It was imported.')")
    monkeypatch.syspath_prepend(copy)
    checkpoint = torch.load(copy / "rim" / "checkpoint.pt")
    checkpoint["config"]["encoder"]["target"] = "their_encoder.Encoder"
    torch.save(checkpoint, copy / "rim" / "checkpoint.pt")
    with pytest.raises(UserError, match="trust_code=true"):
        run(tmp_path / "run", *kind("x", seats=1, policy=copy), base=TAGGED)
    with pytest.raises(SystemExit, match="It was imported"):
        run(tmp_path / "run", *kind("x", seats=1, policy=copy), "trust_code=true", base=TAGGED)


def test_one_stored_policy_starts_every_kind(pool, tmp_path):
    kinds = kind("x", seats=1, policy="noop") + kind("y", seats=1, reward="collective")
    run_until_killed(tmp_path, 0, *kinds, f"warm_start={pool / 'baseline'}", base=TAGGED)
    ours, stored = (
        load_checkpoint(each / "checkpoint.pt")["learner"]["weights"]
        for each in (tmp_path, pool / "baseline")
    )
    for name in (name for name in stored if name.startswith("actor.")):
        assert torch.equal(ours[name], stored[name])
        assert torch.equal(ours[name.replace("networks.0", "networks.1")], stored[name])


@pytest.mark.skipif(sys.platform != "linux", reason="Ranks are forked only on Linux.")
def test_a_run_with_partners_trains_and_resumes_on_two_ranks(pool, tmp_path):
    keys = [*kind("x", seats=2, policy=f"[{pool},past]"), "threads=2", "env.num_envs=16"]
    run(tmp_path, *keys, "total_steps=256", base=TAGGED)
    train(compose([f"resume={tmp_path}", "total_steps=512"]))
    stored = load_checkpoint(tmp_path / "checkpoint.pt")["learner"]
    assert list(stored["past"]) == [0, 256]
    first, second = stored["collector"], *stored["other_collectors"]
    assert [row[2] for row in first["partners"]] != [row[2] for row in second["partners"]]
