import numpy as np

from onpolicy.envs.backends import make_env
from onpolicy.envs.protocol import fresh_replays
from onpolicy.scripts.common import compose
from onpolicy.social.reward import Reward

NOOP, LEFT, ZAP = 0, 5, 7
MAP = "WWWWW\nWPRPW\nWWWWW"  # With this seed, neither starts facing the wall between them.
SEED = 1


def test_signals_on_an_episode_worked_out_by_hand():
    game = ["env.num_envs=1", "env.num_players=2", f"env.map='{MAP}'"]
    config = compose(["reward=ownership", "reward.weights=[0,1,10,100]", *game])
    env = make_env(config.env, SEED)
    reward = Reward(config.reward, env)
    env.start(fresh_replays(1, 2))

    def play(*actions):
        return reward(env.step(np.array([actions])))[0].tolist()

    # Each turns full circle, and its brush passes over the wall once.
    first = [play(LEFT, NOOP) for _ in range(4)]
    assert sorted(first) == [[0, 0]] * 3 + [[1, 0]]
    assert sorted(play(NOOP, LEFT) for _ in range(4)) == [[0, -10]] + [[0, 0]] * 3
    again = [play(LEFT, NOOP) for _ in range(first.index([1, 0]) + 1)]
    assert again[-1] == [-10, 0]
    assert play(ZAP, NOOP) == [-100, 0]
