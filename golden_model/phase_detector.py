"""Decides what a row does to the pool of experts: learn, wait, recruit, drop a recruit, or consolidate.

cusum = clamp(cusum + (clip(surprise) - spread / 2 - slack) / patience, 0, threshold)
balance += 7 if the recruit won, else -1
level += (energy - level) / n,  spread += (|clip(surprise)| - spread) / n,  with n about age / 8

The CUSUM (cumulative sum) reaches its threshold when surprise lasts, which marks a new domain.
At most one expert's record changes on a row.
A detector's watched row can teach only an unknown regime's expert, and only if it is novel.
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.arithmetic import bit_length, clamp
from prizma.fixed_point.jit import kernel
from prizma.golden_model.gate import NOBODY, Contest, is_unusual, surprise_of
from prizma.golden_model.machine import Machine
from prizma.spec import rule as constants
from prizma.spec.rule import HeadAction, Role
from prizma.spec.state import State


class Decision(NamedTuple):
    expert: int  # the one that the row is routed to
    age: int  # its age with this row: 1 for a recruit, and 0 if its recogniser does not learn the row
    head_action: int
    full: bool  # the CUSUM is at its threshold, and no expert is free


@kernel
def _clipped_surprise(machine: Machine, expert: int) -> int:
    return clamp(surprise_of(machine, expert), -constants.SURPRISE_CLIP, constants.SURPRISE_CLIP)


@kernel
def _start_record(machine: Machine, expert: int, role: Role, age: int) -> None:
    state = machine.state
    state.role[expert], state.age[expert] = role.value, age
    state.level[expert], state.spread[expert] = machine.rule.first_level << constants.LEVEL_SHIFT, 0


@kernel
def _recruit(machine: Machine, group: int, expert: int, role: Role) -> Decision:
    state = machine.state
    _start_record(machine, expert, role, 1)
    state.cusum[group] = state.balance[group] = 0
    return Decision(expert, 1, HeadAction.RESET.value, False)


@kernel
def wait(expert: int, full: bool) -> Decision:
    """The expert answers the row, and learns nothing from it."""
    return Decision(expert, 0, HeadAction.NONE.value, full)


@kernel
def _teach_head(state: State, expert: int, full: bool) -> Decision:
    return (
        wait(expert, full) if state.role[expert] == Role.FROZEN else Decision(expert, 0, HeadAction.LEARN.value, full)
    )


@kernel
def _learn(machine: Machine, expert: int, full: bool) -> Decision:
    """Update the expert's record, unless its recogniser has stopped learning."""
    state, energy = machine.state, machine.signals.energies[expert]
    if state.role[expert] >= Role.CONSOLIDATED:
        return _teach_head(state, expert, full)
    shift = clamp(bit_length(state.age[expert]) - machine.rule.level_warm_up, 0, constants.LEVEL_SHIFT)
    distance = abs(_clipped_surprise(machine, expert))
    state.level[expert] += ((energy << constants.LEVEL_SHIFT) - state.level[expert]) >> shift
    state.spread[expert] += ((distance << constants.LEVEL_SHIFT) - state.spread[expert]) >> shift
    state.age[expert] = age = min(state.age[expert] + 1, constants.MAX_AGE)
    return Decision(expert, age, HeadAction.LEARN.value, full)


@kernel
def _update_cusum(machine: Machine, contest: Contest) -> int:
    state, group, winner = machine.state, contest.group, contest.winner
    slack = (state.spread[winner] >> (constants.LEVEL_SHIFT + 1)) + state.alarm_slack[0]
    patience = machine.rule.patience_shift if state.role[winner] >= Role.CONSOLIDATED else 0
    evidence = (_clipped_surprise(machine, winner) >> patience) - (slack >> patience)
    state.cusum[group] = cusum = clamp(state.cusum[group] + evidence, 0, state.alarm_threshold[0])
    return cusum


