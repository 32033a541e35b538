"""A queue of rows that wait to be read, each perhaps many times."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.pipeline import ram, register, wrap_next


def chunk_signature(chunk: data.ArrayLayout) -> wiring.Signature:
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

    sink: Any
    index: Signal
    data: Any
    pop: Signal

    def __init__(self, chunk: data.ArrayLayout, chunks: int, slots: int) -> None:
        self._slots = slots
        super().__init__(
            {"sink": In(chunk_signature(chunk)), "index": In(range(chunks)), "data": Out(chunk), "pop": In(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        write, read = ram(m, self.data.shape(), self._slots << len(self.index))
        filling, oldest, filled = Signal(range(self._slots)), Signal(range(self._slots)), Signal.like(self.index)
        with m.If(self.sink.valid):
            m.d.sync += filled.eq(filled + 1)
            with m.If(self.sink.last):
                m.d.sync += [filled.eq(0), filling.eq(wrap_next(filling, self._slots))]
        with m.If(self.pop):
            m.d.sync += oldest.eq(wrap_next(oldest, self._slots))
        m.d.comb += [
            write.en.eq(self.sink.valid),
            write.addr.eq(Cat(filled, filling)),
            write.data.eq(self.sink.data),
            read.addr.eq(register(m, Cat(self.index, oldest))),
            self.data.eq(register(m, read.data)),
        ]
        return m
