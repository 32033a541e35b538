"""Counters. As with `pipeline`, call these outside `m.If`."""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value, tracer
from amaranth.hdl import ValueLike


def wrap_next(value: Value, count: int) -> Value:
    """The next value of a counter that runs from 0 to count - 1."""
    return Mux(value == count - 1, 0, value + 1)[: len(value)]


class Sweep:
    """Counts `length` cycles, from the cycle after `start`. It may start again on its last cycle."""

    def __init__(self, m: Module, start: ValueLike, length: int, name: str = "") -> None:
        name = name or tracer.get_var_name(default="sweep")
        self.active, self.first, self.last = (Signal(name=f"{name}_{each}") for each in ("active", "first", "last"))
        self.index = Signal(range(length), name=f"{name}_index")
        m.d.sync += [
            self.first.eq(start),
            self.active.eq(start | (self.active & ~self.last)),
            self.last.eq(start if length == 1 else self.active & (self.index == length - 2)),
            self.index.eq(Mux(self.active & ~self.last, self.index + 1, 0)),
        ]


def count_from(m: Module, bits: int, *starts: tuple[ValueLike, ValueLike]) -> Value:
    """A count that is `value` on the cycle of any (strobe, value), and one more on each cycle after it."""
    count, following = Signal(bits), Signal(bits, reset_less=True)
    m.d.comb += count.eq(following)
    for strobe, value in starts:
        with m.If(strobe):
            m.d.comb += count.eq(value)
    m.d.sync += following.eq(count + 1)
    return count


def count_up_down(m: Module, up: Value, down: Value, most: int) -> Signal:
    """A count from 0 to `most` in thermometer code: bit n says that it is above n."""
    above = Signal(most, src_loc_at=1)
    with m.If(up & ~down):
        m.d.sync += above.eq(above << 1 | 1)
    with m.If(down & ~up):
        m.d.sync += above.eq(above >> 1)
    return above


class Tally:
    """Counts from 0 to `length` - 1 and round again, one step after each cycle on which `step` is high."""

    def __init__(self, m: Module, step: ValueLike, length: int, name: str = "") -> None:
        name = name or tracer.get_var_name(default="tally")
        self.index = Signal(range(length), name=f"{name}_index")
        self.last = Signal(init=int(length == 1), name=f"{name}_last")
        with m.If(step):
            m.d.sync += self.index.eq(Mux(self.last, 0, self.index + 1))
            m.d.sync += self.last.eq(length == 1 or self.index == length - 2)
