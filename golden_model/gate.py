"""The winner-take-all gate. The least bid wins, and ties go to the lowest index.

surprise = energy - level
bid = energy + |surprise| / 4 - youth,  with youth about 12 / age octaves for a new expert that has centres
margin = the least bid of any other class - the least bid

Every expert bids for the answer. The experts that may learn a row form its group: those of its class, or the whole
pool if experts stand for domains. They compete a second time, with handicaps, to learn it.

In a detector only normal experts answer. Those of unknown regimes compete for every row that is not known to be normal.
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.jit import kernel
from prizma.golden_model.machine import Machine
from prizma.spec import rule as constants
from prizma.spec.frames import GREATEST_MARGIN
from prizma.spec.rule import Role
from prizma.spec.state import State

NOBODY = -1
_HEAD_START = 1 << 32  # more than any bid


class Contest(NamedTuple):
    """The outcome within one group. Each expert named here may be NOBODY."""

    group: int
    winner: int
    young: bool  # the winner learns whatever its surprise
    recruit: int  # the expert that is on probation, as a challenger or a provisional one
    vacancy: int  # the first free expert
    vacancies: int


@kernel
def surprise_of(machine: Machine, expert: int) -> int:
    return int(machine.signals.energies[expert] - (machine.state.level[expert] >> constants.LEVEL_SHIFT))


@kernel
def is_unusual(machine: Machine, expert: int) -> bool:
    """By the expert's own spread."""
    spread = machine.state.spread[expert] >> constants.LEVEL_SHIFT
    return bool(surprise_of(machine, expert) > constants.NOVELTY_SPREADS * spread + machine.state.novelty_margin[0])


@kernel
def _is_young(machine: Machine, expert: int) -> bool:
    return bool(machine.state.age[expert] < machine.rule.young_rows and machine.state.role[expert] <= Role.ACTIVE)


@kernel
def place_bids(machine: Machine) -> None:
    for expert in range(machine.rule.experts):
        surprise = surprise_of(machine, expert)
        size = ~surprise if surprise < 0 else surprise  # One short for a negative surprise, which saves an adder.
        bid, age = machine.signals.energies[expert] + (size >> constants.SURPRISE_SHIFT), machine.state.age[expert]
        credits = machine.patterns.youth
        machine.signals.bids[expert] = bid - (credits[age] if age < len(credits) else 0)


@kernel
def best_expert(machine: Machine) -> int:
    """The one with the least bid, of those that may answer."""
    best, least = NOBODY, 0
    for expert in range(machine.rule.experts):
        role = machine.state.role[expert]
        unknown = machine.rule.regimes and expert >= machine.rule.group_size and role != Role.APPROVED
        if role > Role.CHALLENGER and not unknown and (best == NOBODY or machine.signals.bids[expert] < least):
            best, least = expert, machine.signals.bids[expert]
    return best


@kernel
def bid_margin(machine: Machine, best: int) -> int:
    """How far the nearest other class bid above the `best` expert. It saturates, as it does if there is none."""
    bids, size, margin = machine.signals.bids, machine.rule.group_size, GREATEST_MARGIN
    first = best - best % size
    for expert in range(machine.rule.experts):
        if machine.state.role[expert] > Role.CHALLENGER and not first <= expert < first + size:
            margin = min(margin, bids[expert] - bids[best])
    return margin


@kernel
def _handicap(state: State, group: int, expert: int) -> int:
    """Update how long the expert has been losing, and return what counts against its bid."""
    if state.role[expert] < Role.CHALLENGER:
        state.absence[expert] = 0
    elif expert == state.last_winner[group]:
        state.absence[expert] = max(0, state.absence[expert] - constants.ABSENCE_REFUND)
    else:
        state.absence[expert] = min(constants.MAX_ABSENCE, state.absence[expert] + 1)
    if state.role[expert] == Role.CHALLENGER:
        return int(state.balance[group] >> constants.BALANCE_SHIFT)
    return int(state.absence[expert] << constants.ABSENCE_SHIFT)


@kernel
def compete(machine: Machine, label: int, learns: bool) -> Contest:
    """Pick the expert that learns the row. A young one wins outright, and a long absence counts against the rest.

    Unknown regimes come and go, so among those an expert is young only while it learns row after row.
    """
    rule, state = machine.rule, machine.state
    group = label if rule.groups > 1 else 0
    unknown = rule.regimes and group == constants.WATCHED
    winner = recruit = vacancy = NOBODY
    vacancies = least = 0
    winner_is_young = False
    for expert in range(group * rule.group_size, (group + 1) * rule.group_size):
        handicap = _handicap(state, group, expert) if rule.group_size > 1 and not unknown else 0
        if state.role[expert] < Role.CHALLENGER:
            vacancy = vacancy if vacancies else expert
            vacancies += 1
        elif not (rule.regimes and state.role[expert] == Role.APPROVED):
            if state.role[expert] <= Role.PROVISIONAL and rule.probation_rows:
                recruit = expert
            young = _is_young(machine, expert) and (not unknown or (learns and expert == state.last_winner[group]))
            bid = machine.signals.bids[expert] + handicap - _HEAD_START * young
            if winner == NOBODY or bid < least:
                winner, least, winner_is_young = expert, bid, young
    return Contest(group, winner, winner_is_young, recruit, vacancy, vacancies)
