import numpy as np

from onpolicy.envs.backends import make_env
from onpolicy.envs.events import Event
from onpolicy.envs.protocol import fresh_replays
from onpolicy.scripts.common import compose
from onpolicy.social.reward import Reward

LEFT, RIGHT, INTERACT = 5, 6, 7
MAP = "#C#\nOPD\n#T#"  # Turning right, the cook faces the pot, dishes, the hatch and tomatoes.


def test_useful_items_on_an_episode_worked_out_by_hand():
    game = ["env.substrate=collaborative_cooking__cramped", "env.num_players=1", f"env.map='{MAP}'"]
    config = compose(["reward=cooking", "reward.weights=[0,0,1]", "env.num_envs=1", *game])
    env = make_env(config.env, 3)  # With this seed, the cook starts facing the pot.
    reward = Reward(config.reward, env)
    env.start(fresh_replays(1, 1))
    steps = []

    def play(*actions):
        steps.extend(env.step(np.array([[action]])) for action in actions)
        return sum(reward(step).item() for step in steps[-len(actions) :])

    use = (INTERACT, 0)
    assert [(play(LEFT, *use), play(RIGHT, *use)) for _ in range(3)] == [(1, 0)] * 3
    assert sum(step.events[0, 0, Event.FILLED_POT] for step in steps) == 3
    assert play(RIGHT, *use) == 1
    assert play(LEFT, *[0] * 25, *use) == 1  # The dish becomes a soup.
    assert play(LEFT, LEFT, *use) == 0
    assert steps[-2].rewards.item() == 20
    assert play(LEFT, *use) == 0  # This dish is of no use yet.
