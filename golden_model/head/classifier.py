"""An expert's head: a classifier with one hidden layer, for configs whose experts stand for domains."""

from __future__ import annotations

from prizma.fixed_point.jit import kernel
from prizma.golden_model.head.feedback import feed_back, reset_feedback
from prizma.golden_model.head.layers import Command, hidden_layer, output_layer, reset_layer, update_outputs
from prizma.golden_model.head.neuromodulator import judge_answer, reinforced_step, take_reward
from prizma.golden_model.head.verdict import best_class, judge_label, queue_head_update
from prizma.golden_model.machine import Machine
from prizma.golden_model.phase_detector import Decision
from prizma.spec.frames import RowKind
from prizma.spec.rule import HeadAction


@kernel
def classify(machine: Machine, expert: int) -> int:
    hidden_layer(machine, expert, machine.signals.beliefs[machine.signals.belief_of[expert]])
    output_layer(machine, expert)
    return best_class(machine.signals.logits)


@kernel
def teach_head(machine: Machine, decision: Decision, kind: int, label: int, reward: int) -> None:
    """Queue the update for the row that `classify` has just answered."""
    logits, rewarded = machine.signals.logits, kind == RowKind.REWARDED
    if machine.rule.traces:
        take_reward(machine.state, decision.expert, rewarded, reward)
    verdict = judge_answer(logits, reward) if rewarded else judge_label(logits, label)
    queue_head_update(machine, decision.expert, decision.head_action, verdict)


@kernel
def apply_head_update(machine: Machine, dither: int) -> int:
    """From the slot at the cursor. Returns how many weights saturated."""
    state, slot = machine.state, machine.state.cursor[0]
    expert, action = state.head_expert[slot], state.head_action[slot]
    if action == HeadAction.RESET:
        reset_layer(state.hidden[expert], machine.patterns.hidden)
        reset_layer(state.output[expert], machine.patterns.output)
        reset_feedback(machine, expert)
    if action == HeadAction.RESET or action == HeadAction.NONE:
        return 0
    step, rival_step = state.head_step[slot], -state.head_step[slot]
    if action == HeadAction.REINFORCE:
        step, rival_step = reinforced_step(machine, slot), 0
    command = Command(expert, state.head_label[slot], state.head_rival[slot], step, rival_step, slot, dither)
    return feed_back(machine, command) + update_outputs(machine, command, state.output[expert])
