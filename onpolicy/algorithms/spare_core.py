"""Lets a run with one rank use a second core, for work that is independent of the first's."""

import contextlib
import contextvars
import operator
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from onpolicy.scoped import scoped

_THREAD: contextvars.ContextVar[ThreadPoolExecutor | None] = contextvars.ContextVar(
    "spare core", default=None
)


@contextlib.contextmanager
def spare_core_enabled(enabled: bool) -> Iterator[None]:
    """The thread starts when it is first given work, and ends with this block."""
    thread = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))
    with thread, scoped(_THREAD, thread if enabled else None):
        yield


@contextlib.contextmanager
def on_spare_core() -> Iterator[Callable[..., Any]]:
    """Gives `call(function, *arguments)`. All its calls have finished when the block ends.

    Without a spare core, each call is made at once. The functions must draw no random numbers.
    """
    if (thread := _THREAD.get()) is None:
        yield operator.call
        return
    calls: list[Future[Any]] = []

    def call(function: Callable[..., Any], *arguments: Any) -> None:
        context = contextvars.copy_context()  # It says, for one, whether kernels are enabled.
        calls.append(thread.submit(lambda: context.run(function, *arguments)))

    yield call
    for each in calls:
        each.result()
