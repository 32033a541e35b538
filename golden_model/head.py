"""An expert's classifier, for granularity "domain". Errors reach the hidden layer by feedback of its own.

h = tanh(hidden [x, 1]),  logits = output h
error = sigmoid(logit of the best rival - logit of the label)
output[label] += rate error h,  output[rival] -= rate error h
hidden += rate error (feedback[label] - feedback[rival]) slope(h) [x, 1]^T

Feedback is fixed signs, or it learns by the output's own update. For a rewarded row the answer takes the label's
place, there is no rival, and  error = (credit - tanh(its logit / 2)) / 8.
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.arithmetic import round_nearest, saturate, tanh
from prizma.fixed_point.jit import kernel
from prizma.golden_model.synapses import copy, dot, nudge
from prizma.spec import rule as constants
from prizma.spec.patterns import Patterns
from prizma.spec.rule import HeadAction, Rule
from prizma.spec.state import State, Words

_HALF = 1 << constants.ERROR_FRACTION - 1


class Lesson(NamedTuple):
    """What a row has to teach."""

    label: int  # or the answer, for a rewarded row
    rewarded: bool
    reward: int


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
def _mature(state: State, expert: int, conflicts: bool) -> bool:
    """Age the head, or reawaken it if its labels keep conflicting. Returns whether it is still open to learning."""
    conflict = max(0, state.conflict[expert] + (1 if conflicts else -1))
    age, limit = state.head_age[expert], state.conflict_limit[0]
    reawakened = 0 < limit <= conflict
    state.conflict[expert] = conflict if conflict < limit else 0
    state.head_age[expert] = 0 if reawakened else min(age + 1, constants.MAX_AGE)
    return not (state.mastery_rows[0] and age == constants.MAX_AGE)


@kernel
def queue_head_update(
    rule: Rule, state: State, expert: int, action: int, lesson: Lesson, row: Words, activity: Words, logits: Words
) -> None:
    slot, label = state.cursor[0], lesson.label
    rival = 0 if label else 1
    for other in range(0 if lesson.rewarded else rule.classes):
        rival = other if other != label and logits[other] > logits[rival] else rival
    margin = logits[label] if lesson.rewarded else logits[rival] - logits[label]
    error = _HALF + tanh(margin >> constants.MARGIN_SHIFT)
    conflicts = lesson.reward < 0 if lesson.rewarded else error > constants.CONFLICT_ERROR
    anneal = _edges_passed(state.head_age[expert], constants.ANNEAL_AGES) + state.head_rate_shift[0]
    if action == HeadAction.RESET:
        state.head_age[expert] = state.conflict[expert] = 0
    elif action == HeadAction.LEARN and not _mature(state, expert, conflicts):
        action = HeadAction.NONE.value
    elif action == HeadAction.LEARN and lesson.rewarded:
        action = HeadAction.REINFORCE.value

    if rule.traces:
        state.head_anneal[slot] = anneal
    state.head_action[slot], state.head_expert[slot] = action, expert
    state.head_label[slot], state.head_rival[slot] = label, rival
    state.head_step[slot] = (error << constants.MAX_ANNEAL) >> anneal
    copy(state.head_row[slot], row)
    copy(state.head_activity[slot], activity)
    for unit in range(rule.hidden):
        state.head_slope[slot, unit] = _edges_passed(abs(activity[unit]), constants.SLOPE_EDGES)


@kernel
def _reset(rule: Rule, patterns: Patterns, state: State, expert: int) -> None:
    for unit in range(rule.hidden):
        copy(state.hidden[expert, unit], patterns.hidden[unit])
    for label in range(rule.classes):
        copy(state.output[expert, label], patterns.output[label])
        if rule.feedback_learns:
            copy(state.feedback[expert, label], patterns.output[label])


@kernel
def update_head(rule: Rule, patterns: Patterns, state: State, slot: int, dither: int, credit: int) -> int:
    """Apply the update that waits in `slot`. Returns how many values saturated."""
    expert, action = state.head_expert[slot], state.head_action[slot]
    reinforces = rule.traces and action == HeadAction.REINFORCE
    if action == HeadAction.RESET:
        _reset(rule, patterns, state, expert)
    if action != HeadAction.LEARN and not reinforces:
        return 0

    label, rival, step = state.head_label[slot], state.head_rival[slot], int(state.head_step[slot])
    if reinforces:
        wanted = ((credit + _HALF) << constants.MAX_ANNEAL) >> state.head_anneal[slot]
        step = (wanted - step) >> constants.REINFORCE_SHIFT
    rival_step, saturations, bits = 0 if reinforces else -step, 0, rule.head_bits
    for unit in range(rule.hidden):
        own, slope = patterns.feedback[label, unit], state.head_slope[slot, unit]
        if rule.feedback_learns:
            total = state.feedback[expert, label, unit] * step + state.feedback[expert, rival, unit] * rival_step
            change = saturate(total >> rule.logit_shift, constants.LEARNED_STEP_BITS)
        else:
            change = own * step if reinforces or own != patterns.feedback[rival, unit] else 0
        if change and slope != constants.FLAT_SLOPE:
            weights, inputs = state.hidden[expert, unit], state.head_row[slot]
            saturations += nudge(weights, change >> slope, inputs, rule.hidden_update_shift, dither, bits)
    for layer in range(1 + rule.feedback_learns):
        weights, activity = state.feedback[expert] if layer else state.output[expert], state.head_activity[slot]
        saturations += nudge(weights[label], step, activity, rule.output_update_shift, dither, bits)
        saturations += nudge(weights[rival], rival_step, activity, rule.output_update_shift, dither, bits)
    return saturations
