"""The processes of a data-parallel run. Without `torchrun` there is one, and these do nothing."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")


class Ranks:
    def __init__(self) -> None:
        joined = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if joined else 0
        self.count = distributed.get_world_size() if joined else 1

    def all_envs(self, own: Tensor) -> Tensor:
        """`[time, env, ...]` of every rank's envs, in the order of the ranks."""
        if self.count == 1:
            return own
        parts = [torch.empty_like(own) for _ in range(self.count)]
        distributed.all_gather(parts, own.contiguous())
        return torch.cat(parts, 1)

    def own_envs(self, everyones: Tensor) -> Tensor:
        """The inverse of `all_envs`."""
        return everyones.chunk(self.count, 1)[self.rank]

    def average(self, tensors: Sequence[Tensor]) -> None:
        """In place, with one message."""
        if self.count > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            means = (flat / self.count).split([tensor.numel() for tensor in tensors])
            for tensor, mean in zip(tensors, means, strict=True):
                tensor.copy_(mean.view_as(tensor))

    def collect(self, value: T) -> list[T]:
        """Every rank's value."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values
