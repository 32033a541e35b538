"""The last step of both front ends: a sum becomes a feature, in octaves above a floor.

feature = sign(sum) (log2(|sum| + floor) - log2(floor))
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import log2
from prizma.fixed_point.jit import kernel


@kernel
def compress(total: int, floor: int) -> int:
    octaves = log2(abs(total) + floor) - log2(floor)
    return -octaves if total < 0 else octaves
