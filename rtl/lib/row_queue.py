"""A queue of rows that wait to be read, each perhaps many times."""

from __future__ import annotations

from typing import Protocol

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.counters import wrap_next
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.shapes import Port


class Chunks(Port, Protocol):
    valid: Signal
    last: Signal
    data: View


def chunk_signature(chunk: ArrayLayout) -> wiring.Signature:
    """Rows in chunks, with no back-pressure: the sender must know that there is room."""
    return wiring.Signature({"valid": Out(1), "last": Out(1), "data": Out(chunk)})


class RowQueue(wiring.Component):
    """Holds `slots` rows, a power of two.

    Ports
    -----
    sink : rows of at most `chunks` chunks.
    index, data : a chunk of the oldest row, 3 cycles later, as from block RAM.
    pop : move on to the next row after this cycle.
    """

    sink: Chunks
    index: Signal
    data: View
    pop: Signal

    def __init__(self, parts: Parts, chunk: ArrayLayout, chunks: int, slots: int) -> None:
        self._slots, self._ram = slots, parts.ram([chunk.size], slots << ceil_log2(chunks), 2)
        super().__init__(
            {"sink": In(chunk_signature(chunk)), "index": In(range(chunks)), "data": Out(chunk), "pop": In(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        filling, oldest, filled = Signal(range(self._slots)), Signal(range(self._slots)), Signal.like(self.index)
        with m.If(self.sink.valid):
            m.d.sync += filled.eq(filled + 1)
            with m.If(self.sink.last):
                m.d.sync += [filled.eq(0), filling.eq(wrap_next(filling, self._slots))]
        with m.If(self.pop):
            m.d.sync += oldest.eq(wrap_next(oldest, self._slots))
        write = Write(Cat(filled, filling), self.sink.data, self.sink.valid)
        m.d.comb += self.data.eq(self._ram(m, register(m, Cat(self.index, oldest)), write))
        return m
