"""CUDA graphs: a GPU repeats a function's recorded operations without asking Python again.

Our networks are made of many small operations, and launching them takes longer than running them.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from onpolicy.errors import UserError
from onpolicy.scoped import scoped

_WARM_UP_CALLS = 2  # Libraries and optimisers set themselves up in the first calls.
_ENABLED = contextvars.ContextVar("graphs", default=False)


def graphs_enabled(enabled: bool) -> contextlib.AbstractContextManager[None]:
    """Outside `graphs_enabled(True)`, a `Graphed` function is an ordinary one."""
    return scoped(_ENABLED, enabled)


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Any]
    result: Any


class Graphed[**Arguments, ResultT]:
    """Records a function once for each shape of its arguments, and replays it from then on.

    The function must not read a tensor's value. Any tensor that it uses, other than its
    arguments, must be changed only in place.
    """

    def __init__(self, function: Callable[Arguments, ResultT]) -> None:
        self._function: Callable[..., ResultT] = function
        self._calls: dict[Any, int] = {}
        self._recordings: dict[Any, _Recording] = {}

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> ResultT:
        if keywords or not _ENABLED.get():
            return self._function(*arguments, **keywords)
        leaves = list(_leaves(arguments))
        key = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        if key not in self._recordings:
            self._calls[key] = self._calls.get(key, 0) + 1
            if self._calls[key] <= _WARM_UP_CALLS:
                return self._function(*arguments)
            self._recordings[key] = self._record(_copy(arguments))
        graph, inputs, result = self._recordings[key]
        for recorded, leaf in zip(inputs, leaves, strict=True):
            if isinstance(leaf, Tensor):
                recorded.copy_(leaf)
        graph.replay()
        return _copy(result)

    def _record(self, arguments: tuple[Any, ...]) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                result = self._function(*arguments)
        except RuntimeError as error:
            raise UserError(
                f"{self._function} cannot be recorded as a CUDA graph, perhaps because it reads a "
                f"tensor's value. Use cuda.graphs=false. Torch said: {error}"
            ) from error
        return _Recording(graph, list(_leaves(arguments)), result)


def _leaves(nest: Any) -> Iterator[Any]:
    if isinstance(nest, tuple | list):
        for part in nest:
            yield from _leaves(part)
    else:
        yield nest


def _copy(nest: Any) -> Any:
    """Clones the tensors inside tuples, lists and dictionaries."""
    if isinstance(nest, dict):
        return {key: _copy(part) for key, part in nest.items()}
    if isinstance(nest, tuple | list):
        return getattr(nest, "_make", type(nest))(map(_copy, nest))
    return nest.detach().clone() if isinstance(nest, Tensor) else nest
