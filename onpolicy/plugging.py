"""Finds a user's own code from its name in the config."""

import pkgutil
from typing import Any

from onpolicy.errors import UserError


def find(name: str) -> Any:
    """`module.attribute`. With the colon, an error in importing the module is not hidden."""
    return pkgutil.resolve_name(name if ":" in name else ":".join(name.rsplit(".", 1)))


def find_subclass(what: str, name: str, base: type) -> Any:
    """`name` is `module.Class`."""
    try:
        found = find(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"The {what} {name} cannot be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{name} is not a subclass of {base.__module__}.{base.__name__}.")
    return found
