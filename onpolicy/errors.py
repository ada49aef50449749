"""The error that commands report as a message instead of a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A problem with the input or the machine. Its message names the cause."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them when none is near."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
