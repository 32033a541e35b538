"""A top level that gives the core few enough pins to place, without letting synthesis remove any of it."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, ClockSignal, Instance, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.pipeline import delay, register
from prizma.rtl.verilog import TOP


class Shell(wiring.Component):
    """Shifts the core's inputs in from one pin and its outputs out to another, so that every port is timed.

    The core is an instance, and so is synthesised from a Verilog file of its own.
    """

    data_in: Signal
    capture: Signal
    data_out: Signal

    def __init__(self, core: wiring.Component) -> None:
        self._core = core
        super().__init__({"data_in": In(1), "capture": In(1), "data_out": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ports = [
            ("i" if member.flow == In else "o", "__".join(map(str, path)), Signal(len(Value.cast(port))))
            for path, member, port in self._core.signature.flatten(self._core)
        ]
        reset = delay(m, ResetSignal(), 2)
        m.submodules.core = Instance(TOP, ("i", "clk", ClockSignal()), ("i", "rst", reset), *ports)
        inputs, outputs = (Cat(wire for kind, _, wire in ports if kind == wanted) for wanted in "io")
        shifted_in, shifted_out = Signal(len(inputs), reset_less=True), Signal(len(outputs), reset_less=True)
        m.d.sync += [
            shifted_in.eq(Cat(self.data_in, shifted_in)),
            shifted_out.eq(Mux(register(m, self.capture), outputs, shifted_out >> 1)),
        ]
        m.d.comb += [inputs.eq(shifted_in), self.data_out.eq(shifted_out[0])]
        return m
