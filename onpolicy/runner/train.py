"""A training run from start, or from its checkpoint, to its summary."""

import contextlib
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from onpolicy.analysis.curves import draw_learning_curve, recent_return
from onpolicy.config import Config
from onpolicy.envs.backends import make_env
from onpolicy.runner.checkpoint import CHECKPOINT, FORMAT_VERSION, warm_start
from onpolicy.runner.episodes import Episode
from onpolicy.runner.hardware import choose_hardware
from onpolicy.runner.learner import Learner
from onpolicy.runner.loggers import Logger, open_logger
from onpolicy.runner.run_folder import CURVE, EPISODES, METRICS, SUMMARY, RunFolder


def train(config: Config) -> dict[str, Any]:
    """Trains whatever is left of the run, and returns its summary."""
    folder = RunFolder(config)
    hardware = choose_hardware(config)
    with contextlib.closing(make_env(config.env, config.seed)) as env:
        learner = Learner(config, env, hardware)
        if config.warm_start and not folder.has(CHECKPOINT):
            warm_start(learner.agents, Path(config.warm_start).expanduser())
        with folder.lock():
            checkpoint = folder.inspect()
            if folder.has(SUMMARY):
                print("This run has already finished.")
            else:
                _run(learner, folder, checkpoint)
            summary = folder.summary()
    print(_closing_words(summary, folder))
    return summary


def _run(learner: Learner, folder: RunFolder, checkpoint: dict[str, Any] | None) -> None:
    config, hardware = folder.config, learner.hardware
    run_id = checkpoint["run_id"] if checkpoint else uuid.uuid4().hex[:16]
    if checkpoint:
        learner.load_state_dict(checkpoint["learner"])
        folder.rewind_logs(checkpoint)
    print(
        f"{'Resuming' if learner.updates else 'Training'} {config.arch.name} {config.algo.name} on "
        f"{config.env.substrate} ({learner.collector.env.backend}, {hardware.device}, "
        f"{'bf16' if hardware.bf16 else 'fp32'}) in {folder.path}",
        flush=True,
    )
    folder.write_config()
    folder.save(learner.state_dict(), run_id)
    learner.collector.start()
    logger = open_logger(config, folder.path, run_id, learner.env_steps)
    try:
        episodes = _loop(learner, folder, logger, run_id)
        draw_learning_curve(episodes, learner.env_steps, config.label, folder.path / CURVE)
        folder.write_summary(
            {
                "format_version": FORMAT_VERSION,
                "env_steps": learner.env_steps,
                "episodes": len(episodes),
                "per_capita_return": recent_return(episodes),
                "seconds": learner.seconds,
                "parameters": sum(weights.numel() for weights in learner.agents.parameters()),
            }
        )
    finally:
        logger.close(finished=folder.has(SUMMARY))


def _loop(learner: Learner, folder: RunFolder, logger: Logger, run_id: str) -> list[Episode]:
    config = folder.config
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
            folder.append(METRICS, [row])
            logger.log(row)
            if (score := recent_return(episodes)) is not None:
                bar.set_postfix_str(f"return {score:.1f}", refresh=False)
            bar.update(config.steps_per_update)
            due = time.monotonic() - saved_at >= config.checkpoint_seconds
            if due or learner.updates == config.num_updates:
                folder.save(learner.state_dict(), run_id)
                saved_at = time.monotonic()
    return episodes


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
    }


def _closing_words(summary: dict[str, Any], folder: RunFolder) -> str:
    score = summary["per_capita_return"]
    return "\n".join(
        [
            f"{summary['env_steps']:,} env steps and {summary['episodes']:,} episodes "
            f"in {tqdm.format_interval(summary['seconds'])}",
            f"Per-capita return: {'no episode has ended' if score is None else f'{score:.1f}'}",
            f"Results:           {folder.path}",
            f"Learning curve:    {folder.path / CURVE}",
        ]
    )
