# amaranth: UnusedElaboratable=no
"""Everything on a board but its pads and its PLL."""

from __future__ import annotations

from amaranth import Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.core import Core
from prizma.rtl.interface.packet_link import PacketLink
from prizma.rtl.interface.packet_server import PacketServer
from prizma.rtl.interface.peripheral import Peripheral
from prizma.rtl.interface.uart import Uart
from prizma.spec.frames import row_words
from prizma.spec.packets import buffer_bytes, reply_bytes


class SerialTop(wiring.Component):
    """A core behind a UART whose bits last `divisor` cycles."""

    reset: Signal  # in, synchronous, not needed at power-up: drop any packet under way, and keep all that was learned
    rx: Signal  # in, asynchronous: the line from the host, high when idle
    tx: Signal  # out, from a register: the line to the host
    irq: Signal  # out: high while an enabled event is set

    def __init__(self, core: Core, divisor: int, fingerprint: int = 0) -> None:
        self.core, self._peripheral, self._uart = core, Peripheral(core, fingerprint), Uart(divisor)
        self.address_map = self._peripheral.address_map
        before, replies = core.parts.ram_blocks, reply_bytes(core.config)
        self._link = PacketLink(core.parts.byte_buffer(buffer_bytes(core.config) + replies), replies)
        self.buffer_blocks = core.parts.ram_blocks - before
        self._server = PacketServer(row_words(core.config) + 1, self.address_map.bits)
        super().__init__({"reset": In(1), "rx": In(1), "tx": Out(1), "irq": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.peripheral = peripheral = self._peripheral
        uart, link, server = self._uart, self._link, self._server
        m.submodules.uart, m.submodules.link, m.submodules.server = map(ResetInserter(self.reset), (uart, link, server))
        wiring.connect(m, uart.received, link.received)
        wiring.connect(m, link.send, uart.send)
        wiring.connect(m, link.request, server.request)
        wiring.connect(m, server.frames, peripheral.frames)
        wiring.connect(m, peripheral.answers, server.answers)
        wiring.connect(m, server.bus, peripheral.bus)
        m.d.comb += [
            peripheral.reset.eq(self.reset),
            uart.rx.eq(self.rx),
            self.tx.eq(uart.tx),
            peripheral.damaged.eq(link.damaged),
            self.irq.eq(peripheral.interrupt),
        ]
        return m