@kernel
def _survives_probation(machine: Machine, contest: Contest) -> bool:
    """Update the recruit's balance of wins, and then drop it, confirm it, or leave it on probation."""
    state, group, recruit = machine.state, contest.group, contest.recruit
    won, challenger = contest.winner == recruit, state.role[recruit] == Role.CHALLENGER
    balance = state.balance[group] + (constants.BALANCE_PER_WIN if won else -1)
    state.balance[group] = balance = clamp(balance, -constants.BALANCE_LIMIT, constants.BALANCE_LIMIT * challenger)
    due = won and state.age[recruit] >= machine.rule.probation_rows * (2 if challenger else 1)
    if balance == -constants.BALANCE_LIMIT or (due and challenger and balance <= constants.CHALLENGE_MARGIN):
        _start_record(machine, recruit, Role.ERASED, 0)
        state.settled[group] = challenger
        return False
    if due:
        state.role[recruit] = Role.ACTIVE.value
    return True


@kernel
def _weigh_evidence(machine: Machine, contest: Contest, may_recruit: bool) -> Decision:
    """For a whole row whose winner is no longer young."""
    rule, state = machine.rule, machine.state
    group, winner, _, recruit, vacancy, vacancies = contest
    cusum, threshold = _update_cusum(machine, contest), state.alarm_threshold[0]
    changed = cusum == threshold and may_recruit
    full = changed and recruit == NOBODY
    # A new domain takes a free expert, or a challenger's place. It waits while another recruit is on probation.
    if changed and (vacancies > 0 if recruit == NOBODY else state.role[recruit] == Role.CHALLENGER):
        role = Role.PROVISIONAL if rule.probation_rows else Role.ACTIVE
        return _recruit(machine, group, vacancy if recruit == NOBODY else recruit, role)

    if recruit != NOBODY:
        if not _survives_probation(machine, contest):
            return wait(winner, full)
    elif state.role[winner] == Role.ACTIVE and 0 < state.mastery_rows[0] <= state.age[winner]:
        # One vacancy is kept back from challengers, for a domain yet to come.
        if rule.load_balancing and vacancies > 1 and not state.settled[group]:
            return _recruit(machine, group, vacancy, Role.CHALLENGER)
        state.role[winner], state.settled[group] = Role.CONSOLIDATED.value, False

    in_doubt = cusum >= threshold >> 1
    if rule.regimes and group == constants.NORMAL:
        in_doubt &= vacancies > 0  # A row that is known to be normal waits only for a recruit that can come.
    else:
        in_doubt |= is_unusual(machine, winner)
    if rule.plasticity_window and in_doubt and winner != recruit:
        return wait(winner, full)
    return _learn(machine, winner, full)


@kernel
def _is_stray(machine: Machine, contest: Contest) -> bool:
    """A wide range lets a faulty reading through at full size, so such a row waits until the CUSUM says it lasts."""
    state, winner = machine.state, contest.winner
    far = surprise_of(machine, winner) >= constants.STRAY_SURPRISE and state.age[winner] >= constants.STRAY_AGE
    return bool(machine.rule.wide_range and far and state.cusum[contest.group] < state.alarm_threshold[0] >> 1)


@kernel
def _place_row(machine: Machine, contest: Contest, whole: bool, may_recruit: bool) -> Decision:
    state, winner = machine.state, contest.winner
    if winner == NOBODY:
        if may_recruit and contest.vacancies:
            return _recruit(machine, contest.group, contest.vacancy, Role.ACTIVE)
        return wait(0, may_recruit)
    if not whole:
        return wait(winner, False) if is_unusual(machine, winner) else _teach_head(state, winner, False)
    if _is_stray(machine, contest):
        _update_cusum(machine, contest)
        return wait(winner, False)
    return _learn(machine, winner, False) if contest.young else _weigh_evidence(machine, contest, may_recruit)


@kernel
def is_calm(machine: Machine, contest: Contest) -> bool:
    """Before the row is decided: its group is in a regime that it has come to know."""
    quiet = machine.state.cusum[contest.group] < machine.state.alarm_threshold[0] >> 2
    return bool(contest.winner != NOBODY and not contest.young and quiet)


@kernel
def decide(machine: Machine, contest: Contest, whole: bool, novel: bool) -> Decision:
    """A row is `whole` unless a module is missing from it. Then it can teach a head, and nothing else."""
    state = machine.state
    watched = machine.rule.regimes and contest.group == constants.WATCHED
    if watched and not novel:
        decision, state.cusum[contest.group] = wait(0, False), 0
    else:
        decision = _place_row(machine, contest, whole, not watched or state.streak[0] >= constants.LASTING_ROWS)
    state.last_winner[contest.group] = decision.expert * (decision.age > 0 or not watched)
    return decision
