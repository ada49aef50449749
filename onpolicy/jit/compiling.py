"""How functions are compiled, and where the result is kept."""

import contextlib
import functools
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
    folder = _cache_folder(struct.__name__, *struct.__mro__[:-1])
    with _lock(folder), _caching_in(folder):
        if not any(folder.glob(f"*/*.py{sys.version_info.major}{sys.version_info.minor}*.nbi")):
            print(f"Compiling {struct.__name__} into {folder}, once.", file=sys.stderr)
        return [
            numba.njit(signature, cache=True, nogil=True, **_OPTIONS)(function)
            for function, signature in signatures.items()
        ]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """A function on arrays that Python calls. It is compiled for each new set of types, and cached.

    All the code that it reaches must lie in its own folder.
    """
    folder = _cache_folder("kernels", function)
    with _caching_in(folder):
        dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    dispatcher.compile = _lock(folder)(dispatcher.compile)
    return dispatcher


def lean_kernel(function: Callable[..., Any]) -> Any:
    """One that allocates nothing. Counting references to arrays can be nine tenths of its time."""
    return kernel(function, _nrt=False)


def _cache_folder(name: str, *code: Any) -> Path:
    root = numba.config.CACHE_DIR or platformdirs.user_cache_path("onpolicy") / "numba"
    sources = frozenset(Path(inspect.getfile(each)).parent for each in (*code, kernel))
    folder = Path(root) / f"{name}-{_digest(sources)}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextlib.contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """Numba's index of cached code is not safe from two writers."""
    with filelock.FileLock(folder / ".lock", is_singleton=True):
        yield


@functools.cache
def _digest(folders: frozenset[Path]) -> str:
    """Numba would notice a change in a function's own file, but not in those that it calls."""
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
