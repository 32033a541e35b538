"""A front end's LUTs, apart from its memories and multipliers, which `logic.py` counts with all the others.

`tests/benchmarks/front_end_luts.py` checks these against each front end synthesised alone.
"""

from __future__ import annotations

from prizma.rtl.input.pace import schedule
from prizma.rtl.input.triangles import Widths
from prizma.rtl.vendor.primitives import Primitives
from prizma.spec.front_ends import FilterBank, FrontEnd
from prizma.spec.pooling import PIXEL, design_pooling

_BANK, _BAND = 380, 17.5  # Each band adds its coefficients and its floor.
_BIT_ACROSS, _BIT_DOWN = 55.5, 1.9  # of a plane's sums across a line, and of a lane's sums down the image
# The gradients have many flip-flops with no logic before them. On an iCE40, which has no LUT RAM, each takes a cell.
_WITHOUT_LUT_RAM = 1.2


def front_end_luts(front_end: FrontEnd, primitives: Primitives) -> float:
    if isinstance(front_end, FilterBank):
        return _BANK + _BAND * front_end.bands
    design = design_pooling(front_end)
    across, down = (
        Widths.of(design.across, PIXEL.highest),
        Widths.of(design.down, PIXEL.highest * design.across.pitch**2),
    )
    luts = _BIT_ACROSS * (across.plain + across.ramp) + _BIT_DOWN * schedule(front_end).lanes * (down.plain + down.ramp)
    return luts if primitives.has_lut_ram else luts * _WITHOUT_LUT_RAM
