"""The operations of `prizma.fixed_point.arithmetic`, as logic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, signed

from prizma.fixed_point import tables
from prizma.fixed_point.formats import DITHER_BITS
from prizma.rtl.pipeline import delay, look_up, register, shape_of

LOG_LATENCY = 3
COARSE_LOG_LATENCY = 2
ROOT_LATENCY = 4
TANH_LATENCY = 3


def overflows(value: Any, bits: int) -> Any:
    """Whether a signed value needs more than `bits` bits."""
    top = value[min(bits, len(value)) - 1 :]
    return top.any() & ~top.all()


def saturate(value: Any, bits: int) -> Any:
    if len(value) <= bits:
        return value
    limit = Cat((~value[-1]).replicate(bits - 1), value[-1])
    return Mux(overflows(value, bits), limit, value[:bits]).as_signed()


def clamp(value: Any, lowest: int, highest: int) -> Any:
    return Mux(value < lowest, lowest, Mux(value > highest, highest, value))


def scale_dither(dither: Any, shift: int) -> Any:
    """The `shift` bits to add before dropping that many."""
    return Cat(Const(0, shift), dither)[DITHER_BITS:]


def bit_length(value: Any, offset: int = 0) -> Any:
    """Of an unsigned value, plus `offset`. A tree, so that its depth grows as the logarithm of the width."""
    if len(value) <= 1:
        return Mux(value.any(), offset + 1, offset)
    half = len(value) // 2
    return Mux(value[half:].any(), bit_length(value[half:], offset + half), bit_length(value[:half], offset))


def edges_passed(value: Any, edges: Sequence[int]) -> Any:
    passed: Any = Const(0, range(len(edges) + 1))
    for count, edge in enumerate(edges, start=1):
        passed = Mux(value >= edge, count, passed)
    return passed


def _split(m: Module, value: Any, mantissa_bits: int) -> tuple[Any, Any]:
    """The position of the leading one and the bits after it, two cycles later."""
    exponent = register(m, bit_length(value[1:]))
    padded = Cat(Const(0, mantissa_bits), register(m, value))
    return register(m, exponent), register(m, (padded >> exponent)[:mantissa_bits])


def log2(m: Module, value: Any) -> Any:
    exponent, mantissa = _split(m, value, tables.MANTISSA_BITS)
    fraction = look_up(m, tables.LOG_TABLE.tolist(), tables.LOG_FRACTION, mantissa)
    return Cat(fraction, delay(m, exponent, 1))


def coarse_log2(m: Module, value: Any) -> Any:
    exponent, mantissa = _split(m, value, tables.COARSE_LOG_FRACTION)
    return Cat(mantissa, exponent)


def root(m: Module, value: Any) -> Any:
    exponent, mantissa = _split(m, value, tables.MANTISSA_BITS)
    scaled = look_up(m, tables.ROOT_TABLE.tolist(), tables.ROOT_FRACTION + 2, Cat(mantissa, exponent[0]))
    return register(m, (scaled << delay(m, exponent[1:], 1))[tables.ROOT_FRACTION :], len(value) // 2 + 2)


def tanh(m: Module, value: Any) -> Any:
    index = register(m, saturate(value, tables.TANH_INPUT.bits), signed(tables.TANH_INPUT.bits))
    from_lowest = Cat(index[:-1], ~index[-1])
    return register(m, look_up(m, tables.TANH_TABLE.tolist(), shape_of(tables.TANH_OUTPUT), from_lowest))
