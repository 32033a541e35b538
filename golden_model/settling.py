"""Settling. An expert's latents are the workspace that its modules share, and its prediction is their broadcast.

broadcast = belief - e_last(belief)
belief = clamp(x, broadcast - limit, broadcast + limit) +- noise,  with a limit of 0 in a missing module

The first belief is the row. Each step is one of descent on the free energy, through the encoder and not the decoder's
transpose. The expert bids on its last belief, which its head then classifies.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import clamp, next_draw, parity, saturate
from prizma.fixed_point.generator import GENERATOR_BITS
from prizma.fixed_point.jit import kernel, outer_kernel
from prizma.golden_model.error_neurons import measure
from prizma.golden_model.machine import Machine
from prizma.golden_model.shortcut import measure_quickly
from prizma.golden_model.synapses import copy
from prizma.spec.patterns import Patterns
from prizma.spec.rule import REWARD, Role, Rule
from prizma.spec.state import Words

_DRAW_PLACE = GENERATOR_BITS - REWARD.bits


@kernel
def fingerprint(rule: Rule, row: Words, draw: int) -> int:
    """Noise depends on the row itself, so that answering a row need change no state."""
    mixed = 0
    for feature in range(rule.features):
        mixed = next_draw(mixed) ^ row[feature] & (1 << rule.input_bits) - 1
    return mixed ^ draw << _DRAW_PLACE


@kernel
def _descend(
    rule: Rule, patterns: Patterns, row: Words, missing: int, errors: Words, draw: int, noise: int, belief: Words
) -> None:
    """`errors` are what `belief` left. They are not needed for a whole row with no outlier limit."""
    for feature in range(rule.features):
        value, broadcast = row[feature], belief[feature] - errors[feature]
        if missing >> patterns.modules[feature] & 1:
            value = broadcast
        elif rule.outlier_limit:
            value = clamp(value, broadcast - rule.outlier_limit, broadcast + rule.outlier_limit)
        value += noise * (1 - 2 * parity(draw & patterns.noise_taps[feature]))
        belief[feature] = saturate(value, rule.input_bits)


@outer_kernel
def settle_and_measure(machine: Machine, missing: int, seed: int, apart: bool) -> int:
    """Unless they settle `apart`, all experts come to the first one's belief. Returns how many values saturated."""
    rule, fixed, state, copies, space = machine
    activity, used, saturations = space.activity, 0, 0
    # The core measures unused experts too, but their zero weights saturate nothing.
    for expert in range(rule.experts):
        space.used[used] = expert
        used += apart or state.role[expert] != Role.UNUSED
    for first in range(rule.experts if apart else 1):
        experts = space.used[first : first + 1] if apart else space.used[:used]
        belief, draw, clipped = space.beliefs[first] if rule.settle_steps else space.row, seed, 0
        if rule.settle_steps:
            copy(belief, space.row)
        for step in range(rule.settle_steps + 1):
            quickly = False
            if apart or step == rule.settle_steps:
                quickly = measure_quickly(rule, fixed, state, copies, belief, experts, activity)
                clipped = 0 if quickly else measure(rule, fixed, state, belief, experts, activity)
            if step < rule.settle_steps:
                if quickly:
                    copy(activity.errors[first], activity.short_errors[first])
                draw = next_draw(draw)
                _descend(rule, fixed, space.row, missing, activity.errors[first], draw, fixed.noise_sizes[step], belief)
        saturations += clipped
    return saturations
