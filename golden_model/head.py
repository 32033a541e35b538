"""An expert's classifier, for granularity "domain". Errors reach the hidden layer by fixed signs, not by weights.

h = tanh(hidden [x, 1]),  logits = output h
error = sigmoid(logit of the best rival - logit of the label)
output[label] += rate error h,  output[rival] -= rate error h
hidden += rate error (feedback[label] - feedback[rival]) slope(h) [x, 1]^T
"""

from __future__ import annotations

from prizma import rule as constants
from prizma.fixed_point.arithmetic import round_nearest, tanh
from prizma.fixed_point.jit import kernel
from prizma.golden_model.synapses import copy, dot, nudge
from prizma.patterns import Patterns
from prizma.rule import HeadAction, Rule
from prizma.state import State, Words


@kernel
def classify(rule: Rule, state: State, expert: int, row: Words, activity: Words, logits: Words) -> int:
    """Fill `activity` and `logits`, and return the first class with the greatest logit."""
    for unit in range(rule.hidden):
        activity[unit] = tanh(round_nearest(dot(state.hidden[expert, unit], row), rule.hidden_shift))
    best = 0
    for label in range(rule.classes):
        logits[label] = dot(state.output[expert, label], activity) >> rule.logit_shift
        best = label if logits[label] > logits[best] else best
    return best


@kernel
def _edges_passed(value: int, edges: tuple[int, ...]) -> int:
    passed = 0
    for edge in edges:
        passed += value >= edge
    return passed


@kernel
def _mature(state: State, expert: int, error: int) -> bool:
    """Age the head, or reawaken it if its labels keep conflicting. Returns whether it is still open to learning."""
    conflict = max(0, state.conflict[expert] + (1 if error > constants.CONFLICT_ERROR else -1))
    age, limit = state.head_age[expert], state.conflict_limit[0]
    reawakened = 0 < limit <= conflict
    state.conflict[expert] = conflict if conflict < limit else 0
    state.head_age[expert] = 0 if reawakened else min(age + 1, constants.MAX_AGE)
    return not (state.mastery_rows[0] and age == constants.MAX_AGE)


@kernel
def queue_head_update(
    rule: Rule, state: State, expert: int, action: int, label: int, row: Words, activity: Words, logits: Words
) -> None:
    slot = state.cursor[0]
    rival = 0 if label else 1
    for other in range(rule.classes):
        rival = other if other != label and logits[other] > logits[rival] else rival
    error = (1 << (constants.ERROR_FRACTION - 1)) + tanh((logits[rival] - logits[label]) >> constants.MARGIN_SHIFT)
    anneal = _edges_passed(state.head_age[expert], constants.ANNEAL_AGES) + state.head_rate_shift[0]
    if action == HeadAction.RESET:
        state.head_age[expert] = state.conflict[expert] = 0
    elif action == HeadAction.LEARN and not _mature(state, expert, error):
        action = HeadAction.NONE.value

    state.head_action[slot], state.head_expert[slot] = action, expert
    state.head_label[slot], state.head_rival[slot] = label, rival
    state.head_step[slot] = (error << constants.MAX_ANNEAL) >> anneal
    copy(state.head_row[slot], row)
    copy(state.head_activity[slot], activity)
    for unit in range(rule.hidden):
        state.head_slope[slot, unit] = _edges_passed(abs(activity[unit]), constants.SLOPE_EDGES)


@kernel
def update_head(rule: Rule, patterns: Patterns, state: State, slot: int, dither: int) -> int:
    """Apply the update that waits in `slot`. Returns how many weights saturated."""
    hidden, output = state.hidden[state.head_expert[slot]], state.output[state.head_expert[slot]]
    if state.head_action[slot] == HeadAction.RESET:
        for unit in range(rule.hidden):
            copy(hidden[unit], patterns.hidden[unit])
        for label in range(rule.classes):
            copy(output[label], patterns.output[label])
    if state.head_action[slot] != HeadAction.LEARN:
        return 0

    label, rival, step = state.head_label[slot], state.head_rival[slot], state.head_step[slot]
    row, activity, bits = state.head_row[slot], state.head_activity[slot], rule.head_bits
    saturations = nudge(output[label], step, activity, rule.output_update_shift, dither, bits)
    saturations += nudge(output[rival], -step, activity, rule.output_update_shift, dither, bits)
    for unit in range(rule.hidden):
        sign, slope = patterns.feedback[label, unit], state.head_slope[slot, unit]
        if sign != patterns.feedback[rival, unit] and slope != constants.FLAT_SLOPE:
            saturations += nudge(hidden[unit], (sign * step) >> slope, row, rule.hidden_update_shift, dither, bits)
    return saturations
