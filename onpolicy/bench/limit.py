"""The machine's arithmetic limit: how fast a core could train if it did nothing but multiply."""

import contextlib
import math
import time

import torch

from onpolicy.config import Config
from onpolicy.envs.backends import make_env
from onpolicy.runner.hardware import choose_hardware, torch_threads

_SIDE = 1024


def limit_rate(config: Config) -> float:
    """Env steps per CPU-second, at the rate of a large matrix product in the run's precision."""
    dtype = torch.bfloat16 if choose_hardware(config).bf16 else torch.float32
    matrix, seconds = torch.randn(_SIDE, _SIDE).to(dtype), []
    with torch_threads(1):
        for _ in range(20):
            began = time.process_time()
            torch.mm(matrix, matrix)
            seconds.append(time.process_time() - began)
    return _SIDE**3 / min(seconds) / multiplications(config)


def multiplications(config: Config) -> int:
    """In one env step of the plain core with a GRU and no pooling, as in the reference work.

    The first convolution is looked up, and does not count. A backward pass is two forward ones.
    """
    encoder, arch = config.encoder, config.arch

    def per_frame(shape: tuple[int, ...]) -> int:
        positions = math.prod((side - encoder.kernel) // encoder.stride + 1 for side in shape)
        per_feature = encoder.kernel**2 * encoder.tile_channels + arch.input_size
        cell = 3 * arch.hidden_size * (arch.input_size + arch.hidden_size)
        return positions * encoder.channels * per_feature + cell

    with contextlib.closing(make_env(config.env, config.seed)) as env:
        forward = env.spec.num_agents * per_frame(env.spec.view_shape)
        return (forward + per_frame(env.spec.world_shape)) * (1 + 3 * config.algo.epochs)
