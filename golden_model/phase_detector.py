"""Decides what a labelled row does to the pool: learn, wait, recruit, drop a recruit, or consolidate.

alarm = clamp(alarm + (clip(surprise) - spread / 2 - slack) / patience, 0, threshold)
balance += 7 if the recruit won, else -1
level += (energy - level) / n,  spread += (|clip(surprise)| - spread) / n,  with n about age / 8

At most one expert's record changes on a row. A row with a missing module can teach a head, and nothing else.
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.arithmetic import bit_length, clamp
from prizma.fixed_point.jit import kernel
from prizma.golden_model.gate import NOBODY, Contest, is_novel, is_young, surprise_of
from prizma.spec import rule as constants
from prizma.spec.rule import HeadAction, Role, Rule
from prizma.spec.state import State, Words


class Decision(NamedTuple):
    expert: int  # the one that the row is routed to
    age: int  # its age with this row, or 0 if its recogniser does not learn the row
    head_action: int
    full: bool  # the alarm stands and no expert is free


@kernel
def _clip(surprise: int) -> int:
    return clamp(surprise, -constants.SURPRISE_CLIP, constants.SURPRISE_CLIP)


@kernel
def _start_record(state: State, expert: int, role: Role, age: int) -> None:
    state.role[expert], state.age[expert] = role.value, age
    state.level[expert] = state.spread[expert] = 0


@kernel
def _recruit(state: State, group: int, expert: int, role: Role) -> Decision:
    _start_record(state, expert, role, 1)
    state.cusum[group] = state.balance[group] = 0
    return Decision(expert, 1, HeadAction.RESET.value, False)


@kernel
def _wait(expert: int, full: bool) -> Decision:
    return Decision(expert, 0, HeadAction.NONE.value, full)


@kernel
def _learn(state: State, expert: int, energies: Words, full: bool) -> Decision:
    if state.role[expert] == Role.FROZEN:
        return _wait(expert, full)
    if state.role[expert] == Role.CONSOLIDATED:
        return Decision(expert, 0, HeadAction.LEARN.value, full)
    shift = clamp(bit_length(state.age[expert]) - constants.LEVEL_WARM_UP, 0, constants.LEVEL_SHIFT)
    distance = abs(_clip(surprise_of(state, expert, energies)))
    state.level[expert] += ((energies[expert] << constants.LEVEL_SHIFT) - state.level[expert]) >> shift
    state.spread[expert] += ((distance << constants.LEVEL_SHIFT) - state.spread[expert]) >> shift
    state.age[expert] = age = min(state.age[expert] + 1, constants.MAX_AGE)
    return Decision(expert, age, HeadAction.LEARN.value, full)


@kernel
def _judge_recruit(rule: Rule, state: State, group: int, contest: Contest) -> bool:
    """Advance the recruit's probation. Returns whether it stays."""
    recruit, won = contest.recruit, contest.winner == contest.recruit
    challenger = state.role[recruit] == Role.CHALLENGER
    balance = state.balance[group] + (constants.BALANCE_PER_WIN if won else -1)
    state.balance[group] = balance = clamp(balance, -constants.BALANCE_LIMIT, constants.BALANCE_LIMIT * challenger)
    due = won and state.age[recruit] >= rule.probation_rows * (2 if challenger else 1)
    if balance == -constants.BALANCE_LIMIT or (due and challenger and balance <= constants.CHALLENGE_MARGIN):
        _start_record(state, recruit, Role.ERASED, 0)
        state.settled[group] = challenger
        return False
    if due:
        state.role[recruit] = Role.ACTIVE.value
    return True


@kernel
def decide(rule: Rule, state: State, group: int, contest: Contest, energies: Words, whole: bool) -> Decision:
    winner, recruit = contest.winner, contest.recruit
    if winner == NOBODY:
        return _recruit(state, group, contest.vacancy, Role.ACTIVE)
    surprise = surprise_of(state, winner, energies)
    if not whole:
        teaches = state.role[winner] != Role.FROZEN and not is_novel(state, winner, surprise)
        return Decision(winner, 0, HeadAction.LEARN.value, False) if teaches else _wait(winner, False)
    if is_young(rule, state, winner):
        return _learn(state, winner, energies, False)

    threshold = state.alarm_threshold[0]
    slack = (state.spread[winner] >> (constants.LEVEL_SHIFT + 1)) + state.alarm_slack[0]
    patience = rule.patience_shift if state.role[winner] >= Role.CONSOLIDATED else 0
    evidence = (_clip(surprise) >> patience) - (slack >> patience)
    state.cusum[group] = alarm = clamp(state.cusum[group] + evidence, 0, threshold)
    alarmed = alarm == threshold
    role = Role.PROVISIONAL if rule.probation_rows else Role.ACTIVE
    if alarmed and recruit == NOBODY and contest.vacancies:
        return _recruit(state, group, contest.vacancy, role)
    if alarmed and recruit != NOBODY and state.role[recruit] == Role.CHALLENGER:
        return _recruit(state, group, recruit, role)

    full = alarmed and recruit == NOBODY
    if recruit != NOBODY:
        if not _judge_recruit(rule, state, group, contest):
            return _wait(winner, full)
    elif state.role[winner] == Role.ACTIVE and 0 < state.mastery_rows[0] <= state.age[winner]:
        # One vacancy is kept back from challengers, for a domain yet to come.
        if rule.load_balancing and contest.vacancies > 1 and not state.settled[group]:
            return _recruit(state, group, contest.vacancy, Role.CHALLENGER)
        state.role[winner], state.settled[group] = Role.CONSOLIDATED.value, False

    in_doubt = is_novel(state, winner, surprise) or alarm >= threshold >> 1
    if rule.plasticity_window and in_doubt and winner != recruit:
        return _wait(winner, full)
    return _learn(state, winner, energies, full)
