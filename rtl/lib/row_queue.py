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
from prizma.rtl.lib.pipeline import delay
from prizma.rtl.lib.shapes import Port
from prizma.rtl.state.store import BLOCK_READ_LATENCY


class Chunks(Port, Protocol):
    valid: Signal  # there is no back-pressure: the sender must know that there is room
    last: Signal  # this chunk ends its row
    data: View  # a word for each lane


def chunk_signature(chunk: ArrayLayout) -> wiring.Signature:
    return wiring.Signature({"valid": Out(1), "last": Out(1), "data": Out(chunk)})


class RowQueue(wiring.Component):
    """Holds `slots` rows, a power of two."""

    sink: Chunks  # in: rows of at most `chunks` chunks
    index: Signal  # in: which chunk of the oldest row to read
    data: View  # out: that chunk, BLOCK_READ_LATENCY cycles later, as from a store
    pop: Signal  # in: move on to the next row after this cycle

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
        address = delay(m, Cat(self.index, oldest), BLOCK_READ_LATENCY - self._ram.latency)
        write = Write(Cat(filled, filling), self.sink.data, self.sink.valid)
        m.d.comb += self.data.eq(self._ram(m, address, write))
        return m
