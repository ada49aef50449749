"""Recurrent cores: what lies between the encoder and the policy or value head."""

import inspect

from onpolicy.config import ArchConfig, CustomArch, PlainArch, RimArch
from onpolicy.errors import UserError
from onpolicy.models.cores.base import Core
from onpolicy.models.cores.plain import Plain
from onpolicy.models.cores.rim import Rim
from onpolicy.models.cores.scoff import Scoff
from onpolicy.plugging import find_subclass


def make_core(arch: ArchConfig, grid: tuple[int, int], channels: int) -> Core:
    if isinstance(arch, CustomArch):
        kind = find_subclass("core", arch.target, Core)
        try:
            inspect.signature(kind).bind(arch, grid, channels, **arch.options)
        except TypeError as error:
            raise UserError(f"arch.options do not suit {arch.target}: {error}.") from None
        return kind(arch, grid, channels, **arch.options)
    if isinstance(arch, PlainArch):
        return Plain(arch, grid, channels)
    return Rim(arch, grid, channels) if isinstance(arch, RimArch) else Scoff(arch, grid, channels)
