"""Thirty-two 16-bit words at a time, for kernels. Arrays are padded with zeros to whole vectors."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types

from prizma.fixed_point.jit import instruction
from prizma.fixed_point.vectors import (
    SUMS_TYPE,
    WIDTH,
    WORDS_TYPE,
    VectorType,
    address_of,
    broadcast,
    call_intrinsic,
    pick_lanes,
)

SHORT_WIDTH = 32

_I16, _I32 = ir.IntType(16), ir.IntType(32)
_SHORTS, _PRODUCTS = ir.VectorType(_I16, SHORT_WIDTH), ir.VectorType(_I32, SHORT_WIDTH)
_shorts = VectorType(_SHORTS)


def _pointer(context: Any, builder: Any, array: Any, arguments: Any, layout: Any) -> Any:
    if (array.dtype, array.ndim, array.layout) != (types.int16, 1, "C"):
        raise TypeError(f"expected a contiguous row of int16, not {array}")
    return builder.bitcast(address_of(context, builder, array, *arguments[:2])[0], layout.as_pointer())


def _products(builder: Any, left: Any, right: Any) -> Any:
    return builder.mul(builder.sext(left, _PRODUCTS), builder.sext(right, _PRODUCTS))


@instruction
def load_shorts(_typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments, _SHORTS), align=2)

    return _shorts(array, types.int64), emit


@instruction
def store_shorts(_typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """`vector` may also be one of 32-bit words, whose upper halves are dropped."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        shorts = builder.trunc(arguments[2], ir.VectorType(_I16, WIDTH)) if vector == WORDS_TYPE else arguments[2]
        builder.store(shorts, _pointer(context, builder, array, arguments, shorts.type), align=2)

    return types.void(array, types.int64, vector), emit


@instruction
def shifted(_typing: Any, words: Any, left: Any, right: Any) -> Any:
    """(words << left) >> right, for 32-bit words."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        up, down = (broadcast(builder, count, WORDS_TYPE.layout) for count in arguments[1:])
        return builder.ashr(builder.shl(arguments[0], up), down)

    return WORDS_TYPE(WORDS_TYPE, types.int64, types.int64), emit


@instruction
def shorts_of(_typing: Any, value: Any) -> Any:
    return _shorts(types.int64), lambda _context, builder, _signature, values: broadcast(builder, values[0], _SHORTS)


@instruction
def minus(_typing: Any, left: Any, right: Any) -> Any:
    return _shorts(_shorts, _shorts), lambda _context, builder, _signature, values: builder.sub(*values)


@instruction
def either(_typing: Any, left: Any, right: Any) -> Any:
    return _shorts(_shorts, _shorts), lambda _context, builder, _signature, values: builder.or_(*values)


@instruction
def any_bits(_typing: Any, shorts: Any) -> Any:
    """The bits that are set in any word."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return call_intrinsic(builder, f"llvm.vector.reduce.or.v{SHORT_WIDTH}i16", _I16, arguments[0])

    return types.uint16(_shorts), emit


@instruction
def add_product(_typing: Any, high: Any, low: Any, left: Any, right: Any) -> Any:
    """Add left * right to sums that are held as their upper and lower 16 bits."""
    result = types.UniTuple(_shorts, 2)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        highs, lows, *factors = arguments
        upper = builder.trunc(builder.lshr(_products(builder, *factors), _PRODUCTS(16)), _SHORTS)
        lower = builder.add(builder.mul(*factors), lows)
        carry = builder.zext(builder.icmp_unsigned("<", lower, lows), _SHORTS)
        return context.make_tuple(builder, result, [builder.add(builder.add(highs, upper), carry), lower])

    return result(_shorts, _shorts, _shorts, _shorts), emit


@instruction
def multiply_add_shorts(_typing: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add every product into `sums`. Any four of them must sum within 32 bits."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        def folded(words: Any, *halves: range) -> Any:
            return builder.add(*(pick_lanes(builder, words, words, half) for half in halves))

        pairs = folded(_products(builder, *arguments[1:]), range(0, SHORT_WIDTH, 2), range(1, SHORT_WIDTH, 2))
        fours = folded(pairs, range(WIDTH), range(WIDTH, 2 * WIDTH))
        return builder.add(arguments[0], builder.sext(fours, SUMS_TYPE.layout))

    return SUMS_TYPE(SUMS_TYPE, _shorts, _shorts), emit
