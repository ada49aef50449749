"""Sixteen floats at a time, for numba, which does not vectorise short loops by itself.

Arrays are contiguous and indexed as if flat. An int16 array holds the bits of bfloat16 numbers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

LANES = 16

_FLOATS, _WORDS, _HALVES = (
    ir.VectorType(item, LANES) for item in (ir.FloatType(), ir.IntType(32), ir.IntType(16))
)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _FLOATS)


def _all(kind: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(kind, [value] * LANES)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    stored = _HALVES if kind.dtype == types.int16 else _FLOATS
    return builder.bitcast(builder.gep(data, [index]), stored.as_pointer())


@extending.intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_pointer(context, builder, array, *values), align=2)
        if array.dtype == types.int16:
            lanes = builder.shl(builder.zext(lanes, _WORDS), _all(_WORDS, 16))
        return builder.bitcast(lanes, _FLOATS)

    return _LANES(array, types.intp), generate


@extending.intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[2]
        if array.dtype == types.int16:  # Rounds to the nearest, and ties to even.
            bits, sixteen = builder.bitcast(stored, _WORDS), _all(_WORDS, 16)
            odd = builder.and_(builder.lshr(bits, sixteen), _all(_WORDS, 1))
            bits = builder.add(builder.add(bits, odd), _all(_WORDS, 0x7FFF))
            stored = builder.trunc(builder.lshr(bits, sixteen), _HALVES)
        builder.store(stored, _pointer(context, builder, array, *values[:2]), align=2)

    return types.void(array, types.intp, _LANES), generate


def _binary(generate: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(typing_context: Any, first: Any, second: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, _, values: generate(
            builder, *values
        )

    return extending.intrinsic(typed)


add = _binary(lambda builder, first, second: builder.fadd(first, second))
# The first where the second is above zero or NaN, and zero elsewhere.
where_positive = _binary(
    lambda builder, first, second: builder.select(
        builder.fcmp_unordered(">", second, _all(_FLOATS, 0)), first, _all(_FLOATS, 0)
    )
)
