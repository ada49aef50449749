"""How functions are compiled, and where the result is kept."""

import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numba
from numba import extending

from onpolicy.jit import lowering
from onpolicy.jit.cache import Cache, cache_root
from onpolicy.jit.fingerprint import fingerprint
from onpolicy.jit.inner import InnerCompiler

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # Dividing by zero gives infinity or NaN, as it does in Lua.
    "forceinline": False,  # A function would otherwise take this from its first caller.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Nothing here allocates, and counting references to arrays is slow.
}
_INNER_OPTIONS = _OPTIONS | {"pipeline_class": InnerCompiler}


def compiled[CallableT: Callable[..., Any]](function: CallableT) -> CallableT:
    """Marks a function that compiled code calls, or a struct whose methods it calls."""
    if isinstance(function, type):
        lowering.register_methods(function, **_INNER_OPTIONS)
        return function
    return extending.register_jitable(**_INNER_OPTIONS)(function)


def inlined[CallableT: Callable[..., Any]](function: CallableT) -> CallableT:
    """`compiled`, for a function so small and so busy that calling it would be most of its cost."""
    return extending.register_jitable(**_INNER_OPTIONS | {"forceinline": True})(function)


def compile_for(struct: type, signatures: Mapping[Callable[..., Any], Any]) -> list[Any]:
    """Compiles the functions that Python calls, or loads them from the cache of `struct`."""
    given = (kind for signature in signatures.values() for kind in signature)
    structs = [kind.struct for kind in given if isinstance(kind, lowering.StructType)]
    folder = _cache_folder(struct.__name__, struct, *structs, *signatures)
    if not any(folder.glob("*.bin")):
        print(f"Compiling {struct.__name__} into {folder}, once.", file=sys.stderr)
    dispatchers = [_cached(function, _OPTIONS, lambda: folder) for function in signatures]
    for dispatcher, signature in zip(dispatchers, signatures.values(), strict=True):
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatchers


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles a function on arrays for each new set of types that Python calls it with."""

    def folder() -> Path:
        # Its neighbours count too, because no name leads to what `numba.extending.overload` adds.
        neighbours = Path(inspect.getfile(function)).parent.glob("*.py")
        return _cache_folder("kernels", function, *neighbours)

    return _cached(function, {"error_model": "numpy", **options}, folder)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A `kernel` that allocates nothing. Counting references can take nine tenths of its time."""
    return kernel(function, _nrt=False)


def _cached(
    function: Callable[..., Any], options: dict[str, Any], folder: Callable[[], Path]
) -> Any:
    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = cache = Cache(function.__name__, options, folder)
    dispatcher.compile = cache.locked()(dispatcher.compile)
    return dispatcher


def _cache_folder(name: str, *code: Any) -> Path:
    return cache_root() / f"{name}-{fingerprint([*code, *Path(__file__).parent.glob('*.py')])}"
