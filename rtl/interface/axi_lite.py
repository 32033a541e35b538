"""An AXI4-Lite subordinate. No output depends on an input within a cycle."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.interface.ports import Bus, Pins, bus_signature
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.queues import Queue
from prizma.spec.registers import REGISTER_BITS, REGISTER_BYTES

_BYTE_BITS = ceil_log2(REGISTER_BYTES)
_SLVERR = 0b10
_MOST_OUTSTANDING = 16


class AxiLite(wiring.Component):
    """Takes an access on every cycle, or one at a time if the core is small. A write must cover a whole word."""

    prefix = "s_axi_"
    pins: Pins  # to the manager: the five channels
    bus: Bus  # out: each access, from the cycle after its address and data have come

    def __init__(self, parts: Parts, address_bits: int) -> None:
        self._outstanding = _MOST_OUTSTANDING if parts.distant else 1
        self._reads, self._writes = (Queue(parts, bits, self._outstanding) for bits in (REGISTER_BITS + 1, 1))
        address = address_bits + _BYTE_BITS
        given = {"aw": {"addr": address, "prot": 3}, "w": {"data": REGISTER_BITS, "strb": REGISTER_BYTES}}
        given["ar"], returned = given["aw"], {"b": {"resp": 2}, "r": {"data": REGISTER_BITS, "resp": 2}}
        pins: dict[str, wiring.Member] = {}
        for channels, forth, back in ((given, In, Out), (returned, Out, In)):
            for channel, fields in channels.items():
                pins |= {channel + name: forth(bits) for name, bits in {**fields, "valid": 1}.items()}
                pins[f"{channel}ready"] = back(1)
        super().__init__({"pins": Out(wiring.Signature(pins)), "bus": Out(bus_signature(address_bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pins, request, response = self.pins, self.bus.request, self.bus.response
        writing, sent = Signal(), request.valid & request.ready

        def hold(valid: Value, ready: Value, payload: Value, leaves: Value) -> tuple[Value, Value]:
            """A channel's buffer of one entry: whether it is full, and what it holds."""
            full = Signal()
            m.d.comb += ready.eq(~full | leaves)
            with m.If(ready):
                m.d.sync += full.eq(valid)
            return full, register(m, payload, enable=ready)

        has_address, write_address = hold(pins.awvalid, pins.awready, pins.awaddr[_BYTE_BITS:], sent & writing)
        has_data, written = hold(pins.wvalid, pins.wready, Cat(~pins.wstrb.all(), pins.wdata), sent & writing)
        has_read, read_address = hold(pins.arvalid, pins.arready, pins.araddr[_BYTE_BITS:], sent & ~writing)

        reads = self._reads(m, response.valid & ~response.write, Cat(response.error, response.data))
        writes = self._writes(m, response.valid & response.write, response.error)
        may_read = has_read & self._has_room(m, sent & ~writing, reads)
        may_write = has_address & has_data & self._has_room(m, sent & writing, writes)
        # Reads and writes take turns when both wait, but a request that has been offered is never withdrawn.
        with m.If(Mux(writing, may_read, may_write) & (sent | ~request.valid)):
            m.d.sync += writing.eq(~writing)
        m.d.comb += [
            request.valid.eq(Mux(writing, may_write, may_read)),
            request.payload.write.eq(writing),
            request.payload.refused.eq(writing & written[0]),
            request.payload.address.eq(Mux(writing, write_address, read_address)),
            request.payload.data.eq(written[1:]),
            pins.rvalid.eq(reads.valid),
            pins.rresp.eq(Mux(reads.payload[0], _SLVERR, 0)),
            pins.rdata.eq(reads.payload[1:]),
            reads.ready.eq(pins.rready),
            pins.bvalid.eq(writes.valid),
            pins.bresp.eq(Mux(writes.payload, _SLVERR, 0)),
            writes.ready.eq(pins.bready),
        ]
        return m

    def _has_room(self, m: Module, sent: Value, responses: stream.Interface) -> Value:
        count, returned = Signal(range(self._outstanding + 1)), responses.valid & responses.ready
        with m.If(sent != returned):
            m.d.sync += count.eq(Mux(sent, count + 1, count - 1))
        return ~count[-1]
