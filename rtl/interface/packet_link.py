"""Receives a whole packet and checks it, waits while it is carried out, and sends the reply."""

from __future__ import annotations

from typing import Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.crc import catalog
from amaranth.lib.wiring import In, Out

from prizma.rtl.interface.ports import BYTES, UNSTALLED_BYTES
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.memory import SinglePortRam
from prizma.rtl.lib.shapes import Port
from prizma.spec.packets import CHECKSUM_BYTES, END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE, OPERATION_BITS, Operation


class Request(Port, Protocol):
    start: Signal  # from the link: a checked request begins
    header: Signal  # from the link: its first byte, from the cycle after `start`
    items: stream.Interface  # from the link: the rest of its bytes
    exhausted: Signal  # from the link: all of them have been taken
    reply: stream.Interface  # to the link, with no back-pressure: the reply's bytes
    done: Signal  # to the link, with the reply's last byte: send it


REQUEST = wiring.Signature(
    {"start": Out(1), "header": Out(8), "items": Out(BYTES), "exhausted": Out(1)}
    | {"reply": In(UNSTALLED_BYTES), "done": In(1)}
)


class PacketLink(wiring.Component):
    """Half duplex: bytes that arrive before a reply has been sent are lost, and their packet counts as damaged."""

    received: stream.Interface  # in, with no back-pressure: bytes from the line
    send: stream.Interface  # out: bytes for the line
    request: Request  # out: each packet that is whole, and not a repeat of the last
    damaged: Signal  # out, for one cycle: a packet was rejected

    def __init__(self, buffer: SinglePortRam, reply_bytes: int) -> None:
        """The reply takes the buffer's last page, and the request the rest. A page is `reply_bytes`, a power of two."""
        self._buffer, self._reply_bytes = buffer, reply_bytes
        super().__init__(
            {"received": In(UNSTALLED_BYTES), "send": Out(BYTES), "request": Out(REQUEST), "damaged": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.checksum = checksum = catalog.CRC16_GENIBUS(data_width=8).create()
        request, send, size = self.request, self.send, self._buffer.depth - self._reply_bytes
        length, cursor, reply_length = Signal(range(size)), Signal(range(size)), Signal(range(self._reply_bytes))
        address, writing, written = Signal(range(self._buffer.depth)), Signal(), Signal(8)
        stored = self._buffer(m, address, writing, written)
        escaped, overrun, header = Signal(), Signal(), Signal(8, init=len(Operation))
        outgoing, checksum_bytes, rejected = Signal(8), Signal(range(CHECKSUM_BYTES + 1)), Signal()
        overflowed = Signal()  # the reply has wrapped around, so its trailer must say that something was refused
        m.d.comb += [
            address.eq(cursor),
            written.eq(request.reply.payload | (request.done & overflowed)),
            checksum.data.eq(stored),
            request.header.eq(header),
            request.items.payload.eq(stored),
        ]

        def in_reply(offset: Value) -> Value:
            return Cat(offset[: len(reply_length)], Const(size // self._reply_bytes))

        def reply() -> None:
            m.d.comb += checksum.start.eq(1)
            m.d.sync += [cursor.eq(0), checksum_bytes.eq(0)]
            m.next = "open"

        with m.FSM():
            with m.State("listen"):
                received, byte = self.received.valid, self.received.payload
                plain = Mux(escaped, Mux(byte[0] == ESCAPED_END & 1, END, ESCAPE), byte)
                m.d.comb += [written.eq(plain), checksum.data.eq(plain)]
                with m.If(received & (byte == END)):
                    m.d.sync += [length.eq(cursor - CHECKSUM_BYTES), cursor.eq(0), escaped.eq(0), overrun.eq(0)]
                    m.d.sync += rejected.eq(
                        overrun | escaped | ~at_least(cursor, CHECKSUM_BYTES + 1) | ~checksum.match_detected
                    )
                    with m.If(overrun | (cursor != 0)):
                        m.next = "read header"
                with m.Elif(received):
                    m.d.sync += escaped.eq(byte == ESCAPE)
                    with m.If(byte != ESCAPE):
                        m.d.comb += [writing.eq(1), checksum.valid.eq(1)]
                        m.d.sync += [cursor.eq(cursor + 1), overrun.eq(overrun | (cursor == size - 1))]
                        if size < 1 << len(cursor):  # It must wrap before it reaches the last reply.
                            with m.If(cursor == size - 1):
                                m.d.sync += cursor.eq(0)
            with m.State("read header"):
                m.d.sync += cursor.eq(cursor + 1)
                m.next = "check"
            with m.State("check"):
                operation = stored[:OPERATION_BITS]
                half_a_word = (operation == Operation.FRAMES) & ~length[0]
                with m.If(rejected | half_a_word | (operation >= len(Operation))):
                    m.d.comb += self.damaged.eq(1)
                    m.d.sync += rejected.eq(1)
                    reply()
                with m.Elif(stored == header):  # a repeat, which gets the last reply again
                    reply()
                with m.Else():
                    m.d.comb += request.start.eq(1)
                    m.d.sync += [header.eq(stored), reply_length.eq(0), overflowed.eq(0)]
                    m.next = "serve"
            with m.State("serve"):
                taken = request.items.valid & request.items.ready
                m.d.comb += request.exhausted.eq(cursor == length)
                m.d.sync += request.items.valid.eq(~request.exhausted & ~taken & ~request.reply.valid)
                with m.If(taken):
                    m.d.sync += cursor.eq(cursor + 1)
                with m.If(request.reply.valid):
                    m.d.comb += [address.eq(in_reply(reply_length)), writing.eq(1)]
                    m.d.sync += [reply_length.eq(reply_length + 1), overflowed.eq(overflowed | reply_length.all())]
                with m.If(request.done):
                    reply()
            with m.State("open"):
                m.d.comb += [address.eq(in_reply(cursor)), send.valid.eq(1), send.payload.eq(END)]
                with m.If(send.ready):
                    m.next = "load"
            with m.State("load"):
                m.next = "send"
                with m.If(~rejected & (cursor != reply_length)):
                    m.d.comb += checksum.valid.eq(1)
                    m.d.sync += [outgoing.eq(stored), cursor.eq(cursor + 1)]
                with m.Elif(checksum_bytes != CHECKSUM_BYTES):
                    m.d.sync += outgoing.eq(Mux(checksum_bytes[0], checksum.crc[:8], checksum.crc[8:]))
                    m.d.sync += checksum_bytes.eq(checksum_bytes + 1)
                with m.Else():
                    m.next = "close"
            with m.State("send"):
                special = (outgoing == END) | (outgoing == ESCAPE)
                substitute = Mux(outgoing[0] == END & 1, Const(ESCAPED_END), ESCAPED_ESCAPE)
                m.d.comb += [address.eq(in_reply(cursor)), send.valid.eq(1)]
                m.d.comb += send.payload.eq(Mux(escaped, substitute, Mux(special, ESCAPE, outgoing)))
                with m.If(send.ready):
                    m.d.sync += escaped.eq(special & ~escaped)
                    with m.If(escaped | ~special):
                        m.next = "load"
            with m.State("close"):
                m.d.comb += [send.valid.eq(1), send.payload.eq(END), checksum.start.eq(1)]
                m.d.sync += cursor.eq(0)
                with m.If(send.ready):
                    m.next = "listen"
        return m
