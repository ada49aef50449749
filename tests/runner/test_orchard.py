"""A short version of the first check of `make learning`: agents must see to find the apples."""

import numpy as np
import pytest

from onpolicy.envs.backends import make_env
from onpolicy.runner.hardware import choose_hardware
from onpolicy.runner.learner import Learner
from onpolicy.scripts.common import compose

SHORT = ["experiment=orchard", "total_steps=24576", "env.num_envs=32", "algo.lr_schedule=constant"]
SHORT += ["algo.minibatches=4", "device=cpu", "threads=1", "env.workers=0", "seed=1"]


def learn(*overrides):
    """Returns the reward per 1,000 steps at the end, and all the rows of metrics."""
    config = compose([*SHORT, *overrides])
    learner = Learner(config, make_env(config.env, config.seed), choose_hardware(config))
    learner.collector.start()
    rows = [learner.iterate()[0] for _ in range(config.num_updates)]
    return 1000 * np.mean([row["train/reward_mean"] for row in rows[-3:]]), rows


@pytest.fixture(scope="module")
def blind():
    return learn("arch=entropy", "encoder.blind=true")[0]


@pytest.mark.parametrize("arch", ["entropy", "rim", "scoff"])
def test_agents_that_see_earn_far_more_than_blind_ones_and_use_all_their_units(arch, blind):
    reward, rows = learn(f"arch={arch}")
    assert reward > max(2 * blind, 170)
    assert rows[-1]["train/sight"] > 0.2
    shares = [share for row in rows for name, share in row.items() if "activity" in name]
    assert len(shares) == {"entropy": 0, "rim": 6, "scoff": 3}[arch] * len(rows)
    assert all(0.1 < share < 0.95 for share in shares)
