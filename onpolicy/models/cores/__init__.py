"""Recurrent cores, between the encoder and the output layer."""

from onpolicy.config import ArchConfig, RimArch, ScoffArch
from onpolicy.models.cores.base import Core
from onpolicy.models.cores.plain import Plain
from onpolicy.models.cores.rim import Rim
from onpolicy.models.cores.scoff import Scoff


def make_core(arch: ArchConfig, grid: tuple[int, int], channels: int) -> Core:
    if isinstance(arch, RimArch):
        return Rim(arch, grid, channels)
    if isinstance(arch, ScoffArch):
        return Scoff(arch, grid, channels)
    return Plain(arch, grid, channels)
