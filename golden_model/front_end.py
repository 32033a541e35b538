"""Input scaling.

u = round(raw * gain) - offset
x = saturate(u), or saturate(sign(u) sqrt(2 |u|)) for a curved feature, or 0 in a missing module
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import root, round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.spec.frames import RAW
from prizma.spec.rule import GAIN_FRACTION, Rule
from prizma.spec.state import State, Words

_LOWEST, _HIGHEST = RAW.lowest, RAW.highest


@kernel
def scale_row(rule: Rule, modules: Words, state: State, raw: Words, missing: int, row: Words) -> int:
    """Fill `row` and return how many features saturated, here or already in their raw word."""
    saturations = 0
    for feature in range(rule.inputs):
        if missing and missing >> modules[feature] & 1:
            row[feature] = 0
            continue
        exact = round_nearest(raw[feature] * state.gain[feature], GAIN_FRACTION) - state.offset[feature]
        if rule.curves and state.curved[feature]:
            size = root(abs(exact) << rule.root_shift)
            exact = -size if exact < 0 else size
        row[feature] = saturate(exact, rule.input_bits)
        saturations += row[feature] != exact or raw[feature] == _LOWEST or raw[feature] == _HIGHEST
    return saturations
