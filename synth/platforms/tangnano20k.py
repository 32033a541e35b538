"""Sipeed's Tang Nano 20K. The part, clock and pins are those of `uart` and `led` in sipeed/TangNano-20K-example."""

from __future__ import annotations

from amaranth.build import Attrs, Clock, Pins, PinsN, Resource, Subsignal
from amaranth.vendor import GowinPlatform

from prizma.synth.families.gowin import DEVICE

_LEVELS = Attrs(IO_TYPE="LVCMOS33")


class TangNano20kPlatform(GowinPlatform):
    part, family, default_clk, connectors = DEVICE, "GW2AR-18C", "clk27", ()
    resources = (
        Resource("clk27", 0, Pins("4", dir="i"), Clock(27e6), _LEVELS),
        Resource("uart", 0, Subsignal("rx", Pins("70", dir="i")), Subsignal("tx", Pins("69", dir="o")), _LEVELS),
        Resource("led", 0, PinsN("15", dir="o"), _LEVELS),
    )
