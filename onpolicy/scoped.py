"""Settings that hold inside a `with` block."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar


@contextlib.contextmanager
def scoped[T](variable: ContextVar[T], value: T) -> Iterator[None]:
    """Gives the variable that value until the block ends."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
