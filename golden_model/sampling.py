"""Sampling: the seed of a row's noise, and the jitter that makes the gate's winner a sample from a softmax.

bid += temperature * negated Gumbel noise
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import next_draw
from prizma.fixed_point.generator import GENERATOR_BITS
from prizma.fixed_point.jit import kernel
from prizma.golden_model.machine import Machine
from prizma.spec.rule import JITTER_BITS, REWARD

_DRAW_PLACE = GENERATOR_BITS - REWARD.bits


@kernel
def seed_of(machine: Machine, draw: int) -> int:
    """A hash of the row, the context's `draw` and the generator, so that answering a row need change no state."""
    mixed = 0
    for feature in range(machine.rule.features):
        mixed = next_draw(mixed) ^ machine.signals.row[feature] & (1 << machine.rule.input_bits) - 1
    return int(mixed ^ draw << _DRAW_PLACE ^ machine.state.generator[0])


@kernel
def jitter_bids(machine: Machine, seed: int) -> None:
    draw = seed ^ (1 << GENERATOR_BITS) - 1  # Inverted, since settling draws its noise from the seed itself.
    for expert in range(machine.rule.experts):
        draw = next_draw(draw)
        machine.signals.bids[expert] += machine.patterns.jitter[draw >> GENERATOR_BITS - JITTER_BITS]
