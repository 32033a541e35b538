"""The operations of `prizma.fixed_point.arithmetic`, as logic.

`stable` is the number of cycles for which the operands stay as they are, which saves registers: see `pipeline.delay`.
"""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Value, signed

from prizma.fixed_point import tables
from prizma.fixed_point.formats import DITHER_BITS
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, register

_TABLE_LATENCY = 2
_NORMALISE_LATENCY = 2


def overflows(value: Value, bits: int) -> Value:
    """Whether a signed value needs more than `bits` bits."""
    top = value[min(bits, len(value)) - 1 :]
    return top.any() & ~top.all()


def limit_of(value: Value, bits: int) -> Value:
    """The highest signed word of `bits` bits, or the lowest if `value` is negative."""
    return Cat((~value[-1]).replicate(bits - 1), value[-1])


def saturate(value: Value, bits: int) -> Value:
    return Mux(overflows(value, bits), limit_of(value, bits), value[:bits]).as_signed() if len(value) > bits else value


def at_least(value: Value, bound: int) -> Value:
    """`value >= bound` in gates, which for a constant are far fewer than the carry chain that Yosys would use."""
    value = Value.cast(value)
    if value.shape().signed:
        value, bound = Cat(value[:-1], ~value[-1]), bound + (1 << len(value) - 1)
    if not 0 < bound < 1 << len(value):
        return Const(bound <= 0, 1)
    reached: Value = Const(1)
    for place in range(len(value)):
        reached = value[place] & reached if bound >> place & 1 else value[place] | reached
    return reached


def clamp(value: Value, lowest: int, highest: int) -> Value:
    return Mux(at_least(value, lowest), Mux(at_least(value, highest), highest, value), lowest)


def scale_dither(dither: Value, shift: int) -> Value:
    """The `shift` bits to add before dropping that many."""
    return Cat(Const(0, shift), dither)[DITHER_BITS:]


def bit_length(value: Value, offset: int = 0) -> Value:
    """Of an unsigned value, plus `offset`. A tree, so that its depth grows as the logarithm of the width."""
    if len(value) <= 1:
        return Mux(value.any(), offset + 1, offset)
    half = len(value) // 2
    return Mux(value[half:].any(), bit_length(value[half:], offset + half), bit_length(value[:half], offset))


def edges_passed(value: Value, edges: Sequence[int]) -> Value:
    passed: Value = Const(0, range(len(edges) + 1))
    for count, edge in enumerate(edges, start=1):
        passed = Mux(at_least(value, edge), count, passed)
    return passed


def shift_right(m: Module, value: Value, amount: Value, stable: int) -> Value:
    """`value >> amount` on the next cycle, with the larger half of the work done on this one."""
    return register(m, value >> Cat(Const(0, 2), amount[2:])) >> delay(m, amount[:2], 1, stable=stable)


def normalise(m: Module, value: Value, mantissa_bits: int, stable: int) -> tuple[Value, Value]:
    """The position of the leading one after a cycle, and the bits that follow it after two."""
    exponent = register(m, bit_length(value[1:]))
    padded = Cat(Const(0, mantissa_bits), delay(m, value, 1, stable=stable))
    return exponent, register(m, (padded >> exponent)[:mantissa_bits])


def coarse_log2(m: Module, exponent: Value, mantissa: Value, stable: int) -> Value:
    """From the two results of `normalise`, on the cycle of the mantissa."""
    return Cat(mantissa, delay(m, exponent, 1, stable=stable))


class Log2:
    latency = _NORMALISE_LATENCY + _TABLE_LATENCY

    def __init__(self, parts: Parts) -> None:
        self._table = parts.ram([tables.LOG_FRACTION], len(tables.LOG_TABLE), _TABLE_LATENCY, tables.LOG_TABLE.tolist())

    def __call__(self, m: Module, value: Value, stable: int) -> Value:
        exponent, mantissa = normalise(m, value, tables.MANTISSA_BITS, stable)
        return Cat(self._table(m, mantissa), delay(m, exponent, self.latency - 1, stable=stable))


class Root:
    latency = _NORMALISE_LATENCY + _TABLE_LATENCY + 1

    def __init__(self, parts: Parts) -> None:
        entries = tables.ROOT_TABLE.tolist()
        self._table = parts.ram([tables.ROOT_FRACTION + 2], len(entries), _TABLE_LATENCY, entries)

    def __call__(self, m: Module, value: Value) -> Value:
        exponent, mantissa = normalise(m, value, tables.MANTISSA_BITS, stable=1)
        exponent = register(m, exponent)
        scaled = self._table(m, Cat(mantissa, exponent[0])) << delay(m, exponent[1:], _TABLE_LATENCY)
        return register(m, scaled[tables.ROOT_FRACTION :], len(value) // 2 + 2)


class Tanh:
    latency = 1 + _TABLE_LATENCY

    def __init__(self, parts: Parts) -> None:
        entries = tables.TANH_TABLE.tolist()
        self._table = parts.ram([tables.TANH_OUTPUT.bits], len(entries), _TABLE_LATENCY, entries)

    def __call__(self, m: Module, value: Value) -> Value:
        index = register(m, saturate(value, tables.TANH_INPUT.bits), signed(tables.TANH_INPUT.bits))
        from_lowest = Cat(index[:-1], ~index[-1])
        return self._table(m, from_lowest).as_signed()
