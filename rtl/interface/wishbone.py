"""A Wishbone B4 target, for classic cycles, addressed in words."""

from __future__ import annotations

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.interface.ports import Bus, Pins, bus_signature
from prizma.rtl.lib.parts import Parts
from prizma.spec.registers import REGISTER_BITS, REGISTER_BYTES


class Wishbone(wiring.Component):
    """A write must cover a whole word. A cycle that is abandoned may still take effect, but gets no acknowledgement."""

    prefix = "wb_"
    pins: Pins  # to the initiator
    bus: Bus  # out: one access at a time, from the cycle after its strobe

    def __init__(self, parts: Parts, address_bits: int) -> None:
        given = {"cyc": 1, "stb": 1, "we": 1, "adr": address_bits, "sel": REGISTER_BYTES, "dat_i": REGISTER_BITS}
        returned = {"dat_o": Out(REGISTER_BITS), "ack": Out(1), "err": Out(1)}
        pins = {name: In(bits) for name, bits in given.items()} | returned
        super().__init__({"pins": Out(wiring.Signature(pins)), "bus": Out(bus_signature(address_bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pins, request, response = self.pins, self.bus.request, self.bus.response
        asked, busy, awaited = pins.cyc & pins.stb, Signal(), Signal()
        with m.If(request.ready):
            m.d.sync += request.valid.eq(0)
        with m.If(response.valid):
            m.d.sync += busy.eq(0)
        with m.If(~asked):
            m.d.sync += awaited.eq(0)
        with m.If(asked & ~busy):
            m.d.sync += [
                busy.eq(1),
                awaited.eq(1),
                request.valid.eq(1),
                request.payload.write.eq(pins.we),
                request.payload.refused.eq(pins.we & ~pins.sel.all()),
                request.payload.address.eq(pins.adr),
                request.payload.data.eq(pins.dat_i),
            ]
        ends = asked & awaited & response.valid
        m.d.comb += [
            pins.ack.eq(ends & ~response.error),
            pins.err.eq(ends & response.error),
            pins.dat_o.eq(response.data),
        ]
        return m
