"""The AMD Artix-7, for estimates only. They are of the portable Verilog, as Yosys maps it."""

from __future__ import annotations

from prizma.rtl.vendor.artix7 import primitives
from prizma.synth.family import Family, Target

ARTIX7 = Family(
    name="artix7", synthesis="synth_xilinx -family xc7 -flatten", router=None, lut_scale=0.6, routable_share=0.7
)


def _part(size: int, luts: int, dsps: int, brams: int) -> Target:
    return Target(f"artix7-{size}t", f"XC7A{size}T", ARTIX7, primitives(dsps), (), 0, luts, brams)


TARGETS = [_part(35, 20800, 90, 100), _part(100, 63400, 240, 270)]
