"""What the flow needs to know of an FPGA family and its parts. Each file in `families/` fills this in."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from amaranth import Module, Signal
from amaranth.lib import io

from prizma.rtl.vendor.primitives import Primitives
from prizma.synth.yowasp import yowasp

Netlist = dict[str, Any]  # one module of Yosys's JSON. A pass changes it in place


class Pll(NamedTuple):
    """One setting of a PLL. `build(m, oscillator, clock, locked)` adds it to a module, and drives the last two."""

    mhz: float
    build: Callable[[Module, io.SingleEndedPort, Signal, Signal], None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Family:
    name: str  # as in nextpnr-NAME
    synthesis: str  # Yosys commands, the last of which is told the top's name and the netlist's
    mapping: str | None = None  # a script for ABC, in place of its own
    after_synthesis: Callable[[Netlist], object]
    before_placement: Callable[[Netlist, Target, Path], None] | None = None
    placer_options: tuple[str, ...] = ()
    layout_option: str  # makes nextpnr write what the packer reads
    pins_option: str
    packer: str
    suffix: str  # of a bitstream
    cells: dict[str, str]  # nextpnr's name for "luts", "dsps" and "brams"
    clock_to_output: dict[str, float] = field(default_factory=dict)  # in ns, of each cell type that nextpnr underrates
    plls: Callable[[float], Iterable[Pll]]  # from an oscillator's MHz: each setting within the datasheet, best first
    lut_scale: float = 1.0  # its LUTs for each one that `logic.py` estimates
    routable_share: float  # of the LUTs, which the choice of lanes stays within

    @property
    def package(self) -> str:
        """The YoWASP package that holds its nextpnr and its packer."""
        return f"nextpnr_{self.name.replace('-', '_')}"

    def nextpnr(self, folder: Path, *options: str) -> str:
        return yowasp(self.package, f"nextpnr-{self.name}", folder, *options)


@dataclass(frozen=True)
class Target:
    name: str
    part: str
    family: Family
    primitives: Primitives
    device_options: tuple[str, ...]
    mhz: float  # the clock that a design must meet unless the user names another
    luts: int
    brams: int

    @property
    def dsps(self) -> int:
        return self.primitives.multiplier_blocks
