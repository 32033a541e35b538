"""The lift: a fixed layer between the scaled features and the experts. A unit sees only its own module.

random:  u = saturate(sum of +-x / about the square root of their number)
radial:  u = bump(sum of |x - centre|)
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import dot
from prizma.golden_model.machine import Machine
from prizma.spec.rule import BUMP_STEPS, CENTRE

_CENTRE_FRACTION = CENTRE.fraction


@kernel
def _radial_unit(machine: Machine, unit: int) -> int:
    rule, patterns, distance = machine.rule, machine.patterns, 0
    for feature in range(rule.inputs):
        if patterns.input_modules[feature] == patterns.modules[unit]:
            centre = patterns.lift[unit, feature] * (rule.bias_input >> _CENTRE_FRACTION)
            distance += abs(machine.signals.inputs[feature] - centre)
    return int(patterns.bump[min(distance >> rule.lift_shift, BUMP_STEPS - 1)])


@kernel
def lift_row(machine: Machine) -> int:
    """Set `signals.row` from `signals.inputs`. Returns how many units saturated."""
    rule, signals, saturations = machine.rule, machine.signals, 0
    for unit in range(rule.features):
        if rule.radial:
            signals.row[unit] = _radial_unit(machine, unit)
        else:
            exact = round_nearest(dot(machine.patterns.lift[unit], signals.inputs), rule.lift_shift)
            signals.row[unit] = value = saturate(exact, rule.input_bits)
            saturations += value != exact
    return saturations
