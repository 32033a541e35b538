"""Pipelined sums. As with `pipeline`, call these outside `m.If`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth import Const, Module, Mux, Shape, Signal, Value
from amaranth.hdl import ValueLike

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.pipeline import register


def adder_tree(m: Module, terms: Sequence[Value]) -> Value:
    """The sum, after ceil(log2(len(terms))) cycles."""
    while len(terms) > 1:
        pairs = (terms[index : index + 2] for index in range(0, len(terms), 2))
        terms = [register(m, pair[0] + pair[1] if len(pair) == 2 else pair[0]) for pair in pairs]
    return terms[0]


def merge(m: Module, words: Sequence[Value], fan_in: int) -> list[Value]:
    """The OR of each `fan_in` words, one cycle later."""
    return [register(m, reduce(or_, words[at : at + fan_in])) for at in range(0, len(words), fan_in)]


def accumulate(m: Module, term: Value, first: Value, count: int, initial: ValueLike = 0) -> Value:
    """`initial` plus the `count` terms from `first` on. It is whole on the cycle after the last one."""
    initial = Value.cast(initial)
    total = Signal(Shape(max(len(term) + ceil_log2(count), len(initial)) + 1, signed=True), reset_less=True)
    m.d.sync += total.eq((Mux(first, initial, total) if count > 1 else initial) + term)
    return total


def count_flags(m: Module, flags: Sequence[Value], enable: Value) -> Value:
    """How many of `flags` were set while enabled, after 2 + ceil(log2(len(flags) / 4)) cycles."""
    held = [register(m, flag & enable) for flag in flags]
    return adder_tree(m, [register(m, sum(held[at : at + 4], Const(0, 0)), range(5)) for at in range(0, len(held), 4)])


def count_events(m: Module, more: Value, clear: Value, bits: int) -> Value:
    """A total of `more` that stops at its greatest value."""
    total = Signal(bits)
    exact = total + register(m, more)
    m.d.sync += total.eq(Mux(clear, 0, exact | exact[bits].replicate(bits)))
    return total


def times(value: Value, constant: int) -> Value:
    """A product by shifts and adds, which keeps synthesis from spending a multiplier on it."""
    first, *rest = (value << bit for bit in range(constant.bit_length()) if constant >> bit & 1)
    return sum(rest, first)
