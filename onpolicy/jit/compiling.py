"""How functions on structs are compiled, and where the result is kept."""

import contextlib
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import filelock
import numba
import platformdirs
from numba import extending

from onpolicy.jit import lowering

CallableT = TypeVar("CallableT", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # Dividing by zero gives infinity or NaN, as it does in Lua.
    "forceinline": False,  # A function would otherwise take this from its first caller.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Nothing here allocates, and counting references to arrays is slow.
}


def compiled(function: CallableT) -> CallableT:
    """Marks a function that compiled code calls, or a struct whose methods it calls."""
    if isinstance(function, type):
        lowering.register_methods(function, **_OPTIONS)
        return function
    return extending.register_jitable(**_OPTIONS)(function)


def inlined(function: CallableT) -> CallableT:
    """`compiled`, for a function so small and so busy that calling it would be most of its cost."""
    return extending.register_jitable(**_OPTIONS | {"forceinline": True})(function)


def compile_for(struct: type, signatures: Mapping[Callable[..., Any], Any]) -> list[Any]:
    """Compiles the functions that Python calls, or loads them from the cache.

    All the code that they reach must lie in the folders of `struct` and its base classes.
    """
    root = numba.config.CACHE_DIR or platformdirs.user_cache_path("onpolicy") / "numba"
    folder = Path(root) / f"{struct.__name__}-{_digest(struct)}"
    folder.mkdir(parents=True, exist_ok=True)
    # Numba's index of cached code is not safe from two writers.
    with filelock.FileLock(folder / ".lock"), _caching_in(folder):
        if not any(folder.glob(f"*/*.py{sys.version_info.major}{sys.version_info.minor}*.nbi")):
            print(f"Compiling {struct.__name__} into {folder}, once.", file=sys.stderr)
        return [
            numba.njit(signature, cache=True, nogil=True, **_OPTIONS)(function)
            for function, signature in signatures.items()
        ]


def _digest(struct: type) -> str:
    """Numba would notice a change in a function's own file, but not in those that it calls."""
    folders = {Path(inspect.getfile(kind)).parent for kind in struct.__mro__[:-1]}
    folders.add(Path(__file__).parent)
    files = [file for folder in sorted(folders) for file in sorted(folder.glob("*.py"))]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files))
    digest.update(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    return digest.hexdigest()[:12]


@contextlib.contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = before
