"""The Lattice iCE40 UltraPlus: its check of the netlist, its PLL, its tools and its part."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from amaranth import Const, Instance, Module, Signal
from amaranth.lib import io

from prizma.rtl.vendor.ice40 import SB_MAC16_REGISTERED, primitives
from prizma.synth.delays import require_registered
from prizma.synth.family import Family, Netlist, Pll, Router, Target, TimingGaps
from prizma.synth.yowasp import yowasp

_FILTER_EDGES = 17, 26, 44, 66, 101  # MHz at the phase detector, from which the next FILTER_RANGE applies


def check_registered(module: Netlist) -> None:
    require_registered(module, "SB_MAC16", SB_MAC16_REGISTERED)


def _plls(oscillator_mhz: float) -> Iterator[Pll]:
    """The datasheet's ranges, in MHz: 10 to 133 at the phase detector, 533 to 1066 at the VCO, and 16 to 275 out."""
    for divr, divf, divq in product(range(16), range(128), range(1, 7)):
        detector = oscillator_mhz / (divr + 1)
        vco = detector * (divf + 1)
        if 10 <= detector <= 133 and 533 <= vco <= 1066 and 16 <= vco / 2**divq <= 275:
            filter_range = 1 + sum(detector >= edge for edge in _FILTER_EDGES)
            settings = {"p_DIVR": divr, "p_DIVF": divf, "p_DIVQ": divq, "p_FILTER_RANGE": filter_range}
            yield Pll(vco / 2**divq, partial(_sb_pll40_pad, settings))


def _sb_pll40_pad(
    settings: dict[str, Any], m: Module, oscillator: io.SingleEndedPort, clock: Signal, locked: Signal
) -> None:
    pins = {"i_PACKAGEPIN": oscillator.io, "i_RESETB": Const(1), "i_BYPASS": Const(0), "o_PLLOUTCORE": clock}
    m.submodules.pll = Instance("SB_PLL40_PAD", p_FEEDBACK_PATH="SIMPLE", o_LOCK=locked, **settings | pins)


ICE40 = Family(
    name="ice40",
    # Yosys 0.71 lets the undefined bits of a part-filled block spoil its other initial bits, so they are zeroed first.
    synthesis="synth_ice40 -device u -dff -run :map_ram; memory_libmap -lib +/ice40/brams.txt; "
    "setundef -zero -params t:$__ICE40_RAM4K_; synth_ice40 -device u -dff -run map_ram:",
    # On so small a part, LUTs matter more than delay.
    mapping="&scorr; &sweep; &dc2; &dch -f; &if -K 4 -a; &mfs; &st; &syn2; &dch -f; &if -K 4 -a; &mfs; "
    "&st; &dch; &if -K 4 -a -F 4 -A 4; &mfs",
    after_synthesis=check_registered,
    router=Router(
        name="ice40",
        layout_option="--asc",
        pins_option="--pcf",
        pack=partial(yowasp, "nextpnr_ice40", "icepack"),
        suffix=".bin",
        cells={"luts": "ICESTORM_LC", "dsps": "ICESTORM_DSP", "brams": "ICESTORM_RAM"},
        # The slowest data output of SB_MAC16 and of SB_SPRAM256KA in IceStorm's timings_up5k.txt
        timing_gaps=TimingGaps({"ICESTORM_DSP": 2.01, "ICESTORM_SPRAM": 1.83}),
    ),
    plls=_plls,
    lut_scale=1.2,  # A flip-flop with no LUT before it takes a whole cell too.
    routable_share=0.9,
)

TARGETS = [Target("ice40-up5k", "iCE40UP5K", ICE40, primitives(8), ("--up5k", "--package", "sg48"), 30, 5280, 30)]
