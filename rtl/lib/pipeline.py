"""Small pieces of pipelined logic. Each function adds its registers to the module that it is given.

Call them outside `m.If`, or the condition becomes those registers' enable.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data
from amaranth.lib.memory import Memory

from prizma.fixed_point.formats import Format, ceil_log2

_LONGEST_SHIFT = 8  # a longer wait is cheaper as a counter


def shape_of(word: Format) -> Shape:
    return Shape(word.bits, word.signed)


def struct_of(fields: dict[str, Format]) -> data.StructLayout:
    return data.StructLayout({name: shape_of(word) for name, word in fields.items()})


def record(layout: Any, *, reset_less: bool = False) -> Any:
    """A signal whose fields are attributes."""
    return Signal(layout, reset_less=reset_less, src_loc_at=1)


def register(m: Module, value: Any, shape: Any = None, *, enable: Any = None) -> Any:
    """`value` one cycle later. It is data, so it has no reset."""
    held = Signal(value.shape() if shape is None else shape, reset_less=True, src_loc_at=1)
    if enable is None:
        m.d.sync += held.eq(value)
    else:
        with m.If(enable):
            m.d.sync += held.eq(value)
    return held


def delay(m: Module, value: Any, cycles: int) -> Any:
    for _ in range(cycles):
        value = register(m, value)
    return value


def delay_strobe(m: Module, strobe: Any, cycles: int) -> Any:
    """Like `delay`, for a control bit, which a reset must clear."""
    if cycles == 0:
        return strobe
    history = Signal(int(cycles), src_loc_at=1)
    m.d.sync += history.eq(Cat(strobe, history))
    return history[-1]


def later(m: Module, value: Any, cycles: int, holds: int) -> Any:
    """A value that holds for `holds` cycles from now, to be used on the one cycle that is `cycles` from now."""
    return delay(m, value, max(0, cycles - holds + 1))


def wrap_next(value: Any, count: int) -> Any:
    """The next value of a counter that runs from 0 to count - 1."""
    return Mux(value == count - 1, 0, value + 1)[: len(value)]


class Sweep:
    """Counts `length` cycles, from the cycle after `start`. It may start again on its last cycle."""

    def __init__(self, m: Module, start: Any, length: int) -> None:
        self.active, self.first, self.last = Signal(), Signal(), Signal()
        self.index = Signal(range(length))
        m.d.sync += [
            self.first.eq(start),
            self.active.eq(start | (self.active & ~self.last)),
            self.last.eq(start if length == 1 else self.active & (self.index == length - 2)),
            self.index.eq(Mux(self.active & ~self.last, self.index + 1, 0)),
        ]


def after(m: Module, strobe: Any, cycles: int) -> Any:
    """Like `delay_strobe`, with a counter, for strobes that are at least `cycles` apart."""
    return Sweep(m, strobe, cycles).last if cycles > _LONGEST_SHIFT else delay_strobe(m, strobe, cycles)


def carry(m: Module, strobe: Any, value: Any, cycles: int, period: int, holds: int) -> Any:
    """Like `later`, with one register for each `period`, which is the least time between strobes."""
    waited = holds - 1
    for _ in range(holds - 1, cycles, period):
        strobe, waited = after(m, strobe, waited), period
        value = register(m, value, enable=strobe if period > 1 else None)
    return value


def count_from(m: Module, bits: int, *starts: tuple[Any, Any]) -> Any:
    """A count that is `value` on the cycle of any (strobe, value), and one more on each cycle after it."""
    count, following = Signal(bits), Signal(bits, reset_less=True)
    m.d.comb += count.eq(following)
    for strobe, value in starts:
        with m.If(strobe):
            m.d.comb += count.eq(value)
    m.d.sync += following.eq(count + 1)
    return count


def follow(m: Module, start: Any, value: Any, cycles: int, length: int) -> tuple[Any, Any]:
    """Delay `start` and a value that holds for `length` cycles after it, with one register for each `length`."""
    while cycles:
        step = min(cycles, length)
        start = after(m, start, step)
        value = register(m, value, enable=start if step > 1 else None)
        cycles -= step
    return start, value


def adder_tree(m: Module, terms: Sequence[Any]) -> Any:
    """The sum, after ceil(log2(len(terms))) cycles."""
    while len(terms) > 1:
        pairs = (terms[index : index + 2] for index in range(0, len(terms), 2))
        terms = [register(m, pair[0] + pair[1] if len(pair) == 2 else pair[0]) for pair in pairs]
    return terms[0]


def accumulate(m: Module, term: Any, first: Any, count: int, initial: Any = 0) -> Any:
    """`initial` plus the `count` terms from `first` on. It is whole on the cycle after the last one."""
    initial = Value.cast(initial)
    total = Signal(Shape(max(len(term) + ceil_log2(count), len(initial)) + 1, signed=True), reset_less=True)
    m.d.sync += total.eq((Mux(first, initial, total) if count > 1 else initial) + term)
    return total


def count_flags(m: Module, flags: Sequence[Any], enable: Any) -> Any:
    """How many of `flags` were set while enabled, after 2 + ceil(log2(len(flags) / 4)) cycles."""
    held = [register(m, flag & enable) for flag in flags]
    return adder_tree(m, [register(m, sum(held[at : at + 4], Const(0, 0)), range(5)) for at in range(0, len(held), 4)])


def times(value: Any, constant: int) -> Any:
    """A product by shifts and adds, which keeps synthesis from spending a multiplier on it."""
    first, *rest = (value << bit for bit in range(constant.bit_length()) if constant >> bit & 1)
    return sum(rest, first)


def look_up(m: Module, table: Sequence[int], shape: Any, index: Any) -> Any:
    """`table[index]` one cycle later, from logic."""
    if len(table) <= 16:
        return register(m, Array(Const(entry, shape) for entry in table)[index], shape)
    memory: Any = Memory(shape=shape, depth=len(table), init=table, attrs={"ram_style": "logic"})
    m.submodules += memory
    port = memory.read_port()
    m.d.comb += port.addr.eq(index)
    return port.data


def count_events(m: Module, more: Any, clear: Any, bits: int) -> Any:
    """A total of `more` that stops at its greatest value."""
    total = Signal(bits)
    exact = total + register(m, more)
    m.d.sync += total.eq(Mux(clear, 0, exact | exact[bits].replicate(bits)))
    return total
