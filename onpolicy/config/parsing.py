"""Turns composed values into a schema, or into a message that names the bad key."""

import dataclasses
import functools
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pydantic

from onpolicy.errors import UserError, suggest


def parse[SchemaT](values: Mapping[str, Any], schema: type[SchemaT]) -> SchemaT:
    """Checks composed values against the schema."""
    kind: type = schema
    try:
        return _adapter(kind).validate_python(values)
    except pydantic.ValidationError as invalid:
        reasons: dict[str, list[str]] = {}
        for error in invalid.errors():
            key = _key_at(values, error["loc"])
            if error["type"] == "unexpected_keyword_argument":
                if "." in (name := str(error["loc"][-1])):
                    raise _dotted_key(name, error["input"]) from None
                raise unknown_key(key, [schema]) from None
            if error["type"] == "missing":
                raise UserError(
                    f"No value for {key}.{error['loc'][-1]}".replace(" .", " ")
                ) from None
            reason = error["msg"].removeprefix("Input ").removeprefix("Value error, ")
            reasons.setdefault(f"{key}={error['input']!r}", []).append(reason)
        lines = [f"Bad value {setting}: {', or '.join(why)}." for setting, why in reasons.items()]
        raise UserError("\n".join(lines)) from None


@functools.cache
def _adapter(schema: type) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(schema)


def _dotted_key(key: str, value: object) -> UserError:
    lines = [f"{'  ' * depth}{name}:" for depth, name in enumerate(key.split("."), 1)]
    nested = "\n".join(lines)
    return UserError(
        f"A YAML file has the key {key}, but dots work only on the command line. "
        f"In a file, write:\n{nested} {value}"
    )


def unknown_key(key: str, schemas: Iterable[type]) -> UserError:
    known = {name for schema in schemas for name in _keys(schema)}
    # The keys of a kind of agent come after the name that the user gave it.
    kind = key.split(".")[1] if key.startswith("population.") else "NAME"
    known = {name.replace("population.", f"population.{kind}.") for name in known}
    if key in known and key.startswith("population."):
        return UserError(f"There is no {key} yet. To add it, write +{key}=VALUE.")
    if key in known:
        group = key.partition(".")[0] if "." in key else "runner"
        return UserError(f"The chosen {group} has no key {key}.")
    # A key typed without its group is more likely meant than one that is spelt alike.
    same_name = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    nearest = min(same_name, default=key)
    return UserError(f"Unknown key {key}. {suggest(nearest, known | {'experiment'})}")


def _keys(schema: type) -> Iterator[str]:
    for name, hint in typing.get_type_hints(schema).items():
        yield name
        for option in typing.get_args(hint) or [hint]:
            if dataclasses.is_dataclass(option):
                yield from (f"{name}.{field.name}" for field in dataclasses.fields(option))


def _key_at(values: Any, location: tuple[int | str, ...]) -> str:
    """The dotted key of an error's location, which also names the unions that it passes."""
    path = []
    for part in location:
        if isinstance(values, Mapping) and part in values:
            path.append(str(part))
            values = values[part]
    return ".".join(path)
