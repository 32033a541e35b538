"""The Cologne Chip GateMate: its tools and its part. Its LUTs are counted in half cells."""

from __future__ import annotations

from functools import partial

from prizma.rtl.vendor.gatemate import PRIMITIVES
from prizma.synth.family import Family, Router, Target, shell_pins
from prizma.synth.yowasp import yowasp

GATEMATE = Family(
    name="gatemate",
    # The names let a critical path be traced to its component.
    synthesis="synth_gatemate -luttree -nomx8; autoname; hierarchy",
    router=Router(
        name="himbaechel-gatemate",
        options=("--router", "router2"),
        layout_option="--vopt=out",
        pins_option="--vopt=ccf",
        pack=partial(yowasp, "nextpnr_himbaechel_gatemate", "gmpack"),
        suffix=".bit",
        cells={"luts": "CPE_LT", "brams": "RAM_HALF"},
    ),
    lut_scale=1.85,
    product_luts=1.0,
    routable_share=0.6,
)

_PINS = shell_pins("#", 'NET "{port}" Loc = "{pin}";', "IO_SB_A8", "IO_NB_A0", "IO_NB_A1", "IO_NB_A2")
TARGETS = [Target("gatemate-a1", "CCGM1A1", GATEMATE, PRIMITIVES, ("--device", "CCGM1A1"), 25, 40960, 64, _PINS)]
