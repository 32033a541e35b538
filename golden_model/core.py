"""The learning rule for one row, from its words to its result. Each step is a function in the file of that name.

These are plain Python functions, which Numba also compiles. `backend.GoldenCore` runs them over many rows.
"""

from __future__ import annotations

from typing import Any

from prizma.fixed_point.jit import kernel
from prizma.golden_model.gate import NOBODY, best_expert, bid_margin, compete, is_unusual, place_bids
from prizma.golden_model.head.classifier import apply_head_update, classify, teach_head
from prizma.golden_model.head.verdict import logit_margin
from prizma.golden_model.input.context import Context, read_context
from prizma.golden_model.input.lift import lift_row
from prizma.golden_model.input.scaling import scale_row
from prizma.golden_model.machine import Machine
from prizma.golden_model.novelty import count_streak, follow_drift, judge, track_threshold
from prizma.golden_model.phase_detector import Decision, decide, is_calm, wait
from prizma.golden_model.recogniser.centres import search_centres
from prizma.golden_model.recogniser.energy import measure_energy
from prizma.golden_model.recogniser.error_neurons import forward_pass
from prizma.golden_model.recogniser.lattice import measure_lattice, whiten
from prizma.golden_model.recogniser.muting import mute
from prizma.golden_model.recogniser.settling import settle
from prizma.golden_model.sampling import jitter_bids, seed_of
from prizma.golden_model.sequencer import advance, apply_update, queue_update
from prizma.spec.frames import RowKind, Saturations
from prizma.spec.rule import NORMAL, WATCHED, Role
from prizma.spec.state import Words


@kernel
def process_row(machine: Machine, words: Words, tag: Any, result: Any) -> Saturations:
    """Answer a row into `result`, and then learn from it. `tag` and `result` are records of `frames`."""
    kind, label = tag["kind"], tag["label"] + 0  # The sum widens it, as the compiled steps expect.
    context, learns = read_context(machine.rule, words), kind != RowKind.UNLABELLED
    in_input = take_input(machine, words, context)
    in_bids = bid(machine, context)
    best = pick_best(machine, result)
    decision = route(machine, best, label, learns, context.missing == 0, result)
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
        if rule.mutes:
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
    judge(machine, best, result)
    by_bids = best != NOBODY and not machine.rule.hidden and not machine.rule.regimes  # A head has its own margin.
    result["margin"] = bid_margin(machine, best) if by_bids else 0
    return max(best, 0)


@kernel
def route(machine: Machine, best: int, label: int, learns: bool, whole: bool, result: Any) -> Decision:
    """Decide who learns the row, and bring up to date what judges the next. A detector names its regime here."""
    rule, surprise, novel = machine.rule, int(result["surprise"]) + 0, bool(result["novel"])
    if not (learns or rule.regimes):
        return wait(best, False)
    contest = compete(machine, label if learns else WATCHED, learns)
    watched = rule.regimes > 0 and contest.group != NORMAL
    if rule.regimes:
        known = watched and novel and contest.winner != NOBODY and not is_unusual(machine, contest.winner)
        result["label"], result["expert"] = known, contest.winner if known else best
    if not learns:
        return wait(best, False)
    if rule.threshold_shift and whole and not watched and is_calm(machine, contest):
        track_threshold(machine, surprise, novel)
    if rule.regimes:
        follow_drift(machine, best, surprise, novel)
        result["alarm"] = count_streak(machine, watched and novel)
    return decide(machine, contest, whole, novel)


@kernel
def answer(machine: Machine, best: int, decision: Decision, result: Any) -> None:
    """By the head of the expert that the row is routed to, or with no heads by the class of the best expert."""
    result["full"] = decision.full
    if machine.rule.hidden:
        result["expert"], result["label"] = decision.expert, classify(machine, decision.expert)
        result["margin"] = logit_margin(machine.signals.logits)
    elif not machine.rule.regimes:
        result["expert"], result["label"] = best, best // machine.rule.group_size


@kernel
def learn(machine: Machine, decision: Decision, kind: int, label: int, context: Context) -> tuple[int, int]:
    """Queue this row's updates, and apply the oldest. Returns how many values saturated in a recogniser and a head."""
    queue_update(machine, decision)
    if machine.rule.hidden:
        teach_head(machine, decision, kind, label, context.reward)
    dither = advance(machine)
    return apply_update(machine, dither), apply_head_update(machine, dither) if machine.rule.hidden else 0
