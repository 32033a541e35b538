"""Input scaling.

u = round(raw * gain) - offset
x = saturate(u), or saturate(sign(u) sqrt(2 |u|)) for a curved feature
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import root, round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.rule import GAIN_FRACTION, Rule
from prizma.state import State, Words


@kernel
def scale_row(rule: Rule, state: State, raw: Words, row: Words) -> int:
    """Fill `row` and return how many features saturated."""
    saturations = 0
    for feature in range(rule.features):
        exact = round_nearest(raw[feature] * state.gain[feature], GAIN_FRACTION) - state.offset[feature]
        if rule.curves and state.curved[feature]:
            size = root(abs(exact) << rule.root_shift)
            exact = -size if exact < 0 else size
        row[feature] = saturate(exact, rule.input_bits)
        saturations += row[feature] != exact
    return saturations
