"""The Gowin GW2A: its check of the netlist, the delays that nextpnr lacks, its PLL, its tools and its part."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from amaranth import Const, Instance, Module, Signal
from amaranth.lib import io

from prizma.rtl.vendor.gowin import MULT18X18_REGISTERED, primitives
from prizma.synth.delays import require_registered
from prizma.synth.family import Family, Netlist, Pll, Router, Target, TimingGaps, shell_pins
from prizma.system.tools import run

DEVICE, DIE = "GW2AR-LV18QN88C8/I7", "GW2A-18C"
_OUTPUT_DIVIDERS = 2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128

# nextpnr times neither a multiplier, nor a dual-port RAM's second port, nor the cells that it adds itself. The RAM's
# and the LUT's delays are its own slowest for those. It has none for a multiplier, whose pins get a RAM's read time.
_RAM_NS, _LUT_NS = 2.26, 0.57
_TIMING_GAPS = TimingGaps(
    clock_to_output={"DP": _RAM_NS, "MULT18X18": _RAM_NS},
    setup={"DP": 0.04, "MULT18X18": _RAM_NS},
    logic={"LUT4": _LUT_NS, "ALU": _LUT_NS},
)


def widen_luts(module: Netlist) -> None:
    """nextpnr 0.11 has delays only for a LUT4, and ignores every path through a smaller one. All are the same cell."""
    for cell in module["cells"].values():
        if cell["type"] in ("LUT1", "LUT2", "LUT3"):
            size = 1 << int(cell["type"][-1])
            cell["type"], cell["parameters"]["INIT"] = "LUT4", cell["parameters"]["INIT"][-size:] * (16 // size)


def finish_netlist(module: Netlist) -> None:
    require_registered(module, r"MULT\w+", MULT18X18_REGISTERED)
    widen_luts(module)


def _pack(folder: Path, layout: str, bitstream: str) -> None:
    run(
        [sys.executable, "-P", "-m", "apycula.gowin_pack", "-d", DIE, "-o", bitstream, layout],
        folder,
        name="gowin_pack",
    )


def _plls(oscillator_mhz: float) -> Iterator[Pll]:
    """The ranges of speed grade 8, in MHz: 3 to 500 at the phase detector, and 500 to 1250 at the VCO."""
    for reference, feedback, output in product(range(1, 65), range(1, 65), _OUTPUT_DIVIDERS):
        detector = oscillator_mhz / reference
        if 3 <= detector <= 500 and 500 < detector * feedback * output < 1250:
            settings = {"IDIV_SEL": reference - 1, "FBDIV_SEL": feedback - 1, "ODIV_SEL": output}
            yield Pll(detector * feedback, partial(_rpll, {"FCLKIN": f"{oscillator_mhz:g}", **settings}))


def _rpll(settings: dict[str, Any], m: Module, oscillator: io.SingleEndedPort, clock: Signal, locked: Signal) -> None:
    m.submodules.oscillator = pad = io.Buffer(io.Direction.Input, oscillator)
    pins: dict[str, Any] = {f"p_{name}": value for name, value in settings.items()}
    idle = {
        "RESET": 1,
        "RESET_P": 1,
        "CLKFB": 1,
        "FBDSEL": 6,
        "IDSEL": 6,
        "ODSEL": 6,
        "PSDA": 4,
        "DUTYDA": 4,
        "FDLY": 4,
    }
    pins |= {f"i_{name}": Const(0, bits) for name, bits in idle.items()}
    m.submodules.pll = Instance("rPLL", p_DEVICE="GW2AR-18C", i_CLKIN=pad.i, o_CLKOUT=clock, o_LOCK=locked, **pins)


GOWIN = Family(
    name="gowin",
    synthesis="synth_gowin -family gw2a -nodsp -nowidelut -setundef",
    after_synthesis=finish_netlist,
    router=Router(
        name="himbaechel-gowin",
        layout_option="--write",
        pins_option="--vopt=cst",
        pack=_pack,
        suffix=".fs",
        cells={"luts": "LUT4", "dsps": "MULT18X18", "brams": "BSRAM"},
        timing_gaps=_TIMING_GAPS,
    ),
    plls=_plls,
    lut_scale=1.07,
    routable_share=0.55,  # A flip-flop with no LUT before it takes one all the same, which is not counted.
)

_PINS = shell_pins("//", 'IO_LOC "{port}" {pin};', "4", "70", "88", "15")
_OPTIONS = "--device", DEVICE, f"--vopt=family={DIE}"
TARGETS = [Target("gowin-gw2a-18", "GW2AR-18C, speed grade 8", GOWIN, primitives(48), _OPTIONS, 50, 20736, 46, _PINS)]
