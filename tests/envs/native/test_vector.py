import contextlib

import numpy as np
import pytest

from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.meltingpot.vector import Dmlab2dEnv
from onpolicy.envs.native.engine import read_level
from onpolicy.envs.native.vector import NativeEnv
from onpolicy.envs.protocol import Replay, blank_observation, fresh_replays
from onpolicy.errors import UserError

# Some episodes end by themselves and others at the cap.
ENDING = {"minimumFramesPerEpisode": 5, "intervalLength": 8}
GAME = Substrate("clean_up", ["default"] * 3, 25, None, {"StochasticIntervalEpisodeEnding": ENDING})


def native(num_envs, threads=1, substrate=GAME):
    return contextlib.closing(NativeEnv(read_level(substrate), num_envs, 5, threads))


def play(env, steps=60):
    actions = np.random.default_rng(0).integers(9, size=(steps, env.num_envs, 3))
    return env.start(fresh_replays(env.num_envs, 3)), [env.step(each) for each in actions], actions


def pixels(env, frames):
    return env.atlas.decode(frames.views), env.atlas.decode(frames.world), frames.extras


def test_both_backends_give_the_same_steps_across_resets():
    results = []
    for made in (native(4), contextlib.closing(Dmlab2dEnv(GAME, 4, 5, workers=0))):
        with made as env:
            first, steps, _ = play(env)
        decoded = [
            step._replace(observation=pixels(env, step.observation), final=pixels(env, step.final))
            for step in steps
        ]
        results.append((pixels(env, first), decoded))
    np.testing.assert_equal(*results)
    for happened in ("terminated", "truncated", "events"):
        assert any(getattr(step, happened).any() for step in steps)


def test_threads_and_the_number_of_envs_change_nothing():
    with native(400, threads=3) as many, native(400) as serial:
        threaded = play(many)
        np.testing.assert_equal(threaded, play(serial))
    np.testing.assert_array_equal(many.atlas.pixels, serial.atlas.pixels)
    with native(2) as few:
        few.start(fresh_replays(2, 3))
        for actions in threaded[2]:
            last = few.step(actions[:2]).observation
    np.testing.assert_array_equal(
        few.atlas.decode(last.views), many.atlas.decode(threaded[1][-1].observation.views[:2])
    )


def test_a_replay_returns_to_the_same_point():
    with native(3) as env, native(3) as resumed:
        _, steps, actions = play(env, 70)
        replays = []
        for index in range(3):
            ends = np.flatnonzero([s.terminated[index] | s.truncated[index] for s in steps])
            replays.append(Replay(len(ends), actions[ends[-1] + 1 :, index]))
        frames = resumed.start(replays)
    np.testing.assert_equal(pixels(resumed, frames), pixels(env, steps[-1].observation))


def test_frames_are_written_into_the_callers_arrays():
    with native(2) as env, native(2) as other:
        out, (_, (step,), (actions,)) = blank_observation(env.spec, 2), play(other, 1)
        env.start(fresh_replays(2, 3))
        assert env.step(actions, out).observation is out
    np.testing.assert_equal(out, step.observation)


def test_misuse_never_reaches_compiled_code():
    with native(2) as env:
        actions = np.zeros((2, 3), int)
        with pytest.raises(ValueError, match="start"):
            env.step(actions)
        env.start(fresh_replays(2, 3))
        for bad in (actions - 1, actions + 9, actions[:1]):
            with pytest.raises(ValueError, match="Actions must"):
                env.step(bad)
        with pytest.raises(ValueError, match="`out` must have the shapes"):
            env.step(actions, blank_observation(env.spec, 1))
        with pytest.raises(ValueError, match="Actions must"):
            env.start([Replay(0, actions + 9)] * 2)


def test_too_many_envs_are_refused_before_they_take_memory():
    with pytest.raises(UserError, match=r"Lower env\.num_envs"):
        native(10**9)
