"""A UART: 8 data bits, no parity, one stop bit."""

from __future__ import annotations

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from prizma.rtl.interface.ports import BYTES, UNSTALLED_BYTES

LEAST_DIVISOR = 6
_FRAME_BITS = 10


class Uart(wiring.Component):
    """A bit lasts `divisor` cycles."""

    rx: Signal  # in, asynchronous: the line from the host, high when idle
    tx: Signal  # out, from a register: the line to the host
    received: stream.Interface  # out, with no back-pressure: each byte, in the middle of its stop bit
    send: stream.Interface  # in: a byte is taken once the last one's stop bit has ended

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"rx": In(1, init=1), "tx": Out(1), "received": Out(UNSTALLED_BYTES), "send": In(BYTES)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._receive(m)
        self._transmit(m)
        return m

    def _bit_clock(self, m: Module, start: Value, first_wait: int) -> tuple[Value, Signal]:
        """A tick for each of a frame's bits after `start`, and how many are still to come."""
        wait, left = Signal(range(self._divisor)), Signal(range(_FRAME_BITS + 1))
        tick = (wait == 0) & (left != 0)
        m.d.sync += wait.eq(wait - 1)
        with m.If(tick):
            m.d.sync += [wait.eq(self._divisor - 1), left.eq(left - 1)]
        with m.If(start):
            m.d.sync += [wait.eq(first_wait), left.eq(_FRAME_BITS)]
        return tick, left

    def _receive(self, m: Module) -> None:
        line, start, byte = Signal(init=1), Signal(), self.received.payload
        m.submodules.synchroniser = FFSynchronizer(self.rx, line, init=1)
        tick, left = self._bit_clock(m, start, self._divisor // 2 - 1)
        m.d.comb += start.eq((left == 0) & ~line)
        m.d.sync += self.received.valid.eq(tick & (left == 1))
        with m.If(tick & (left != 1)):
            m.d.sync += byte.eq(Cat(byte[1:], line))
        with m.If(tick & (left == _FRAME_BITS) & line):  # a glitch, and no start bit
            m.d.sync += left.eq(0)

    def _transmit(self, m: Module) -> None:
        bits, start = Signal(_FRAME_BITS - 1, init=1), self.send.valid & self.send.ready
        tick, left = self._bit_clock(m, start, self._divisor - 1)
        m.d.comb += [self.send.ready.eq(left == 0), self.tx.eq(bits[0])]
        with m.If(start):
            m.d.sync += bits.eq(Cat(0, self.send.payload))
        with m.Elif(tick):
            m.d.sync += bits.eq(Cat(bits[1:], 1))
