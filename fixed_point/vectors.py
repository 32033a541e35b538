"""Eight words at a time, for kernels. LLVM maps these to whatever vector instructions the processor has.

Rows are short, so the set-up and the scalar remainder of a loop that LLVM vectorises itself cost more than its body.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from prizma.fixed_point.jit import instruction

WIDTH = 8

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_WORDS, _SUMS, _PAIRS = ir.VectorType(_I32, WIDTH), ir.VectorType(_I64, WIDTH), ir.VectorType(_I64, WIDTH // 2)


class VectorType(types.Type):
    def __init__(self, layout: Any) -> None:
        self.layout = layout
        super().__init__(f"prizma {layout}")


register_model(VectorType)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.layout))

# Sums are 64 bits wide. Those of the even words come first, since processors multiply alternate words most cheaply.
WORDS_TYPE, SUMS_TYPE = VectorType(_WORDS), VectorType(_SUMS)


def pick_lanes(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(left, right, ir.VectorType(_I32, len(lanes))(lanes))


def broadcast(builder: Any, scalar: Any, layout: Any) -> Any:
    first = builder.insert_element(layout(None), builder.trunc(scalar, layout.element), _I32(0))
    return pick_lanes(builder, first, first, [0] * layout.count)


def call_intrinsic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def address_of(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> tuple[Any, Any]:
    """Where word `start` is, and how many words there are from it to the end."""
    array = context.make_array(kind)(context, builder, array)
    return builder.gep(array.data, [start]), builder.sub(builder.extract_value(array.shape, 0), start)


def _require_row(array: Any) -> None:
    if (array.dtype, array.ndim, array.layout) != (types.int32, 1, "C"):
        raise TypeError(f"expected a contiguous row of int32, not {array}")


@instruction
def load(_typing: Any, array: Any, start: Any) -> Any:
    """The words from `start` on, with zeros past the array's end."""
    _require_row(array)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address, left = address_of(context, builder, array, *arguments)
        pointer, result = builder.bitcast(address, _WORDS.as_pointer()), cgutils.alloca_once(builder, _WORDS)
        with builder.if_else(builder.icmp_signed(">=", left, _I64(WIDTH)), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(pointer, align=4), result)
            with part:
                inside = builder.icmp_signed("<", _WORDS(list(range(WIDTH))), broadcast(builder, left, _WORDS))
                name = "llvm.masked.load.v8i32.p0"
                builder.store(call_intrinsic(builder, name, _WORDS, pointer, _I32(4), inside, _WORDS(None)), result)
        return builder.load(result)

    return WORDS_TYPE(array, types.int64), emit


@instruction
def store(_typing: Any, array: Any, start: Any, words: Any) -> Any:
    """Words past the array's end are dropped."""
    _require_row(array)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address, left = address_of(context, builder, array, *arguments[:2])
        with builder.if_else(builder.icmp_signed(">=", left, _I64(WIDTH)), likely=True) as (whole, part):
            with whole:
                builder.store(arguments[2], builder.bitcast(address, _WORDS.as_pointer()), align=4)
            with part:  # Masked stores are slow on some processors.
                for lane in range(WIDTH - 1):
                    with builder.if_then(builder.icmp_signed(">", left, _I64(lane))):
                        builder.store(
                            builder.extract_element(arguments[2], _I32(lane)), builder.gep(address, [_I64(lane)])
                        )

    return types.void(array, types.int64, WORDS_TYPE), emit


@instruction
def sums_of(_typing: Any, value: Any) -> Any:
    return SUMS_TYPE(types.int64), lambda _context, builder, _signature, values: broadcast(builder, values[0], _SUMS)


@instruction
def multiply_add(_typing: Any, sums: Any, left: Any, right: Any) -> Any:
    """sums + left * right, exactly. `right` may be one 32-bit value for every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        def widened(words: Any) -> Any:
            pairs, half = builder.bitcast(words, _PAIRS), _PAIRS(32)
            return pick_lanes(
                builder, builder.ashr(builder.shl(pairs, half), half), builder.ashr(pairs, half), range(WIDTH)
            )

        start, factors, others = arguments
        others = widened(others) if right == WORDS_TYPE else builder.sext(broadcast(builder, others, _WORDS), _SUMS)
        return builder.add(start, builder.mul(widened(factors), others))

    return SUMS_TYPE(SUMS_TYPE, WORDS_TYPE, WORDS_TYPE if right == WORDS_TYPE else types.int32), emit


@instruction
def total(_typing: Any, sums: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return call_intrinsic(builder, "llvm.vector.reduce.add.v8i64", _I64, arguments[0])

    return types.int64(SUMS_TYPE), emit


@instruction
def narrow(_typing: Any, sums: Any, shift: Any) -> Any:
    """sums >> shift, as words. `Config`'s limits keep shifts to 32 and these results to 30 bits."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        shifted = builder.lshr(arguments[0], broadcast(builder, arguments[1], _SUMS))
        halves = builder.bitcast(shifted, ir.VectorType(_I32, 2 * WIDTH))
        return pick_lanes(builder, halves, halves, (lane % 2 * WIDTH + lane // 2 * 2 for lane in range(WIDTH)))

    return WORDS_TYPE(SUMS_TYPE, types.int64), emit


@instruction
def add(_typing: Any, left: Any, right: Any) -> Any:
    return WORDS_TYPE(WORDS_TYPE, WORDS_TYPE), lambda _context, builder, _signature, values: builder.add(*values)


@instruction
def subtract(_typing: Any, left: Any, right: Any) -> Any:
    return WORDS_TYPE(WORDS_TYPE, WORDS_TYPE), lambda _context, builder, _signature, values: builder.sub(*values)


@instruction
def saturate_all(_typing: Any, words: Any, bits: Any) -> Any:
    """The saturated words, and how many of them changed."""
    result = types.Tuple([WORDS_TYPE, types.int64])

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        exact, size = arguments
        lowest = broadcast(builder, builder.shl(_I64(-1), builder.sub(size, _I64(1))), _WORDS)
        raised = call_intrinsic(builder, "llvm.smax.v8i32", _WORDS, exact, lowest)
        clipped = call_intrinsic(builder, "llvm.smin.v8i32", _WORDS, raised, builder.not_(lowest))
        changed = builder.bitcast(builder.icmp_signed("!=", exact, clipped), ir.IntType(WIDTH))
        return context.make_tuple(builder, result, [clipped, builder.ctpop(builder.zext(changed, _I64))])

    return result(WORDS_TYPE, types.int64), emit
