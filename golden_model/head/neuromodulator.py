"""Eligibility traces: learning from rewards that come late. A head's waiting update serves as its row's trace.

modulator = reward - baseline,  baseline += modulator / 64
credit = sum over k of decay^(k-1) modulator(k rows after the update's own)
step = rate (credit - tanh(the answer's logit / 2)) / 8,  for the answer in place of a label, and with no rival

Summed over rows, that is the same change as the modulator times a decaying trace at each synapse.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import saturate
from prizma.fixed_point.jit import kernel
from prizma.golden_model.head.verdict import HALF, Verdict, anneal_of, best_class, sigmoid
from prizma.golden_model.machine import Machine
from prizma.spec.rule import BASELINE_SHIFT, CREDIT, CREDIT_SHIFT, MAX_ANNEAL, REINFORCE_SHIFT, HeadAction
from prizma.spec.state import State, Words

_CREDIT_BITS = CREDIT.bits


@kernel
def judge_answer(logits: Words, reward: int) -> Verdict:
    """For a rewarded row. Its error is only what the head expects, until the credit is known."""
    answer = best_class(logits)
    return Verdict(HeadAction.REINFORCE.value, answer, 0 if answer else 1, sigmoid(logits[answer]), reward < 0)


@kernel
def take_reward(state: State, expert: int, rewarded: bool, reward: int) -> None:
    """For each row that queues an update, whose rate is kept until its credit is known."""
    for age in range(len(state.modulator) - 1, 0, -1):
        state.modulator[age] = state.modulator[age - 1]
    state.modulator[0] = reward - (state.baseline[0] >> BASELINE_SHIFT) if rewarded else 0
    state.baseline[0] += state.modulator[0]
    state.head_anneal[state.cursor[0]] = anneal_of(state, expert)


@kernel
def credit_of_oldest(machine: Machine) -> int:
    recent, total = machine.state.modulator, 0
    for age in range(len(recent)):
        total += recent[age] * machine.patterns.trace[len(recent) - 1 - age]
    return saturate(total >> CREDIT_SHIFT, _CREDIT_BITS)


@kernel
def reinforced_step(machine: Machine, slot: int) -> int:
    wanted = ((credit_of_oldest(machine) + HALF) << MAX_ANNEAL) >> machine.state.head_anneal[slot]
    return int(wanted - machine.state.head_step[slot]) >> REINFORCE_SHIFT
