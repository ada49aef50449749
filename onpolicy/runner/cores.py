"""Spreads a CPU run over the cores that it may use, as one data-parallel rank on each.

The networks' operations are too small for threads, and threads that wait for each other collapse
on a busy machine. Each rank plays its share of the envs, and the ranks average their gradients.
"""

import contextlib
import dataclasses
import functools
import multiprocessing
import sys
from typing import Any

import torch
from torch import distributed

from onpolicy.config import Config
from onpolicy.envs.backends import make_env
from onpolicy.machine import share_cores, usable_cores
from onpolicy.runner.forking import forked_ranks
from onpolicy.runner.hardware import check_memory, choose_hardware, torch_threads
from onpolicy.runner.train import train
from onpolicy.runs.checkpoint import load_checkpoint
from onpolicy.runs.folder import CHECKPOINT, RunFolder

_FEWEST_ENVS = 8  # With fewer on each rank, a further rank costs more than it saves.


def train_on_cores(config: Config, folder: RunFolder) -> dict[str, Any]:
    """Trains with as many ranks as suit the machine, or as the run was started with."""
    if not _can_fork_ranks(config):
        return train(config, folder)
    count = count_ranks(config)
    if folder.has(CHECKPOINT):
        stored = load_checkpoint(folder.path / CHECKPOINT)["learner"]
        count = 1 + len(stored.get("other_collectors", []))
    if count == 1:
        return train(config, folder)
    # The ranks share this machine's memory, so all their envs must fit in it together.
    with share_cores(usable_cores()), contextlib.closing(make_env(config.env, config.seed)) as env:
        check_memory(config, env.spec, env.num_envs, torch.device("cpu"))
    config = dataclasses.replace(config, threads=1)
    others = functools.partial(train, config, None)
    with share_cores(count), torch_threads(1), forked_ranks(count, others):
        return train(config, folder)


def count_ranks(config: Config) -> int:
    """Returns the most ranks that have a core each, and can divide the envs evenly."""
    cores = usable_cores() if config.threads == "auto" else config.threads
    envs, algo = config.env.num_envs, config.algo
    chunks = envs * algo.rollout_length // algo.chunk_length
    most = min(cores, envs // _FEWEST_ENVS, chunks // algo.minibatches)
    return max((count for count in range(1, most + 1) if envs % count == 0), default=1)


def _can_fork_ranks(config: Config) -> bool:
    """Ranks are forked, so that they run the very code that this process has, edits and all.

    That is safe only on Linux, and only while torch has no threads for a GPU.
    """
    return (
        sys.platform == "linux"
        and not distributed.is_initialized()
        and not multiprocessing.current_process().daemon
        and not torch.cuda.is_initialized()
        and choose_hardware(config).device.type == "cpu"
    )
