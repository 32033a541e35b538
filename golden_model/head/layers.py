"""The two layers of a head.

h = tanh(hidden [x, 1]),  logits = output h
output[label] += step h,  output[rival] += rival's step h
hidden += change slope(h) [x, 1]^T,  with each unit's change from the feedback
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.arithmetic import round_nearest, tanh
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import copy, dot, outer_product_update
from prizma.golden_model.machine import Machine
from prizma.spec.rule import FLAT_SLOPE
from prizma.spec.state import Words


class Command(NamedTuple):
    """A head's update as it is applied: towards the label, and away from the rival."""

    expert: int
    label: int
    rival: int
    step: int
    rival_step: int
    slot: int  # where the row's inputs, activity and slopes have waited
    dither: int


@kernel
def hidden_layer(machine: Machine, expert: int, row: Words) -> None:
    """Set `signals.activity`."""
    rule, signals = machine.rule, machine.signals
    copy(signals.head_inputs, row)
    signals.head_inputs[rule.features] = rule.bias_input
    for unit in range(rule.hidden):
        total = dot(machine.state.hidden[expert, unit], signals.head_inputs)
        signals.activity[unit] = tanh(round_nearest(total, rule.hidden_shift))


@kernel
def output_layer(machine: Machine, expert: int) -> None:
    """Set `signals.logits`."""
    rule, signals = machine.rule, machine.signals
    for label in range(rule.classes):
        signals.logits[label] = dot(machine.state.output[expert, label], signals.activity) >> rule.logit_shift


@kernel
def update_hidden_unit(machine: Machine, command: Command, unit: int, change: int) -> int:
    """The slope is stored as a shift. Returns how many weights saturated."""
    rule, state, slope = machine.rule, machine.state, machine.state.head_slope[command.slot, unit]
    if change == 0 or slope == FLAT_SLOPE:
        return 0
    weights, inputs = state.hidden[command.expert, unit], state.head_row[command.slot]
    return outer_product_update(
        weights, change >> slope, inputs, rule.hidden_update_shift, command.dither, rule.head_bits
    )


@kernel
def update_outputs(machine: Machine, command: Command, weights: Words) -> int:
    """Update the label's row and the rival's in one expert's `weights`. Returns how many saturated."""
    activity, saturations = machine.state.head_activity[command.slot], 0
    shift, bits = machine.rule.output_update_shift, machine.rule.head_bits
    for label, step in ((command.label, command.step), (command.rival, command.rival_step)):
        saturations += outer_product_update(weights[label], step, activity, shift, command.dither, bits)
    return saturations


@kernel
def reset_layer(weights: Words, first_weights: Words) -> None:
    for row in range(len(weights)):
        copy(weights[row], first_weights[row])
