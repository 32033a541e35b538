"""Centres: running means that mark where an expert's rows lie, whatever their shape. Only the nearest moves.

distance = the least sum of |x - centre| over the expert's centres
energy = min(a lattice's energy, that of a sphere about the nearest centre) + log2(floor + distance)
centre += (x - centre) / min(wins, 32)

A lattice follows its class's latest rows and says little of older places, so there the sphere stands in for it.
A detector takes the mean of the two there, since a sphere is blind to features that stop moving together.

A centre that is nearest of all to another class's row gains a strike, and loses its strikes when it wins a row of
its own. One that has struck out is freed when its expert next learns, so a class that is merely absent keeps all.
A detector has no classes, and so no strikes.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import bit_length, log2, round_dithered
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import nearest_column
from prizma.golden_model.machine import Machine
from prizma.spec.rule import CENTRE_SHIFT, MAX_STRIKES, MAX_WINS
from prizma.spec.state import State, Words


@kernel
def search_centres(machine: Machine, row: Words) -> None:
    """Find each expert's nearest centre, and add its distance to the energy. Ties go to the lowest index."""
    rule, state, signals = machine.rule, machine.state, machine.signals
    for expert in range(rule.experts):
        distance, signals.nearest[expert] = nearest_column(state.centre[expert], row, state.wins[expert])
        signals.distances[expert] = distance = min(distance, rule.no_distance)
        term = log2(rule.distance_floor + distance)
        if rule.lattice:
            energy, sphere = signals.energies[expert], 2 * term + rule.sphere_offset
            signals.energies[expert] = min(energy, energy + sphere >> 1 if rule.regimes else sphere)
        signals.energies[expert] += term
        signals.log_dets[expert] += term


@kernel
def _worth(state: State, expert: int, index: int) -> int:
    """Below zero for a centre that has struck out, and zero for a free one."""
    return -1 if state.strikes[expert, index] >= MAX_STRIKES else int(state.wins[expert, index])


@kernel
def _weakest(machine: Machine, expert: int) -> int:
    weakest, least = 0, MAX_WINS << 1
    for index in range(machine.rule.centres):
        worth = _worth(machine.state, expert, index)
        if worth < least:
            weakest, least = index, worth
    return weakest


@kernel
def _strike_rival(machine: Machine, expert: int) -> bool:
    """Returns whether the nearest centre of all was another class's, and so gained a strike."""
    rule, strikes, distances, rival = machine.rule, machine.state.strikes, machine.signals.distances, 0
    for other in range(rule.experts):
        rival = other if distances[other] < distances[rival] else rival
    wrong = distances[rival] < rule.no_distance and rival // rule.group_size != expert // rule.group_size
    if wrong:
        index = machine.signals.nearest[rival]
        strikes[rival, index] = min(strikes[rival, index] + 1, MAX_STRIKES)
    return bool(wrong)


@kernel
def _move(machine: Machine, expert: int, source: int, target: int, wins: int, row: Words, dither: int) -> None:
    """`target` becomes `source`, moved towards the row: the less, the more `wins` it has."""
    state, centres, shift = machine.state, machine.state.centre[expert], min(bit_length(wins) - 1, CENTRE_SHIFT)
    state.wins[expert, target], state.strikes[expert, target] = wins, 0
    for feature in range(machine.rule.features):
        start = centres[feature, source]
        centres[feature, target] = start + round_dithered(row[feature] - start, shift, dither)


@kernel
def update_centres(machine: Machine, expert: int, row: Words, recruited: bool, coin: int, dither: int) -> None:
    """Learn the row that `search_centres` has just measured.

    On the toss of a coin, a row that is not close to its nearest centre starts a new one, half way between the two.
    That takes a free centre, or after a mistake the one with the fewest wins.
    """
    rule, state = machine.rule, machine.state
    nearest, distance = machine.signals.nearest[expert], machine.signals.distances[expert]
    weakest, wrong = _weakest(machine, expert), not rule.regimes and _strike_rival(machine, expert)
    worth = _worth(state, expert, weakest)
    state.strikes[expert, nearest] = 0
    if recruited or distance == rule.no_distance:
        target, wins = weakest, 1
    elif coin and distance > rule.split_distance and (worth <= 0 or wrong):
        target, wins = weakest, 2
    else:
        if worth < 0 and weakest != nearest:
            state.wins[expert, weakest] = state.strikes[expert, weakest] = 0
        target, wins = nearest, min(state.wins[expert, nearest] + 1, MAX_WINS)
    _move(machine, expert, nearest, target, wins, row, dither)
