"""The ring in which updates wait, so that the RTL's pipeline never stalls for the gate's decision.

A row that teaches puts its update in the slot at the cursor, and releases the one that has waited `update_delay`
such rows.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import next_draw
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import copy
from prizma.golden_model.machine import Machine
from prizma.golden_model.phase_detector import Decision
from prizma.golden_model.recogniser.centres import update_centres
from prizma.golden_model.recogniser.lattice import reset_lattice, update_lattice
from prizma.golden_model.recogniser.muting import unmute
from prizma.golden_model.recogniser.plasticity import reset_recogniser, update_recogniser
from prizma.spec.config import LEAST_MEMORY_SHIFT
from prizma.spec.rule import COIN_BIT, LEVEL_SHIFT


@kernel
def queue_update(machine: Machine, decision: Decision) -> None:
    """The age is capped, so that rates stop falling. The noise is the usual energy less the log-determinant."""
    state, slot, expert = machine.state, machine.state.cursor[0], decision.expert
    oldest_age = min(machine.rule.oldest_age, (2 << max(state.memory_shift[0], LEAST_MEMORY_SHIFT)) - 1)
    noise = (state.level[expert] >> LEVEL_SHIFT) - machine.signals.log_dets[expert]
    state.pending_expert[slot], state.pending_age[slot] = expert, min(decision.age, oldest_age)
    state.pending_noise[slot] = noise if decision.age > 1 else 0
    copy(state.pending_row[slot], machine.signals.row)


@kernel
def advance(machine: Machine) -> int:
    """Move the cursor on to the oldest update. Returns the one dither that rounds all of that update's changes."""
    rule, state = machine.rule, machine.state
    state.cursor[0] = state.cursor[0] + 1 if state.cursor[0] + 1 < rule.slots else 0
    state.generator[0] = next_draw(state.generator[0])
    return int(state.generator[0] & rule.random_mask | rule.fixed_dither)


@kernel
def apply_update(machine: Machine, dither: int) -> int:
    """Of a recogniser, from the slot at the cursor. Returns how many values saturated."""
    state, slot = machine.state, machine.state.cursor[0]
    expert, row, age = state.pending_expert[slot], state.pending_row[slot], state.pending_age[slot]
    if age == 0:
        return 0
    if machine.rule.centres:
        update_centres(machine, expert, row, age == 1, state.generator[0] >> COIN_BIT & 1, dither)
    if machine.rule.mutes:
        unmute(machine, row)
    if machine.rule.lattice:
        if age > 1:
            return update_lattice(machine, expert, row, age, dither)
        reset_lattice(machine, expert, row)
    elif age > 1:
        return update_recogniser(machine, expert, row, age, state.pending_noise[slot], dither)
    else:
        reset_recogniser(machine, expert, row)
    return 0
