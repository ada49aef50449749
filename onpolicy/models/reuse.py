"""Computes what follows from the weights alone once, for as long as they stay as they are."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

ModuleT = TypeVar("ModuleT")
ResultT = TypeVar("ResultT")

_KEPT = contextvars.ContextVar[dict[Any, Any] | None]("kept", default=None)


@contextlib.contextmanager
def fixed_weights() -> Iterator[None]:
    """Inside this, weights must not change, nor gradients be switched on or off."""
    outer = _KEPT.get()
    token = _KEPT.set({} if outer is None else outer)
    try:
        yield
    finally:
        _KEPT.reset(token)


def from_weights(method: Callable[[ModuleT], ResultT]) -> Callable[[ModuleT], ResultT]:
    """Marks a method whose result is kept inside `fixed_weights`."""

    @functools.wraps(method)
    def keeping(module: ModuleT) -> ResultT:
        kept = None if torch.compiler.is_compiling() else _KEPT.get()
        if kept is None:
            return method(module)
        if (method, module) not in kept:
            kept[method, module] = method(module)
        return kept[method, module]

    return keeping
