"""How a head's error reaches its hidden layer: through feedback weights, and not the output's transpose.

fixed:    change = step (sign[label] - sign[rival]) / 2,  or step sign[label] if the rival takes no step
learned:  change = step feedback[label] + rival's step feedback[rival]

Learned feedback starts as a copy of the output weights and takes the same updates, so it stays equal to them.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import saturate
from prizma.fixed_point.jit import kernel
from prizma.golden_model.head.layers import Command, reset_layer, update_hidden_unit, update_outputs
from prizma.golden_model.machine import Machine
from prizma.spec.rule import LEARNED_STEP_BITS


@kernel
def fixed_change(machine: Machine, command: Command, unit: int) -> int:
    own, rival = machine.patterns.feedback[command.label, unit], machine.patterns.feedback[command.rival, unit]
    return int(own * command.step) if own != rival or command.rival_step == 0 else 0


@kernel
def learned_change(machine: Machine, command: Command, unit: int) -> int:
    weights = machine.state.feedback[command.expert]
    total = weights[command.label, unit] * command.step + weights[command.rival, unit] * command.rival_step
    return saturate(total >> machine.rule.logit_shift, LEARNED_STEP_BITS)


@kernel
def feed_back(machine: Machine, command: Command) -> int:
    """Update the hidden layer, and then any learned feedback. Returns how many weights saturated."""
    learns, saturations = machine.rule.feedback_learns, 0
    for unit in range(machine.rule.hidden):
        change = learned_change(machine, command, unit) if learns else fixed_change(machine, command, unit)
        saturations += update_hidden_unit(machine, command, unit, change)
    return saturations + (update_outputs(machine, command, machine.state.feedback[command.expert]) if learns else 0)


@kernel
def reset_feedback(machine: Machine, expert: int) -> None:
    if machine.rule.feedback_learns:
        reset_layer(machine.state.feedback[expert], machine.patterns.output)
