"""C structs for numba, declared as annotated classes.

A struct and all that it owns are one block of memory, which compiled code handles as one pointer.
Numba's own containers would count references on each access, and its records would tie the
compiled code to one size of map.

    class Flock(Struct):
        age: int                              # also float, bool, Short and numpy's scalar types
        leader: Bird                          # another struct, held in place
        wind: Annotated[Span[float], 2]       # two of them, held in place
        birds: Own[Bird]                      # any number, and each block has its own
        perches: Shared[Short]                # any number, the same for all blocks: never written

A struct that is held in place may have `Own` and `Shared` spans too, but a span's items may not.
Compiled code reads every integer but `np.uint64` as an `int`, and can call a struct's methods.
A `Span` has a length, and can be iterated, indexed and sliced, though not from its end.
"""

import functools
import typing
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple, Protocol, overload

import numpy as np

CACHE_LINE = 64  # bytes


class Span[T](Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[T]: ...
    def __setitem__(self, index: int, value: T) -> None: ...
    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Span[T]: ...


Short = Annotated[int, np.int16]
Byte = Annotated[int, np.uint8]
type Own[T] = Annotated[Span[T], "own"]
type Shared[T] = Annotated[Span[T], "shared"]

# How a span is stored. An own span's start is counted from the field, so a block can be copied.
SPAN_HEADERS = {
    "own": np.dtype([("start", np.int32), ("size", np.int32)], align=True),
    "shared": np.dtype([("start", np.int64), ("size", np.int64)], align=True),
}


def once_per_class[T](function: Callable[[type], T]) -> Callable[[type], T]:
    return functools.cache(function)  # Mypy does not know that classes are hashable.


class Struct:
    """The base of all structs. They are never instantiated: `pack` makes their bytes."""


class Field(NamedTuple):
    item: Any  # a struct's class or a numpy scalar type
    span: int | str | None  # a fixed length, "own", "shared", or None for a single item


@once_per_class
def fields(struct: type) -> dict[str, Field]:
    hints = typing.get_type_hints(struct, include_extras=True)
    return {
        name: _field(hint)
        for name, hint in hints.items()
        if typing.get_origin(hint) is not typing.ClassVar
    }


def _field(hint: Any) -> Field:
    if (alias := typing.get_origin(hint)) in (Own, Shared):
        hint = alias.__value__[typing.get_args(hint)]
    if typing.get_origin(hint) is not Annotated:
        return Field({int: np.int64, float: np.float64, bool: np.bool_}.get(hint, hint), None)
    inner, note = typing.get_args(hint)
    if inner is int:
        return Field(note, None)
    return Field(_field(typing.get_args(inner)[0]).item, note)


@once_per_class
def dtype(item: type) -> np.dtype:
    if not issubclass(item, Struct):
        return np.dtype(item)
    return np.dtype([(name, _stored_as(field)) for name, field in fields(item).items()], align=True)


def _stored_as(field: Field) -> np.dtype:
    if isinstance(field.span, str):
        return SPAN_HEADERS[field.span]
    return dtype(field.item) if field.span is None else np.dtype((dtype(field.item), field.span))


def offset(struct: type, name: str) -> int:
    layout: Any = dtype(struct).fields
    return int(layout[name][1])


def pack(struct: type, values: dict[str, Any]) -> tuple[np.ndarray, list[np.ndarray]]:
    """A struct's bytes and then its own spans, last first. Also the shared arrays, to keep.

    Missing values are zero. A struct's value is a dictionary. A span's is a sequence, or a number
    of zeroed items.
    """
    header = np.zeros((), dtype(struct))
    blocks, shared = [header], []

    def fill(kind: type, record: Any, given: dict[str, Any], place: int) -> None:
        if unknown := given.keys() - fields(kind).keys():
            raise KeyError(f"{kind.__name__} has no field {min(unknown)}.")
        for name in filter(given.__contains__, reversed(fields(kind))):
            item, span = fields(kind)[name]
            if span == "shared":
                shared.append(array_of(item, given[name]))
                record[name] = (shared[-1].ctypes.data, len(shared[-1]))
            elif span == "own":
                start = sum(_padded(block.nbytes) for block in blocks) - place - offset(kind, name)
                blocks.append(array_of(item, given[name]))
                record[name] = (start, len(blocks[-1]))
            elif isinstance(given[name], dict):
                fill(item, record[name], given[name], place + offset(kind, name))
            else:
                record[name] = given[name]

    fill(struct, header, values, 0)
    data = b"".join(block.tobytes().ljust(_padded(block.nbytes), b"\0") for block in blocks)
    return np.frombuffer(data, np.uint8), shared


def unpack(struct: type, block: np.ndarray, name: str) -> np.ndarray:
    """Returns a view of an own span in a struct's bytes, or of a field that is held in place."""
    stored = block[: dtype(struct).itemsize].view(dtype(struct))[name][0, ...]
    if fields(struct)[name].span != "own":
        return stored
    start, size = stored.item()
    items = dtype(fields(struct)[name].item)
    return np.frombuffer(block.data, items, size, offset(struct, name) + start)


def array_of(item: type, values: Any) -> np.ndarray:
    if isinstance(values, int):
        return np.zeros(values, dtype(item))
    if isinstance(values, np.ndarray) or not issubclass(item, Struct):
        return np.ascontiguousarray(values, dtype(item)).reshape(-1)
    array = np.zeros(len(values), dtype(item))
    for record, value in zip(array, values, strict=True):
        _fill(record, value)
    return array


def _fill(record: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, dict):
            _fill(record[name], value)
        else:
            record[name] = value


def _padded(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE
