"""Finds a user's own code from its name in the config."""

import importlib.machinery
import importlib.util
import inspect
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onpolicy.errors import UserError

# What these hold is passed on to the code as it is, and names no code itself.
FREE_FORM_KEYS = ("options", "arguments", "parameters")


def find(name: str) -> Any:
    """Imports `module.attribute`, which may also be written `module:attribute`."""
    # With the colon, an error in importing the module is not hidden.
    return pkgutil.resolve_name(":".join(split_name(name)))


def split_name(name: str) -> tuple[str, str]:
    """Returns the module and the attribute that a name is made of."""
    module, separator, attribute = name.partition(":") if ":" in name else name.rpartition(".")
    return (module, attribute) if separator else (name, "")


def find_subclass(what: str, name: str, base: type) -> Any:
    """Imports `module.Class`, and checks that it derives from `base`."""
    try:
        found = find(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"The {what} {name} cannot be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{name} is not a subclass of {base.__module__}.{base.__name__}.")
    return found


def named_code(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields the dotted key and the value of each setting that names code to import.

    These are all keys called `target` or `factory`, and the `signals` that have a module's name.
    """
    for key, value in config.items():
        if isinstance(value, Mapping) and key not in FREE_FORM_KEYS:
            yield from named_code(value, f"{prefix}{key}.")
        elif key in ("target", "factory") and isinstance(value, str):
            yield f"{prefix}{key}", value
        elif key == "signals" and isinstance(value, list):
            yield from ((f"{prefix}{key}", name) for name in value if "." in str(name))


def module_specs(module: str) -> list[importlib.machinery.ModuleSpec]:
    """Locates `a`, `a.b` and `a.b.c`, as far as they exist, without running any of them."""
    top, *parts = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except ImportError, ValueError:
        return []
    specs = [spec] if spec else []
    for part in parts:
        if not spec or not spec.submodule_search_locations:
            break
        spec = importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations))
        specs += [spec] if spec else []
    return specs


def build_subclass(
    group: str, name: str, base: type, arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """Makes an instance of the class that `<group>.target` names, with `<group>.options`."""
    kind = find_subclass(f"{group}.target", name, base)
    try:
        inspect.signature(kind).bind(*arguments, **options)
    except TypeError as error:
        raise UserError(f"{group}.options do not suit {name}: {error}.") from None
    return kind(*arguments, **options)
