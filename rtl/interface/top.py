# amaranth: UnusedElaboratable=no
"""The module that goes into other people's designs, with port names that vendors' tools recognise."""

from __future__ import annotations

from amaranth import Const, Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.core import Core
from prizma.rtl.interface.axi_lite import AxiLite
from prizma.rtl.interface.peripheral import Peripheral
from prizma.rtl.interface.wishbone import Wishbone

DEFAULT_NAME = "prizma"
BUSES: dict[str, type[AxiLite] | type[Wishbone]] = {"axi-lite": AxiLite, "wishbone": Wishbone}
_LOW_IN_RESET = "bvalid", "rvalid", "ack", "err"


class Top(wiring.Component):
    """Frames come in on `s_axis`, answers leave on `m_axis`, and `bus` names the port for registers and state."""

    def __init__(self, core: Core, bus: str = "axi-lite", fingerprint: int = 0) -> None:
        self.core, self._peripheral = core, Peripheral(core, fingerprint)
        self.address_map = self._peripheral.address_map
        self._bus = adapter = BUSES[bus](core.parts, self.address_map.bits)
        frames, answers, self._out_of_reset = self._peripheral.frames, self._peripheral.answers, Signal()
        # Each port, in the order of the Verilog: its direction, and the signal inside that it is joined to.
        self._ports = {
            "aresetn": (In, self._out_of_reset),  # synchronous, and it keeps what was learned
            "s_axis_tdata": (In, frames.payload.word),
            "s_axis_tvalid": (In, frames.valid),
            "s_axis_tready": (Out, frames.ready),
            "s_axis_tlast": (In, frames.payload.last),
            "m_axis_tdata": (Out, answers.payload),
            "m_axis_tvalid": (Out, answers.valid),
            "m_axis_tready": (In, answers.ready),
            "m_axis_tlast": (Out, Const(1)),  # an answer is one beat
        }
        for name, member in adapter.pins.signature.members.items():
            pin = getattr(adapter.pins, name)
            self._ports[adapter.prefix + name] = member.flow, pin & self._out_of_reset if name in _LOW_IN_RESET else pin
        self._ports["irq"] = Out, self._peripheral.interrupt
        super().__init__({name: flow(len(inner)) for name, (flow, inner) in self._ports.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.peripheral = peripheral = self._peripheral
        m.submodules.bus = ResetInserter(peripheral.reset)(self._bus)
        wiring.connect(m, self._bus.bus, peripheral.bus)
        m.d.comb += peripheral.reset.eq(~self._out_of_reset)
        for name, (flow, inner) in self._ports.items():
            m.d.comb += inner.eq(getattr(self, name)) if flow == In else getattr(self, name).eq(inner)
        return m
