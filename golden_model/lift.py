"""The frozen head: a fixed layer between the scaled features and the experts. A unit sees only its own module.

random:  u = saturate(sum of +-x / about the square root of their number)
radial:  u = bump(sum of |x - centre|)
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.golden_model.synapses import dot
from prizma.spec.patterns import Patterns
from prizma.spec.rule import BUMP_STEPS, CENTRE, Rule
from prizma.spec.state import Words

_CENTRE_FRACTION = CENTRE.fraction


@kernel
def lift_row(rule: Rule, patterns: Patterns, inputs: Words, row: Words) -> int:
    """Fill `row` and return how many units saturated."""
    saturations, scale = 0, rule.bias_input >> _CENTRE_FRACTION
    for unit in range(rule.features):
        if rule.radial:
            distance = 0
            for feature in range(rule.inputs):
                own = patterns.input_modules[feature] == patterns.modules[unit]
                distance += own * abs(inputs[feature] - patterns.lift[unit, feature] * scale)
            row[unit] = patterns.bump[min(distance >> rule.lift_shift, BUMP_STEPS - 1)]
        else:
            exact = round_nearest(dot(patterns.lift[unit], inputs), rule.lift_shift)
            row[unit] = saturate(exact, rule.input_bits)
            saturations += row[unit] != exact
    return saturations
