import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from onpolicy.envs import parallel_env
from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.errors import UserError

both_backends = pytest.mark.parametrize("backend", ["native", "dmlab2d"])


def test_pettingzoos_own_checks():
    parallel_api_test(parallel_env("collaborative_cooking__cramped"), num_cycles=1100)
    parallel_seed_test(lambda: parallel_env("coins"), num_cycles=50)


@both_backends
def test_pettingzoos_own_checks_on_both_backends(backend):
    parallel_api_test(parallel_env("commons_harvest__open", backend), num_cycles=1100)
    parallel_seed_test(lambda: parallel_env("territory__inside_out", backend), num_cycles=50)


@both_backends
def test_each_player_gets_its_own_seat(backend):
    env, game = parallel_env("clean_up", backend), Game(Substrate("clean_up"), 4)
    env.reset(seed=4)
    for actions in np.random.default_rng(0).integers(9, size=(30, 7)):
        # Backwards, since the order of a dictionary must not matter.
        observations, rewards, *_ = env.step({f"player_{i}": actions[i] for i in range(6, -1, -1)})
        game.step(actions)
    np.testing.assert_array_equal(env.state(), game.world())
    assert env.state_space.contains(env.state())
    for index, agent in enumerate(env.possible_agents):
        assert env.observation_space(agent).contains(observations[agent])
        assert rewards[agent] == game.observe("REWARD")[index]
        for name in ("RGB", "READY_TO_SHOOT", "NUM_OTHERS_WHO_CLEANED_THIS_STEP"):
            np.testing.assert_array_equal(observations[agent][name], game.observe(name)[index])


def test_a_seed_also_fixes_the_resets_after_it():
    env = parallel_env("commons_harvest__open")
    worlds = [env.reset(seed=seed) and env.state().tobytes() for seed in (1, None, 1, None)]
    assert worlds[:2] == worlds[2:]
    assert worlds[0] != worlds[1]


def test_misuse_is_explained():
    env = parallel_env("coins")
    with pytest.raises(UserError, match="reset"):
        env.step({})
    env.reset()
    for actions in ({"player_0": 0}, {"player_0": 0, "player_1": -1}):
        with pytest.raises(UserError, match="action of player_1"):
            env.step(actions)
    with pytest.raises(UserError, match="Did you mean dmlab2d"):
        parallel_env("coins", backend="lab2d")
