"""Decides which faster ways of running the networks a run uses: kernels, graphs and the like."""

import contextlib
from collections.abc import Iterator

import torch
from torch import nn

from onpolicy.algorithms.ranks import Ranks
from onpolicy.algorithms.spare_core import spare_core_enabled
from onpolicy.config import Config, CustomArch
from onpolicy.machine import usable_cores
from onpolicy.models.cores.base import Core
from onpolicy.models.encoders import Encoder
from onpolicy.models.graphs import graphs_enabled
from onpolicy.models.kernels.dispatch import has_hooks, kernels_enabled


@contextlib.contextmanager
def fast_paths(config: Config, agents: nn.Module) -> Iterator[None]:
    """Inside this, the networks use the kernels, graphs and spare core that the settings allow."""
    on_gpu = next(agents.parameters()).is_cuda
    with (
        kernels_enabled(config.kernels == "auto"),
        graphs_enabled(on_gpu and suits_graphs(config, agents)),
        spare_core_enabled(not on_gpu and suits_spare_core(config, agents)),
    ):
        yield


def suits_graphs(config: Config, agents: nn.Module) -> bool:
    """A graph repeats torch's operations but not the Python around them.

    So `cuda.graphs=auto` leaves them off where that Python is the user's own, or talks to ranks.
    """
    if config.cuda.graphs != "auto":
        return config.cuda.graphs
    return _is_all_ours(config, agents) and Ranks().count == 1


def suits_spare_core(config: Config, agents: nn.Module) -> bool:
    """A user's own classes and hooks may not be safe to run in two threads."""
    has_core = config.threads == "auto" and Ranks().count == 1 and usable_cores() > 1
    return has_core and _is_all_ours(config, agents)


def _is_all_ours(config: Config, agents: nn.Module) -> bool:
    archs = [config.arch, *(kind.arch for kind in config.population.values())]
    cores = [arch.target for arch in archs if isinstance(arch, CustomArch)]
    targets = filter(None, (*cores, config.encoder.target, config.algo.target))
    built_in = all(target.startswith("onpolicy.") for target in targets)
    return built_in and not any(map(has_hooks, agents.modules()))


def compile_networks(agents: nn.Module) -> None:
    """Has torch fuse the encoders and the cores' steps, for the few shapes that a run has."""
    torch._dynamo.config.recompile_limit = 32
    for module in agents.modules():
        if isinstance(module, Core):
            vars(module)["step"] = torch.compile(module.step, dynamic=False)
        elif isinstance(module, Encoder):
            module.compile(dynamic=False)
