"""Queues whose senders know that there is room, and a delay line in RAM."""

from __future__ import annotations

from amaranth import Const, Module, Mux, Shape, Signal, Value
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib import stream
from amaranth.lib.data import Layout, View

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, register
from prizma.rtl.lib.shapes import record
from prizma.spec.config import Config

QUEUE_LATENCY = 2


def rows_in_flight(config: Config) -> int:
    """The most rows between the core's input and its output. Queues that hold this many never overflow."""
    return 1 << ceil_log2(config.update_delay + 3)


class Queue:
    """Holds `depth` payloads, a power of two. Each can be taken QUEUE_LATENCY cycles after it is given."""

    def __init__(self, parts: Parts, shape: ShapeLike, depth: int) -> None:
        self._shape, self._depth = shape, depth
        self._ram = parts.ram([Shape.cast(shape).width], depth, 1) if depth > 1 else None

    def __call__(self, m: Module, valid: Value, payload: ValueLike) -> stream.Interface:
        """A stream of the payloads given while `valid`."""
        waiting = stream.Signature(self._shape).create(src_loc_at=1)
        bits = ceil_log2(self._depth)
        given, taken, after_taken = Signal(bits + 1), Signal(bits + 1), Signal(bits + 1, init=1)
        popped = waiting.valid & waiting.ready
        with m.If(valid):
            m.d.sync += given.eq(given + 1)
        with m.If(popped):
            m.d.sync += [taken.eq(after_taken), after_taken.eq(after_taken + 1)]
        m.d.sync += waiting.valid.eq(Mux(popped, given != after_taken, given != taken))
        if self._ram:
            oldest = self._ram(m, Mux(popped, after_taken, taken)[:bits], Write(given[:bits], payload, valid))
        else:
            oldest = register(m, Value.cast(payload), enable=valid)
        m.d.comb += waiting.payload.eq(oldest)
        return waiting


class DelayLine:
    """Like `delay`, in a ring buffer where that is smaller."""

    def __init__(self, parts: Parts, shape: Layout, cycles: int) -> None:
        self._shape, self._cycles = shape, cycles
        self._ram = parts.ram([Shape.cast(shape).width], 1 << ceil_log2(cycles), 2) if cycles > 4 else None

    def __call__(self, m: Module, value: ValueLike) -> View:
        delayed = record(self._shape)
        if not self._ram:
            m.d.comb += delayed.eq(delay(m, Value.cast(value), self._cycles))
            return delayed
        newest = Signal(range(self._ram.depth), reset_less=True)
        m.d.sync += newest.eq(newest + 1)
        age = self._cycles - self._ram.latency - 1  # of the word to address: the RAM and this register add the rest
        oldest = register(m, newest + -age % self._ram.depth, len(newest))
        m.d.comb += delayed.eq(self._ram(m, oldest, Write(newest, value, Const(1))))
        return delayed
