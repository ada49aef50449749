"""A training run from start, or from its checkpoint, to its summary."""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from onpolicy.analysis.curves import WINDOW, draw_learning_curve, recent_return
from onpolicy.analysis.video import mosaic
from onpolicy.config import Config
from onpolicy.envs.backends import make_env
from onpolicy.runner.checkpoint import checkpoint_to_resume, save_checkpoint, warm_start
from onpolicy.runner.episodes import Episode
from onpolicy.runner.hardware import choose_hardware
from onpolicy.runner.learner import Learner
from onpolicy.runner.run_folder import CHECKPOINT, CURVE, EPISODES, RunFolder
from onpolicy.social.outcomes import samples


def train(config: Config, folder: RunFolder) -> dict[str, Any]:
    """Trains whatever is left of the run, and returns its summary."""
    hardware = choose_hardware(config)
    with contextlib.closing(make_env(config.env, config.seed)) as env:
        learner = Learner(config, env, hardware)
        if config.warm_start and not folder.has(CHECKPOINT):
            warm_start(learner.agents, Path(config.warm_start).expanduser())
        folder.claim()
        if checkpoint := checkpoint_to_resume(folder):
            learner.load_state_dict(checkpoint["learner"])
            folder.run_id = checkpoint["run_id"]
        print(
            f"{'Resuming' if learner.updates else 'Training'} {config.arch.name} "
            f"{config.algo.name} on {config.env.substrate} ({env.backend}, {hardware.device}, "
            f"{'bf16' if hardware.bf16 else 'fp32'}) in {folder.path}",
            flush=True,
        )
        folder.start(learner.env_steps, checkpoint["log_sizes"] if checkpoint else None)
        save_checkpoint(folder, learner.state_dict())
        learner.collector.start()
        episodes = _loop(learner, folder)
    draw_learning_curve(episodes, learner.env_steps, config.label, folder.path / CURVE)
    return {
        "env_steps": learner.env_steps,
        "episodes": len(episodes),
        "per_capita_return": recent_return(episodes),
        **_recent_outcomes(episodes),
        "seconds": learner.seconds,
        "parameters": sum(weights.numel() for weights in learner.agents.parameters()),
    }


def _loop(learner: Learner, folder: RunFolder) -> list[Episode]:
    config = learner.config
    episodes: list[Episode] = folder.rows(EPISODES)
    saved_at = time.monotonic()
    with tqdm(
        initial=learner.env_steps,
        total=config.num_updates * config.steps_per_update,
        unit=" steps",
        unit_scale=True,
        smoothing=0.05,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
    ) as bar:
        while learner.updates < config.num_updates:
            row, ended = learner.iterate()
            row |= _episode_metrics(ended)
            episodes += ended
            folder.append(EPISODES, ended)
            clips = [
                n * config.videos // config.num_updates
                for n in (learner.updates - 1, learner.updates)
            ]
            if clips[0] < clips[1]:
                folder.log_video(_first_envs_frames(learner), learner.env_steps)
            folder.log(row)
            if (score := recent_return(episodes)) is not None:
                bar.set_postfix_str(f"return {score:.1f}", refresh=False)
            bar.update(config.steps_per_update)
            due = time.monotonic() - saved_at >= config.checkpoint_seconds
            if due or learner.updates == config.num_updates:
                save_checkpoint(folder, learner.state_dict())
                saved_at = time.monotonic()
    return episodes


def _first_envs_frames(learner: Learner) -> Iterator[np.ndarray]:
    """Those of the last rollout."""
    decode, seen = learner.collector.env.atlas.decode, learner.rollout.observations
    world, views = (ids[:, 0].cpu().numpy().view(np.uint16) for ids in (seen.world, seen.views))
    return map(mosaic, map(decode, world), map(decode, views))


def _recent_outcomes(episodes: list[Episode]) -> dict[str, float]:
    return {
        name.removeprefix("social/"): float(np.mean(values))
        for name, values in samples(episodes[-WINDOW:]).items()
        if name.startswith("social/")
    }


def _episode_metrics(episodes: list[Episode]) -> dict[str, float]:
    if not episodes:
        return {}
    returns = np.array([episode["returns"] for episode in episodes])
    return {
        "episode/per_capita_return": float(returns.mean()),
        "episode/min_return": float(returns.min(axis=1).mean()),
        "episode/max_return": float(returns.max(axis=1).mean()),
        "episode/length": float(np.mean([episode["length"] for episode in episodes])),
        **{f"return/player_{agent}": mean for agent, mean in enumerate(returns.mean(0).tolist())},
        **{name: float(np.mean(values)) for name, values in samples(episodes).items()},
    }
