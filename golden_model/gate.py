"""The winner-take-all gate. The least bid wins, and ties go to the lowest index.

surprise = energy - level
bid = energy + |surprise| / 4 + jitter

Every expert bids for the answer. Those of a labelled row's group also compete to learn it, with a handicap.
With a temperature, the jitter makes the winner a sample from the softmax of the negated bids.
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.arithmetic import next_draw
from prizma.fixed_point.generator import GENERATOR_BITS
from prizma.fixed_point.jit import kernel
from prizma.spec import rule as constants
from prizma.spec.rule import Role, Rule
from prizma.spec.state import State, Words

NOBODY = -1


class Contest(NamedTuple):
    """The outcome within one group. Each expert named here may be NOBODY."""

    winner: int
    recruit: int  # the challenger or provisional expert
    vacancy: int  # the first free expert
    vacancies: int


@kernel
def surprise_of(state: State, expert: int, energies: Words) -> int:
    return int(energies[expert] - (state.level[expert] >> constants.LEVEL_SHIFT))


@kernel
def place_bids(rule: Rule, jitter: Words, state: State, energies: Words, seed: int, bids: Words) -> None:
    draw = seed ^ (1 << GENERATOR_BITS) - 1  # Settling draws from the seed itself.
    for expert in range(rule.experts):
        surprise = surprise_of(state, expert, energies)
        size = ~surprise if surprise < 0 else surprise  # One short for a negative surprise, which saves an adder.
        bids[expert] = energies[expert] + (size >> constants.SURPRISE_SHIFT)
        if rule.samples:
            draw = next_draw(draw)
            bids[expert] += jitter[draw >> GENERATOR_BITS - constants.JITTER_BITS]


@kernel
def is_novel(state: State, expert: int, surprise: int) -> bool:
    spread = state.spread[expert] >> constants.LEVEL_SHIFT
    return bool(surprise > constants.NOVELTY_SPREADS * spread + state.novelty_margin[0])


@kernel
def is_young(rule: Rule, state: State, expert: int) -> bool:
    return bool(state.age[expert] < rule.young_rows and state.role[expert] <= Role.ACTIVE)


@kernel
def best_expert(rule: Rule, state: State, bids: Words) -> int:
    best, least = NOBODY, 0
    for expert in range(rule.experts):
        if state.role[expert] > Role.CHALLENGER:
            bid = bids[expert]
            if best == NOBODY or bid < least:
                best, least = expert, bid
    return best


@kernel
def class_support(rule: Rule, state: State, bids: Words, support: Words) -> None:
    """Raise each class's `support` to the negated least bid of its experts."""
    for expert in range(rule.experts):
        if state.role[expert] > Role.CHALLENGER:
            group = expert // rule.group_size
            support[group] = max(support[group], -bids[expert])


@kernel
def _handicap(state: State, group: int, expert: int) -> int:
    if expert == state.last_winner[group]:
        state.absence[expert] = max(0, state.absence[expert] - constants.ABSENCE_REFUND)
    else:
        state.absence[expert] = min(constants.MAX_ABSENCE, state.absence[expert] + 1)
    if state.role[expert] == Role.CHALLENGER:
        return int(state.balance[group] >> constants.BALANCE_SHIFT)
    return int(state.absence[expert] << constants.ABSENCE_SHIFT)


@kernel
def compete(rule: Rule, state: State, group: int, bids: Words) -> Contest:
    """Pick the expert that learns the row. A young one wins outright; a long absence counts against the rest."""
    winner = recruit = vacancy = NOBODY
    vacancies = least = 0
    for expert in range(group * rule.group_size, (group + 1) * rule.group_size):
        role = state.role[expert]
        if role < Role.CHALLENGER:
            vacancy = vacancy if vacancies else expert
            vacancies += 1
            if rule.group_size > 1:
                state.absence[expert] = 0
            continue
        if role <= Role.PROVISIONAL and rule.probation_rows:
            recruit = expert
        bid = int(bids[expert])
        if rule.group_size > 1:
            bid += _handicap(state, group, expert)
        if is_young(rule, state, expert):
            bid -= 1 << 32
        if winner == NOBODY or bid < least:
            winner, least = expert, bid
    return Contest(winner, recruit, vacancy, vacancies)
