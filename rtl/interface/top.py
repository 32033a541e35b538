# amaranth: UnusedElaboratable=no
"""The module that goes into other people's designs, with port names that vendors' tools recognise."""

from __future__ import annotations

from typing import Any

from amaranth import Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.core import Core
from prizma.rtl.interface.axi_lite import AxiLite
from prizma.rtl.interface.peripheral import Peripheral
from prizma.rtl.interface.wishbone import Wishbone
from prizma.spec.frames import ANSWER_BITS, RAW

DEFAULT_NAME = "prizma"
BUSES: dict[str, type[AxiLite] | type[Wishbone]] = {"axi-lite": AxiLite, "wishbone": Wishbone}
_LOW_IN_RESET = "bvalid", "rvalid", "ack", "err"


class Top(wiring.Component):
    """Frames come in on `s_axis`, answers leave on `m_axis`, and `bus` names the port for registers and state."""

    aresetn: Signal
    s_axis_tdata: Signal
    s_axis_tvalid: Signal
    s_axis_tready: Signal
    s_axis_tlast: Signal
    m_axis_tdata: Signal
    m_axis_tvalid: Signal
    m_axis_tready: Signal
    m_axis_tlast: Signal
    irq: Signal

    def __init__(self, core: Core, bus: str = "axi-lite", fingerprint: int = 0) -> None:
        self.core, self._peripheral = core, Peripheral(core, fingerprint)
        self.address_map = self._peripheral.address_map
        self._bus = adapter = BUSES[bus](core.parts, self.address_map.bits)
        super().__init__(
            {
                "aresetn": In(1),
                "s_axis_tdata": In(RAW.bits),
                "s_axis_tvalid": In(1),
                "s_axis_tready": Out(1),
                "s_axis_tlast": In(1),
                "m_axis_tdata": Out(ANSWER_BITS),
                "m_axis_tvalid": Out(1),
                "m_axis_tready": In(1),
                "m_axis_tlast": Out(1),
                **{adapter.prefix + name: member for name, member in adapter.pins.signature.members.items()},
                "irq": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.peripheral = peripheral = self._peripheral
        m.submodules.bus = ResetInserter(~self.aresetn)(self._bus)
        wiring.connect(m, self._bus.bus, peripheral.bus)
        m.d.comb += [
            peripheral.reset.eq(~self.aresetn),
            peripheral.frames.payload.word.eq(self.s_axis_tdata),
            peripheral.frames.payload.last.eq(self.s_axis_tlast),
            peripheral.frames.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(peripheral.frames.ready),
            self.m_axis_tdata.eq(peripheral.answers.payload),
            self.m_axis_tvalid.eq(peripheral.answers.valid),
            self.m_axis_tlast.eq(1),
            peripheral.answers.ready.eq(self.m_axis_tready),
            self.irq.eq(peripheral.interrupt),
        ]
        for name, member in self._bus.pins.signature.members.items():
            inner, outer = getattr(self._bus.pins, name), getattr(self, self._bus.prefix + name)
            if member.flow == In:
                m.d.comb += inner.eq(outer)
            else:
                m.d.comb += outer.eq(inner & self.aresetn if name in _LOW_IN_RESET else inner)
        return m
