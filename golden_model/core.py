"""The learning rule for one row, from its words to its result. Each step is a function in the file of that name.

These are plain Python functions, which Numba also compiles. `backend.GoldenCore` runs them over many rows.
"""

from __future__ import annotations

from typing import Any

from prizma.fixed_point.jit import kernel
from prizma.golden_model.gate import NOBODY, best_expert, bid_margin, compete, is_novel, place_bids, surprise_of
from prizma.golden_model.head.classifier import apply_head_update, classify, teach_head
from prizma.golden_model.head.verdict import logit_margin
from prizma.golden_model.input.context import Context, read_context
from prizma.golden_model.input.lift import lift_row
from prizma.golden_model.input.scaling import scale_row
from prizma.golden_model.machine import Machine
from prizma.golden_model.phase_detector import Decision, decide, wait
from prizma.golden_model.recogniser.centres import search_centres
from prizma.golden_model.recogniser.energy import measure_energy
from prizma.golden_model.recogniser.error_neurons import forward_pass
from prizma.golden_model.recogniser.lattice import measure_lattice, whiten
from prizma.golden_model.recogniser.muting import mute
from prizma.golden_model.recogniser.settling import settle
from prizma.golden_model.sampling import jitter_bids, seed_of
from prizma.golden_model.sequencer import advance, apply_update, queue_update
from prizma.spec.frames import RowKind, Saturations
from prizma.spec.rule import Role
from prizma.spec.state import Words


@kernel
def process_row(machine: Machine, words: Words, tag: Any, result: Any) -> Saturations:
    """Answer a row into `result`, and then learn from it. `tag` and `result` are records of `frames`."""
    kind, label = tag["kind"], tag["label"] + 0  # The sum widens it, as the compiled steps expect.
    context, learns = read_context(machine.rule, words), kind != RowKind.UNLABELLED
    in_input = take_input(machine, words, context)
    in_bids = bid(machine, context)
    best = pick_best(machine, result)
    decision = decide(machine, compete(machine, label), context.missing == 0) if learns else wait(best, False)
    answer(machine, best, decision, result)
    in_update, in_head = learn(machine, decision, kind, label, context) if learns else (0, 0)
    return Saturations(in_input, in_bids + in_update, in_head)


@kernel
def take_input(machine: Machine, words: Words, context: Context) -> int:
    """Set the row that the experts see. Returns how many values saturated."""
    saturations = scale_row(machine, words[machine.rule.has_context :], context.missing)
    return saturations + (lift_row(machine) if machine.rule.lifts else 0)


@kernel
def bid(machine: Machine, context: Context) -> int:
    """Let every expert measure the row and bid on it. Returns how many values saturated."""
    rule = machine.rule
    seed = seed_of(machine, context.draw) if rule.samples else 0
    if rule.settle_steps:
        settle(machine, context.missing, seed)
    experts = machine.signals.bidders[: _list_bidders(machine)]
    saturations = _measure(machine, experts)
    place_bids(machine)
    if rule.samples:
        jitter_bids(machine, seed)
    return saturations


@kernel
def _measure(machine: Machine, experts: Words) -> int:
    """Set each expert's energy. Returns how many values saturated."""
    rule, row = machine.rule, machine.signals.beliefs[0]
    if rule.lattice:
        mute(machine, row)
        row = machine.signals.heard
        saturations = whiten(machine, experts, row)
        for expert in experts:
            measure_lattice(machine, expert)
    else:
        saturations = forward_pass(machine, experts)
        for expert in experts:
            measure_energy(machine, expert)
    if rule.centres:
        search_centres(machine, row)
    return saturations


@kernel
def _list_bidders(machine: Machine) -> int:
    """Returns how many. The RTL measures unused experts too, but they cannot win, and zero weights saturate nothing."""
    experts, count = machine.signals.bidders, 0
    for expert in range(machine.rule.experts):
        experts[count] = expert
        count += machine.state.role[expert] != Role.UNUSED
    return count


@kernel
def pick_best(machine: Machine, result: Any) -> int:
    """The expert with the least bid, whose figures go in the result. Until there is one, expert 0 stands in."""
    best = best_expert(machine)
    result["surprise"] = 0 if best == NOBODY else surprise_of(machine, best)
    result["novel"] = best == NOBODY or is_novel(machine, best)
    result["margin"] = 0 if best == NOBODY or machine.rule.hidden else bid_margin(machine, best)  # A head has its own.
    return max(best, 0)


@kernel
def answer(machine: Machine, best: int, decision: Decision, result: Any) -> None:
    """By the head of the expert that the row is routed to, or with no heads by the class of the best expert."""
    result["full"] = decision.full
    if machine.rule.hidden:
        result["expert"], result["label"] = decision.expert, classify(machine, decision.expert)
        result["margin"] = logit_margin(machine.signals.logits)
    else:
        result["expert"], result["label"] = best, best // machine.rule.group_size


@kernel
def learn(machine: Machine, decision: Decision, kind: int, label: int, context: Context) -> tuple[int, int]:
    """Queue this row's updates, and apply the oldest. Returns how many values saturated in a recogniser and a head."""
    queue_update(machine, decision)
    if machine.rule.hidden:
        teach_head(machine, decision, kind, label, context.reward)
    dither = advance(machine)
    return apply_update(machine, dither), apply_head_update(machine, dither) if machine.rule.hidden else 0
