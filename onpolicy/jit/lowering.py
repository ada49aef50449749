"""Teaches numba the structs and spans of `structs.py`."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing import templates

from onpolicy.jit.structs import SPAN_HEADERS, Struct, dtype, fields, offset

POINTER = cgutils.voidptr_t


class StructType(types.Type):
    def __init__(self, struct: type) -> None:
        self.struct = struct
        super().__init__(f"{struct.__module__}.{struct.__qualname__}")


class SpanType(types.SimpleIterableType):
    def __init__(self, item: type) -> None:
        self.item = item
        super().__init__(f"Span[{item.__module__}.{item.__name__}]", SpanIterator(self))


class SpanIterator(types.SimpleIteratorType):
    def __init__(self, span: SpanType) -> None:
        self.item = span.item
        super().__init__(f"Iterator[{span.item.__module__}.{span.item.__name__}]", _read(span.item))


@extending.register_model(StructType)
class _StructModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, struct: StructType) -> None:
        super().__init__(manager, struct, POINTER)


@extending.register_model(SpanType)
class _SpanModel(extending.models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        super().__init__(manager, span, [("start", types.voidptr), ("size", types.intp)])


@extending.register_model(SpanIterator)
class _IteratorModel(extending.models.StructModel):
    def __init__(self, manager: Any, iterator: SpanIterator) -> None:
        index = types.EphemeralPointer(types.intp)
        members = [("start", types.voidptr), ("size", types.intp), ("index", index)]
        super().__init__(manager, iterator, members)


def _read(item: type) -> Any:
    """The type in which compiled code sees a stored item."""
    if issubclass(item, Struct):
        return StructType(item)
    if issubclass(item, np.integer) and item is not np.uint64:
        return types.int64  # One type, so that each function is compiled once.
    return numba.from_dtype(dtype(item))


def moved(builder: Any, address: Any, distance: Any) -> Any:
    return builder.gep(address, [cgutils.intp_t(distance) if type(distance) is int else distance])


def _load(context: Any, builder: Any, item: type, address: Any) -> Any:
    if issubclass(item, Struct):
        return address
    stored = numba.from_dtype(dtype(item))
    pointer = builder.bitcast(address, context.get_data_type(stored).as_pointer())
    return context.cast(
        builder, context.unpack_value(builder, stored, pointer), stored, _read(item)
    )


def _store(context: Any, builder: Any, item: type, address: Any, value: Any, given: Any) -> None:
    if issubclass(item, Struct):
        cgutils.raw_memcpy(builder, address, value, cgutils.intp_t(dtype(item).itemsize), 1)
        return
    stored = numba.from_dtype(dtype(item))
    pointer = builder.bitcast(address, context.get_data_type(stored).as_pointer())
    context.pack_value(builder, stored, context.cast(builder, value, given, stored), pointer)


def _load_header(builder: Any, address: Any, word_size: int) -> Iterator[Any]:
    """Compiled code never writes a span's start or size, so it need not read them twice."""
    for distance in (0, word_size):
        pointer_type = ir.IntType(8 * word_size).as_pointer()
        word = builder.load(builder.bitcast(moved(builder, address, distance), pointer_type))
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        yield builder.sext(word, cgutils.intp_t)


def item_address(context: Any, builder: Any, kind: Any, value: Any, index: Any) -> Any:
    span = context.make_helper(builder, kind, value)
    if numba.config.BOUNDSCHECK:
        with builder.if_then(builder.icmp_unsigned(">=", index, span.size), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, (f"Outside a {kind}",))
    return moved(builder, span.start, builder.mul(index, index.type(dtype(kind.item).itemsize)))


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        if inspect.isfunction(method := getattr(kind.struct, name, None)):
            return self.context.resolve_getattr(kind, _method_name(name, method))
        if name not in fields(kind.struct):
            return None
        item, span = fields(kind.struct)[name]
        return _read(item) if span is None else SpanType(item)


@extending.lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, kind: StructType, value: Any, name: str) -> Any:
    item, held = fields(kind.struct)[name]
    address = moved(builder, value, offset(kind.struct, name))
    if held is None:
        return _load(context, builder, item, address)
    span = context.make_helper(builder, SpanType(item))
    if isinstance(held, int):
        span.start, span.size = address, cgutils.intp_t(held)
    else:
        start, span.size = _load_header(builder, address, SPAN_HEADERS[held]["start"].itemsize)
        own = held == "own"
        span.start = moved(builder, address, start) if own else builder.inttoptr(start, POINTER)
    return span._getvalue()


