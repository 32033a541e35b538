"""A top level that gives a design few enough pins to place, without letting synthesis remove any of it."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.core import Core
from prizma.rtl.interface.top import Top
from prizma.rtl.lib.pipeline import register
from prizma.rtl.verilog import to_rtlil
from prizma.synth.flow import TOP, Sources


class Shell(wiring.Component):
    """Shifts the design's inputs in from one pin and its outputs out to another, so that every port is timed."""

    data_in: Signal
    capture: Signal
    data_out: Signal

    def __init__(self, top: Top) -> None:
        self._top = top
        super().__init__({"data_in": In(1), "capture": In(1), "data_out": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.top = top = self._top
        ports = {name: member.flow for name, member in top.signature.members.items()}
        inputs, outputs = (Cat(getattr(top, name) for name in ports if ports[name] == flow) for flow in (In, Out))
        shifted_in, shifted_out = Signal(len(inputs)), Signal(len(outputs))
        m.d.sync += [
            shifted_in.eq(Cat(self.data_in, shifted_in)),
            shifted_out.eq(Mux(register(m, self.capture), outputs, shifted_out >> 1)),
        ]
        m.d.comb += [inputs.eq(shifted_in), self.data_out.eq(shifted_out[0])]
        return m


def shell_sources(core: Core) -> Sources:
    """The design that `prizma export` gives, with its AXI ports."""
    return Sources(to_rtlil(Shell(Top(core)), TOP))
