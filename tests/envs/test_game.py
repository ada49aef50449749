import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from onpolicy.envs.meltingpot import source
from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.substrate import Substrate, substrate_names
from onpolicy.envs.tiles import TileAtlas
from onpolicy.errors import UserError


def stock_env(substrate, seed):
    """Melting Pot's own builder and dmlab2d's own wrapper, with only the order pinned."""
    random.seed(seed)
    config = substrate.config
    settings = dict(config.lab2d_settings_builder(config=config, roles=substrate.roles))
    level = source.package_folder().parent / settings["levelDirectory"] / settings["levelName"]
    settings["levelName"] = f"{Path(__file__).with_name('pinned_only.lua')}:{level}"
    return source.load("utils.substrates.builder").builder(settings, env_seed=seed)


def play_in_lock_step(substrate, seed, steps):
    """Compares everything on every step, and returns the kinds of event that occurred."""
    game, stock = Game(substrate, seed), stock_env(substrate, seed)
    action_set, players = substrate.config.action_set, range(len(substrate.roles))
    choices = np.random.default_rng(seed)
    # Each player has its own habits, so that some zap or plant far more than others.
    habits = choices.dirichlet(np.ones(len(action_set)), len(players))
    timestep = stock.reset()
    events = {name for name, _ in stock.events()}
    atlas, spec = TileAtlas(), game.spec()
    views = np.zeros((spec.num_agents, *spec.view_shape), np.uint16)
    world = np.zeros(spec.world_shape, np.uint16)
    for _ in range(steps):
        game.write_tiles(atlas, views, world)
        assert np.array_equal(atlas.decode(views), game.observe("RGB"))
        assert np.array_equal(atlas.decode(world), game.world())
        np.testing.assert_array_equal(game.world(), timestep.observation["WORLD.RGB"])
        for name in [*substrate.config.individual_observation_names, "REWARD"]:
            expected = [timestep.observation[f"{player + 1}.{name}"] for player in players]
            assert np.array_equal(game.observe(name), expected), name
        assert (game.terminated or game.truncated) == timestep.last()
        if timestep.last():
            return events | {"end"}
        actions = choices.multinomial(1, habits).argmax(1)
        game.step(actions)
        timestep = stock.step(
            {
                f"{p + 1}.{key}": value
                for p in players
                for key, value in action_set[actions[p]].items()
            }
        )
        events |= {name for name, _ in stock.events()}
    return events


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("commons_harvest__open", {"zap", "edible_consumed"}),
        ("commons_harvest__partnership", {"edible_consumed"}),
        pytest.param(
            "territory__rooms",
            {"claimed_resource", "destroyed_resource", "removal_due_to_sanctioning"},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "allelopathic_harvest__open", {"replanting", "eating", "zap"}, marks=pytest.mark.slow
        ),
    ],
)
def test_a_whole_episode_equals_the_stock_builders(name, rules):
    assert play_in_lock_step(Substrate(name), seed=7, steps=5001) >= rules | {"end"}


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("coins", None),  # draws its map in Python
        ("externality_mushrooms__dense", None),  # has ordered loops of its own
        ("territory__inside_out", ["default"] * 3),  # draws its map in Lua
        ("bach_or_stravinsky_in_the_matrix__repeated", ["stravinsky_fan", "stravinsky_fan"]),
    ],
)
def test_awkward_substrates_equal_the_stock_builders(name, roles):
    assert "end" not in play_in_lock_step(Substrate(name, roles), seed=2**32 - 1, steps=200)


@pytest.mark.slow
@pytest.mark.parametrize("name", substrate_names())
def test_every_substrate_equals_the_stock_builders(name):
    assert "AvatarStarted" in play_in_lock_step(Substrate(name), seed=11, steps=300)


def test_another_version_of_melting_pot_runs_without_the_shortcuts(monkeypatch):
    monkeypatch.setattr(source, "version", lambda: "9.9")
    assert "zap" in play_in_lock_step(Substrate("commons_harvest__open"), seed=1, steps=300)


def test_a_seed_fixes_the_episode_across_processes():
    program = """if True:
        import hashlib, sys, numpy as np
        from onpolicy.envs.meltingpot.game import Game, Substrate
        for name in ("coins", "chemistry__two_metabolic_cycles"):
            game, digest = Game(Substrate(name), int(sys.argv[1])), hashlib.sha256()
            for actions in np.random.default_rng(0).integers(7, size=(100, game.spec().num_agents)):
                game.step(actions)
                digest.update(game.world())
            print(digest.hexdigest())
    """
    first, again, other = (
        subprocess.check_output([sys.executable, "-c", program, seed]).split() for seed in "112"
    )
    assert first == again
    assert not set(first) & set(other)


def test_building_leaves_the_callers_random_state_alone():
    before = random.getstate()
    Game(Substrate("coins"), 0)
    assert random.getstate() == before


def test_resets_print_nothing(capfd):
    for name in ("hidden_agenda", "collaborative_cooking__ring"):
        Game(Substrate(name), 0)
    assert capfd.readouterr() == ("", "")


def play_to_the_end(frame_cap):
    game, steps = Game(Substrate("commons_harvest__open", ["default"], frame_cap), 0), 0
    while not (game.terminated or game.truncated):
        game.step(np.zeros(1, int))
        steps += 1
    return steps, game.terminated, game.truncated


def test_only_the_frame_cap_truncates():
    steps, *flags = play_to_the_end(None)
    assert (steps % 100, flags) == (99, [True, False])
    assert play_to_the_end(steps - 1) == (steps - 1, False, True)
    assert play_to_the_end(steps) == (steps, True, False)


@pytest.mark.parametrize(
    ("name", "roles", "message"),
    [
        ("teritory_rooms", None, "Did you mean territory__rooms"),
        ("daycare", ["child", "parnet"], "no role parnet. Did you mean parent"),
        ("daycare", [], "empty"),
        ("coins", ["default"] * 3, "cannot be played with these 3 roles"),
        ("territory__rooms", ["default"] * 10, "said: Insufficient spawn points!$"),
    ],
)
def test_bad_games_are_refused(name, roles, message):
    with pytest.raises(UserError, match=message):
        Game(Substrate(name, roles), 0)