@extending.lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct = signature.args[0].struct
    address = moved(builder, arguments[0], offset(struct, name))
    _store(context, builder, fields(struct)[name].item, address, arguments[1], signature.args[1])


@templates.infer_global(operator.getitem)
class _GetItem(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        span, index = arguments
        if not isinstance(span, SpanType):
            return None
        if isinstance(index, types.SliceType):
            return span(span, types.slice2_type)
        return _read(span.item)(span, types.intp)


@extending.lower_builtin(operator.getitem, SpanType, types.intp)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    return _load(context, builder, kind.item, item_address(context, builder, kind, *arguments))


@extending.lower_builtin(operator.getitem, SpanType, types.SliceType)
def _get_slice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, bounds = map(
        functools.partial(context.make_helper, builder), signature.args, arguments, strict=True
    )
    stop = builder.select(builder.icmp_signed("<", bounds.stop, span.size), bounds.stop, span.size)
    step = cgutils.intp_t(dtype(signature.args[0].item).itemsize)
    span.start = moved(builder, span.start, builder.mul(bounds.start, step))
    span.size = builder.sub(stop, bounds.start)
    return span._getvalue()


@templates.infer_global(operator.setitem)
class _SetItem(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        span = arguments[0]
        return types.void(span, types.intp, _read(span.item)) if type(span) is SpanType else None


@extending.lower_builtin(operator.setitem, SpanType, types.intp, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kind = signature.args[0]
    address = item_address(context, builder, kind, *arguments[:2])
    _store(context, builder, kind.item, address, arguments[2], signature.args[2])


@extending.type_callable(len)
def _type_length(context: Any) -> Callable[[Any], Any]:
    return lambda span: types.intp if isinstance(span, SpanType) else None


@extending.lower_builtin(len, SpanType)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_helper(builder, signature.args[0], arguments[0]).size


@extending.lower_builtin("getiter", SpanType)
def _iterate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span = context.make_helper(builder, signature.args[0], arguments[0])
    iterator = context.make_helper(builder, signature.return_type)
    iterator.start, iterator.size = span.start, span.size
    iterator.index = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return iterator._getvalue()


@extending.lower_builtin("iternext", SpanIterator)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    kind = signature.args[0]
    iterator = context.make_helper(builder, kind, arguments[0])
    index = builder.load(iterator.index)
    result.set_valid(builder.icmp_signed("<", index, iterator.size))
    with builder.if_then(result.is_valid()):
        address = item_address(context, builder, kind, arguments[0], index)
        result.yield_(_load(context, builder, kind.item, address))
        builder.store(builder.add(index, index.type(1)), iterator.index)


@extending.unbox(StructType)
def _unbox(kind: StructType, handle: Any, unboxer: Any) -> Any:
    """From Python, a struct is passed as a `Handle`."""
    number = unboxer.pyapi.object_getattr_string(handle, "address")
    address = unboxer.pyapi.long_as_voidptr(number)
    unboxer.pyapi.decref(number)
    return extending.NativeValue(address, is_error=unboxer.pyapi.c_api_error())


class Handle:
    """The struct that begins an array of bytes."""

    def __init__(self, struct: type, block: np.ndarray) -> None:
        self.block, self.address = block, block.ctypes.data
        self._numba_type_ = StructType(struct)


_METHODS: set[str] = set()


def _method_name(name: str, method: Callable[..., Any]) -> str:
    """Numba allows a name one signature, but two games may use it for different methods."""
    return f"{name}({', '.join(inspect.signature(method).parameters)})"


def register_methods(struct: type, **options: Any) -> None:
    """Lets compiled code call a class's methods, as each subclass overrides them."""
    for name, method in vars(struct).items():
        if inspect.isfunction(method) and (known_as := _method_name(name, method)) not in _METHODS:
            _METHODS.add(known_as)

            def choose(kind: StructType, *arguments: Any, name: str = name) -> Any:
                return getattr(kind.struct, name, None)

            vars(choose)["__signature__"] = inspect.signature(method)
            register = extending.overload_method
            register(StructType, known_as, strict=False, jit_options=options)(choose)
