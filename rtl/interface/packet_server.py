"""Carries out a checked request, one item at a time."""

from __future__ import annotations

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.interface.packet_link import REQUEST, Request
from prizma.rtl.interface.ports import ANSWERS, FRAMES, Bus, bus_signature
from prizma.spec.frames import ANSWER_BITS
from prizma.spec.packets import ADDRESS_BYTES, ITEM_BYTES, OPERATION_BITS, Operation
from prizma.spec.registers import REGISTER_BYTES

_ANSWER_BYTES = ANSWER_BITS // 8


class PacketServer(wiring.Component):
    """A frame ends after `frame_words` words, or short, with its packet."""

    request: Request  # in: a packet whose checksum was right. Its reply goes back the same way
    frames: stream.Interface  # out: the items of a FRAMES request. Each frame waits for the answer to the last
    answers: stream.Interface  # in: they go into the reply
    bus: Bus  # out: the items of a READ or WRITE request, one at a time

    def __init__(self, frame_words: int, address_bits: int) -> None:
        self._frame_words, self._address_bits = frame_words, address_bits
        bus = bus_signature(address_bits)
        super().__init__({"request": In(REQUEST), "frames": Out(FRAMES), "answers": In(ANSWERS), "bus": Out(bus)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, frames, access, response = self.request, self.frames, self.bus.request, self.bus.response
        item, count = Signal(8 * max(ITEM_BYTES.values()), reset_less=True), Signal(range(_ANSWER_BYTES))
        words, failed, operation = Signal(range(self._frame_words)), Signal(), request.header[:OPERATION_BITS]
        m.d.comb += [
            frames.payload.word.eq(item),
            frames.payload.last.eq(request.exhausted | (words == self._frame_words - 1)),
            access.payload.write.eq(operation == Operation.WRITE),
            access.payload.refused.eq(item[self._address_bits : 8 * ADDRESS_BYTES].any()),
            access.payload.address.eq(item),
            access.payload.data.eq(item[8 * ADDRESS_BYTES :]),
        ]

        def give(value: Value, size: int) -> Value:
            """Add `value` to the reply, a byte on each cycle. Returns whether this is the last."""
            ends = count == size - 1
            m.d.comb += [
                request.reply.valid.eq(1),
                request.reply.payload.eq(value.word_select(~count[: (size - 1).bit_length()], 8)),
            ]
            m.d.sync += count.eq(Mux(ends, 0, count + 1))
            return ends

        with m.FSM():
            with m.State("idle"):
                m.d.sync += [count.eq(0), failed.eq(0)]
                with m.If(request.start):
                    m.next = "gather"
            with m.State("gather"):
                m.d.comb += request.items.ready.eq(1)
                with m.If(request.items.valid):
                    m.d.sync += [item.eq(Cat(request.items.payload, item)), count.eq(count + 1)]
                    with m.If(count == Array(ITEM_BYTES[each] - 1 for each in Operation)[operation]):
                        m.d.sync += count.eq(0)
                        m.next = "use"
                with m.Elif(request.exhausted):
                    m.d.sync += failed.eq(failed | (count != 0))
                    m.next = "trailer"
            with m.State("use"):
                m.d.comb += [frames.valid.eq(operation == Operation.FRAMES), access.valid.eq(~frames.valid)]
                with m.If(access.valid & access.ready):
                    m.next = "await"
                with m.If(frames.valid & frames.ready):
                    m.d.sync += words.eq(Mux(frames.payload.last, 0, words + 1))
                    m.next = "gather"
                    with m.If(frames.payload.last):
                        m.next = "answer"
            with m.State("answer"), m.If(self.answers.valid), m.If(give(self.answers.payload, _ANSWER_BYTES)):
                m.d.comb += self.answers.ready.eq(1)
                m.next = "gather"
            with m.State("await"), m.If(response.valid):
                m.d.sync += failed.eq(failed | response.error)
                m.next = "word"
                with m.If(access.payload.write):
                    m.next = "gather"
            with m.State("word"), m.If(give(response.data, REGISTER_BYTES)):
                m.next = "gather"
            with m.State("trailer"):
                trailer = failed | request.header[OPERATION_BITS:] << OPERATION_BITS
                m.d.comb += [request.reply.valid.eq(1), request.reply.payload.eq(trailer), request.done.eq(1)]
                m.next = "idle"
        return m
