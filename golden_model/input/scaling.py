"""Input scaling.

u = round(raw * gain) - offset
x = saturate(u), or saturate(sign(u) sqrt(2 |u|)) for a curved feature, or 0 in a missing module
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import root, round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.golden_model.machine import Machine
from prizma.spec.frames import RAW
from prizma.spec.rule import GAIN_FRACTION
from prizma.spec.state import Words

_LOWEST, _HIGHEST = RAW.lowest, RAW.highest


@kernel
def scale_row(machine: Machine, raw: Words, missing: int) -> int:
    """Set `signals.inputs`. Returns how many features saturated, here or already in their raw word."""
    rule, state, inputs, saturations = machine.rule, machine.state, machine.signals.inputs, 0
    for feature in range(rule.inputs):
        if missing and missing >> machine.patterns.input_modules[feature] & 1:
            inputs[feature] = 0
            continue
        exact = round_nearest(raw[feature] * state.gain[feature], GAIN_FRACTION) - state.offset[feature]
        if rule.curves and state.curved[feature]:
            size = root(abs(exact) << rule.root_shift)
            exact = -size if exact < 0 else size
        inputs[feature] = value = saturate(exact, rule.input_bits)
        saturations += value != exact or raw[feature] == _LOWEST or raw[feature] == _HIGHEST
    return saturations
