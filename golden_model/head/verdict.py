"""From a head's logits to its answer, and to the update that the row queues.

margin = the greatest logit - the second greatest
error = sigmoid(logit of the best rival - logit of the label)
step = error / 2^(anneal(age) + head_rate_shift)
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.arithmetic import edges_passed, tanh
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import copy
from prizma.golden_model.machine import Machine
from prizma.spec import rule as constants
from prizma.spec.frames import GREATEST_MARGIN
from prizma.spec.rule import HeadAction
from prizma.spec.state import State, Words

HALF = 1 << constants.ERROR_FRACTION - 1
_NO_CLASS = -1


class Verdict(NamedTuple):
    """What a row has to teach the head that answered it."""

    action: int  # LEARN or REINFORCE
    label: int
    rival: int
    error: int
    conflicts: bool  # with what the head has learned


@kernel
def best_class(logits: Words, other_than: int = _NO_CLASS) -> int:
    """The first with the greatest logit."""
    best = 1 if other_than == 0 else 0
    for label in range(len(logits)):
        best = label if label != other_than and logits[label] > logits[best] else best
    return best


@kernel
def logit_margin(logits: Words) -> int:
    best = best_class(logits)
    return int(min(logits[best] - logits[best_class(logits, best)], GREATEST_MARGIN))


@kernel
def sigmoid(logit: int) -> int:
    return HALF + tanh(logit >> constants.MARGIN_SHIFT)


@kernel
def judge_label(logits: Words, label: int) -> Verdict:
    rival = best_class(logits, label)
    error = sigmoid(logits[rival] - logits[label])
    return Verdict(HeadAction.LEARN.value, label, rival, error, error > constants.CONFLICT_ERROR)


@kernel
def anneal_of(state: State, expert: int) -> int:
    """How many times the head's rate has been halved."""
    return int(edges_passed(state.head_age[expert], constants.ANNEAL_AGES) + state.head_rate_shift[0])


@kernel
def _age_head(state: State, expert: int, conflicts: bool) -> bool:
    """Age the head, or reawaken it if its labels keep conflicting. Returns whether it was still open to learning."""
    conflict = max(0, state.conflict[expert] + (1 if conflicts else -1))
    age, limit = state.head_age[expert], state.conflict_limit[0]
    state.conflict[expert] = conflict if conflict < limit else 0
    state.head_age[expert] = 0 if 0 < limit <= conflict else min(age + 1, constants.MAX_AGE)
    return not (state.mastery_rows[0] and age == constants.MAX_AGE)


@kernel
def queue_head_update(machine: Machine, expert: int, action: int, verdict: Verdict) -> None:
    """`action` is the phase detector's. The update waits in the slot at the cursor, with the signals that it needs."""
    state, signals, slot = machine.state, machine.signals, machine.state.cursor[0]
    state.head_step[slot] = (verdict.error << constants.MAX_ANNEAL) >> anneal_of(state, expert)
    if action == HeadAction.RESET:
        state.head_age[expert] = state.conflict[expert] = 0
    elif action == HeadAction.LEARN:
        action = verdict.action if _age_head(state, expert, verdict.conflicts) else HeadAction.NONE.value
    state.head_action[slot], state.head_expert[slot] = action, expert
    state.head_label[slot], state.head_rival[slot] = verdict.label, verdict.rival
    copy(state.head_row[slot], signals.head_inputs)
    copy(state.head_activity[slot], signals.activity)
    for unit in range(machine.rule.hidden):
        state.head_slope[slot, unit] = edges_passed(abs(signals.activity[unit]), constants.SLOPE_EDGES)
