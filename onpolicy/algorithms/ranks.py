"""The processes of a data-parallel run. A run with one process has one rank, and shares nothing."""

import contextlib
import contextvars
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, distributed

from onpolicy.scoped import scoped


class Group(Protocol):
    """Carries messages between the ranks. All of them must make the same calls in turn."""

    rank: int
    count: int

    def gather(self, own: Tensor) -> Sequence[Tensor]:
        """Returns every rank's tensor."""

    def add_up(self, own: Tensor) -> None:
        """Replaces a vector with the sum of every rank's."""

    def collect[T](self, value: T) -> list[T]:
        """Returns every rank's value."""


_JOINED: contextvars.ContextVar[Group | None] = contextvars.ContextVar("group", default=None)


def joined(group: Group) -> contextlib.AbstractContextManager[None]:
    """Inside this, `Ranks()` are those of that group."""
    return scoped(_JOINED, group)


class Ranks:
    def __init__(self) -> None:
        self._group = _JOINED.get() or _Torchrun()
        self.rank, self.count = self._group.rank, self._group.count

    def all_envs(self, own: Tensor) -> Tensor:
        """Returns `[time, env, ...]` of every rank's envs, in the order of the ranks."""
        return own if self.count == 1 else torch.cat(list(self._group.gather(own.contiguous())), 1)

    def own_envs(self, everyones: Tensor) -> Tensor:
        """The inverse of `all_envs`."""
        return everyones.chunk(self.count, 1)[self.rank]

    def add_up(self, tensors: Sequence[Tensor], factor: float = 1.0) -> None:
        """Replaces each tensor with its sum over the ranks times a factor, in one message."""
        if self.count > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            self._group.add_up(flat)
            sums = flat.split([tensor.numel() for tensor in tensors])
            for tensor, total in zip(tensors, sums, strict=True):
                torch.mul(total.view_as(tensor), factor, out=tensor)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each tensor with its mean over the ranks."""
        self.add_up(tensors, 1 / self.count)

    def collect[T](self, value: T) -> list[T]:
        """Returns every rank's value."""
        return [value] if self.count == 1 else self._group.collect(value)


class _Torchrun:
    """The ranks that `torchrun` has started, or else this process alone."""

    def __init__(self) -> None:
        started = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if started else 0
        self.count = distributed.get_world_size() if started else 1

    def gather(self, own: Tensor) -> Sequence[Tensor]:
        parts = [torch.empty_like(own) for _ in range(self.count)]
        distributed.all_gather(parts, own)
        return parts

    def add_up(self, own: Tensor) -> None:
        distributed.all_reduce(own)

    def collect[T](self, value: T) -> list[T]:
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values
