"""Plays the native engine against dmlab2d, which shares nothing with it but seed and actions."""

import collections

import numpy as np

from onpolicy.envs.events import Event
from onpolicy.envs.meltingpot.game import Game
from onpolicy.envs.native.engine import read_level
from onpolicy.envs.native.game import NativeGame

ZAP_ACTION = 7


def action_stream(kind, substrate, seed):
    """`uniform`, `zaps`, or `habits`: each player has its own favourite actions."""
    random = np.random.default_rng(seed)
    shape = len(substrate.roles), len(substrate.config.action_set)
    odds = random.dirichlet(np.ones(shape[1]), shape[0]) if kind == "habits" else np.ones(shape)
    if kind == "zaps":
        odds[:, ZAP_ACTION] = shape[1] / 2
    odds /= odds.sum(1, keepdims=True)
    while True:
        yield random.multinomial(1, odds).argmax(1)


def lock_step(substrate, seed, stream, level=None):
    """Compares everything through a whole episode, and counts what dmlab2d showed in it."""
    theirs = Game(substrate, seed)
    ours = NativeGame(level or read_level(substrate)).begin(seed)
    assert ours.spec() == theirs.spec()
    seen, absent = collections.Counter(), np.zeros(len(substrate.roles), bool)
    while True:
        where = f"at step {seen['steps']} of seed {seed}"
        expected = {name: theirs.observe(name) for name in ("RGB", "REWARD", *theirs.extra_names)}
        for name, value in expected.items():
            assert np.array_equal(ours.observe(name), value), f"{name} differs {where}"
        assert np.array_equal(ours.world(), theirs.world()), f"WORLD.RGB differs {where}"
        assert (ours.terminated, ours.truncated) == (theirs.terminated, theirs.truncated), where
        was_absent, absent = absent, ~expected["RGB"].any((1, 2, 3))
        seen.update(
            removed=int((absent & ~was_absent).sum()),
            respawned=int((was_absent & ~absent).sum()),
            rewarded=int((expected["REWARD"] > 0).sum()),
            punished=int((expected["REWARD"] < 0).sum()),
            terminated=int(theirs.terminated),
            truncated=int(theirs.truncated),
        )
        if theirs.terminated or theirs.truncated:
            return +seen
        actions = next(stream)
        theirs.step(actions)
        ours.step(actions)
        events = theirs.events()
        assert np.array_equal(ours.events(), events), f"the events differ after {where}"
        seen.update({event.name.lower(): int(events[:, event].sum()) for event in Event}, steps=1)
