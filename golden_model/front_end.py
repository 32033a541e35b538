"""Input scaling:  x = curve(saturate(round(raw * gain) - offset))."""

from __future__ import annotations

from prizma.fixed_point.arithmetic import round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.patterns import Patterns
from prizma.rule import GAIN_FRACTION, Rule
from prizma.state import State, Words


@kernel
def scale_row(rule: Rule, patterns: Patterns, state: State, raw: Words, row: Words) -> int:
    """Fill `row` and return how many features saturated."""
    saturations = 0
    for feature in range(rule.features):
        exact = round_nearest(raw[feature] * state.gain[feature], GAIN_FRACTION) - state.offset[feature]
        row[feature] = saturate(exact, rule.input_bits)
        saturations += row[feature] != exact
    if rule.curved:
        for feature in range(rule.features):
            row[feature] = patterns.curve[row[feature] + (1 << (rule.input_bits - 1))]
    return saturations
