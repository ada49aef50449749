"""A cue is shown on an episode's first step, and naming it on the fourth is rewarded."""

import numpy as np
import pytest

from onpolicy.envs.protocol import Observation
from tests.helpers import CELLS, CORES, CountingEnv, make_learner


class CueEnv(CountingEnv):
    def __init__(self):
        super().__init__(num_envs=16, roles=("a", "a"))
        self.lengths[:] = 4

    def observe(self):
        views = np.zeros((*self.envs.shape, 5, 5), np.uint16)
        if self.clock % 4 == 0:
            self.cues = self.random.integers(4, size=self.envs.shape)
            views[:, :, 1:4, 1:4] = 1 + self.cues[..., None, None]
        world = np.full((self.num_envs, 6, 7), self.clock % 4, np.uint16)
        return Observation(views, world, np.zeros((*self.envs.shape, 3), np.float32))

    def rewards(self, actions):
        return 1.0 * (actions == self.cues) * (self.clock % 4 == 3)


def scores(learner):
    for _ in range(100):
        yield np.mean([episode["returns"] for episode in learner.iterate()[1]])


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("arch", CORES)
def test_each_core_remembers_the_cue(arch, cell):
    # Without the entropy term, a policy may settle early on one answer for two cues.
    settings = ["algo.gamma=0", "arch.entropy_coef=0.1"]
    learner = make_learner(CueEnv(), f"arch={arch}", f"arch.cell={cell}", *settings)
    assert any(score > 0.9 for score in scores(learner))


def test_without_memory_the_score_stays_at_chance():
    learner = make_learner(CueEnv(), "arch=baseline", "algo.gamma=0")
    core = learner.agents.actor.networks[0].core
    step = core.step
    core.step = lambda inputs, state, routing: step(inputs, 0 * state, routing)
    assert np.mean(list(scores(learner))[-10:]) == pytest.approx(0.25, abs=0.05)
