"""Many floats at a time, for numba, which does not vectorise short loops by itself.

Lanes work with arithmetic operators, and a number stands for itself in every lane. Arrays are
indexed as if flat, from their first element. An int16 array holds the bits of bfloat16 numbers.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16  # in one AVX-512 register

_FLOAT, _WORD, _HALF, _BIT = ir.FloatType(), ir.IntType(32), ir.IntType(16), ir.IntType(1)
_intrinsic = extending.intrinsic(prefer_literal=True)
inline = numba.njit(forceinline=True, error_model="numpy", _nrt=False)


class _Lanes(types.Type):
    def __init__(self, width: int, item: ir.Type = _FLOAT) -> None:
        self.width, self.vector = width, ir.VectorType(item, width)
        super().__init__(f"Lanes({width} x {item})")


@extending.register_model(_Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


def _all(item: ir.Type, width: int, value: float) -> ir.Constant:
    return ir.Constant(ir.VectorType(item, width), [value] * width)


def _repeat(builder: Any, value: Any, width: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    single = builder.insert_element(blank, value, _WORD(0))
    return builder.shuffle_vector(single, blank, _all(_WORD, width, 0))


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, fastmath=("reassoc",) * ("fadd" in name))


@_intrinsic
def first(typing_context: Any, count: Any, width: Any) -> Any:
    """A mask of a constant `width`, which lets the first `count` lanes through."""
    size = width.literal_value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = ir.Constant(ir.VectorType(_WORD, size), list(range(size)))
        limit = _repeat(builder, builder.trunc(values[0], _WORD), size)
        return builder.icmp_signed("<", numbers, limit)

    return _Lanes(size, _BIT)(types.intp, width), generate


def _locate(context: Any, builder: Any, array: Any, width: int, values: Any) -> tuple[Any, ...]:
    item, name = (_HALF, "i16") if array.dtype == types.int16 else (_FLOAT, "f32")
    data = context.make_array(array)(context, builder, values[0]).data
    stored = ir.VectorType(item, width)
    pointer = builder.bitcast(builder.gep(data, [values[1]]), stored.as_pointer())
    return pointer, stored, f"v{width}{name}.p0"


@_intrinsic
def load(typing_context: Any, array: Any, index: Any, mask: Any) -> Any:
    """The lanes that are masked off are 0, and their memory is not touched."""
    width = mask.width

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, stored, name = _locate(context, builder, array, width, values)
        blank = ir.Constant(stored, None)
        lanes = _call(builder, f"masked.load.{name}", stored, pointer, _WORD(2), values[2], blank)
        if stored.element == _HALF:
            words = builder.zext(lanes, ir.VectorType(_WORD, width))
            lanes = builder.shl(words, _all(_WORD, width, 16))
        return builder.bitcast(lanes, ir.VectorType(_FLOAT, width))

    return _Lanes(width)(array, types.intp, mask), generate


def _bfloat_bits(builder: Any, lanes: Any) -> Any:
    """In the low half of each word. It rounds to the nearest, and ties away from zero."""
    half, sixteen = (_all(_WORD, lanes.type.count, number) for number in (0x8000, 16))
    return builder.lshr(builder.add(builder.bitcast(lanes, half.type), half), sixteen)


@_intrinsic
def store(typing_context: Any, array: Any, index: Any, mask: Any, lanes: Any) -> Any:
    width = mask.width

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, stored, name = _locate(context, builder, array, width, values)
        result = values[3]
        if stored.element == _HALF:
            result = builder.trunc(_bfloat_bits(builder, result), stored)
        # Without AVX-512, AMD's processors are slow at masked stores, and most masks are full.
        is_full = _call(builder, f"vector.reduce.and.v{width}i1", _BIT, values[2])
        if "+avx512f" in context.codegen().magic_tuple()[2]:
            is_full = _BIT(False)
        with builder.if_else(is_full, likely=True) as (whole, masked):
            with whole:
                builder.store(result, pointer, align=2)
            with masked:
                operands = result, pointer, _WORD(2), values[2]
                _call(builder, f"masked.store.{name}", ir.VoidType(), *operands)

    return types.void(array, types.intp, mask, lanes), generate


def _lane_by_lane(build: Callable[..., Any]) -> Any:
    """An operation on two operands, of which one may be a number."""

    def typed(typing_context: Any, left: Any, right: Any) -> Any:
        width = (left if isinstance(left, _Lanes) else right).width

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = (
                value
                if isinstance(kind, _Lanes)
                else _repeat(builder, context.cast(builder, value, kind, types.float32), width)
                for value, kind in zip(values, signature.args, strict=True)
            )
            return build(builder, *operands)

        return _Lanes(width)(left, right), generate

    return extending.intrinsic(typed)


def _overload(name: str, instruction: str) -> None:
    # Contraction lets a product and a sum become one instruction.
    operation = _lane_by_lane(
        lambda builder, *operands: getattr(builder, instruction)(*operands, flags=["contract"])
    )

    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, _Lanes) or isinstance(right, _Lanes):
            return lambda left, right: operation(left, right)
        return None

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        extending.overload(function, jit_options={"forceinline": True}, strict=False)(implement)


for _names in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _overload(*_names)


def _unless(comparison: str) -> Any:
    return _lane_by_lane(
        lambda builder, value, limit: builder.select(
            builder.fcmp_ordered(comparison, value, limit), limit, value
        )
    )


at_least, at_most = _unless("<"), _unless(">")  # Both keep a NaN in their first operand.
# The first where the second is above zero or NaN, and zero elsewhere.
where_positive = _lane_by_lane(
    lambda builder, value, test: builder.select(
        builder.fcmp_unordered(">", test, test.type(None)), value, value.type(None)
    )
)


@_intrinsic
def where(typing_context: Any, mask: Any, lanes: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], values[1], _repeat(builder, values[2], mask.width))

    return lanes(mask, lanes, types.float32), generate


@_intrinsic
def zeros(typing_context: Any, mask: Any) -> Any:
    return _Lanes(mask.width)(mask), lambda *_: _all(_FLOAT, mask.width, 0)


def _reduction(name: str, *start: Any) -> Any:
    def typed(typing_context: Any, lanes: Any) -> Any:
        return types.float32(lanes), lambda context, builder, signature, values: _call(
            builder, f"vector.reduce.{name}.v{lanes.width}f32", _FLOAT, *start, *values
        )

    return _intrinsic(typed)


total, largest = _reduction("fadd", _FLOAT(-0.0)), _reduction("fmax")


@_lane_by_lane
def pair(builder: Any, low: Any, high: Any) -> Any:
    """Two bfloat16 numbers in the room of each float."""
    upper = builder.shl(_bfloat_bits(builder, high), _all(_WORD, low.type.count, 16))
    return builder.bitcast(builder.or_(upper, _bfloat_bits(builder, low)), low.type)


class _Bfloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT = _Bfloat()


@_intrinsic
def add_pair_products(typing_context: Any, sums: Any, factor: Any, pairs: Any) -> Any:
    """Adds the dot product of one `pair` with each of `pairs`."""

    def natively(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves, name = ir.VectorType(_BFLOAT, 2 * LANES), "x86.avx512bf16.dpbf16ps.512"
        factors, parts = builder.bitcast(_repeat(builder, values[1], LANES), halves), []
        for start in range(0, sums.width, LANES):
            old, other = (_pick(builder, v, v, range(start, start + LANES)) for v in values[::2])
            other = builder.bitcast(other, halves)
            parts.append(_call(builder, name, old.type, old, factors, other))
        while len(parts) > 1:
            both = range(2 * parts[0].type.count)
            parts = [_pick(builder, parts[i], parts[i + 1], both) for i in range(0, len(parts), 2)]
        return parts[0]

    def in_float32(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, sixteen = values[0], _all(_WORD, sums.width, 16)
        factors = _repeat(builder, values[1], sums.width), values[2]
        words = [builder.bitcast(each, sixteen.type) for each in factors]
        for halves in ([builder.lshr(each, sixteen) for each in words], words):
            numbers = (builder.bitcast(builder.shl(each, sixteen), sums.vector) for each in halves)
            result = builder.fadd(result, builder.fmul(*numbers))
        return result

    def generate(context: Any, *arguments: Any) -> Any:
        features = context.codegen().magic_tuple()[2]
        return (natively if "+avx512bf16" in features else in_float32)(context, *arguments)

    return sums(sums, types.float32, pairs), generate


def _pick(builder: Any, low: Any, high: Any, lanes: Sequence[int]) -> Any:
    """Those lanes of the two, side by side."""
    return builder.shuffle_vector(low, high, ir.VectorType(_WORD, len(lanes))(list(lanes)))


@_intrinsic
def transposed(typing_context: Any, square: Any) -> Any:
    """A tuple of `LANES` rows. Each round interleaves its upper half with its lower half."""
    half = LANES // 2
    pairs = [lane + side for lane in range(LANES) for side in (0, LANES)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        for _ in range(half.bit_length()):
            rows = [
                _pick(builder, upper, lower, order)
                for upper, lower in zip(rows[:half], rows[half:], strict=True)
                for order in (pairs[:LANES], pairs[LANES:])
            ]
        return context.make_tuple(builder, square, rows)

    return square(square), generate


@_intrinsic
def _low_bits_as_exponent(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _all(_WORD, lanes.width, 23)
        shifted = builder.shl(builder.bitcast(values[0], places.type), places)
        return builder.bitcast(shifted, lanes.vector)

    return lanes(lanes), generate


_LOG_2 = math.log(2)
_ROUNDER = 2.0**23 + 127  # Adding it leaves a whole number, with float32's bias, in the low bits.


@inline
def exp(x: Any) -> Any:
    """To a few parts in ten million, from -60 to 60. Beyond, it stays far from denormals."""
    x = at_most(at_least(x, -60), 60)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LOG_2
    series = 1 / 24 + rest * (1 / 120 + rest * (1 / 720))
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * series)))
    return series * _low_bits_as_exponent(rounded)


@inline
def add_to(array: Any, index: int, mask: Any, lanes: Any) -> None:
    store(array, index, mask, load(array, index, mask) + lanes)
