import numpy as np
import pytest
from amaranth import Module
from blocks import BlockBench, draw_state, draw_words, format_of
from pools import contest_fields, draw_energies, draw_pool
from support import BY_CLASS, BY_DOMAIN, DETECTOR, LATTICE, RADIAL, plain_machine

from prizma.golden_model.core import pick_best
from prizma.golden_model.gate import NOBODY, best_expert, compete, place_bids, surprise_of
from prizma.rtl.gate import Gate, job_holds
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.frames import MARGIN, RowKind
from prizma.spec.rule import MAX_AGE, WATCHED, Role

CONFIGS = {
    "one group": BY_DOMAIN.replace(false_alarm_rate=0),
    "groups, one chunk": BY_CLASS.replace(classes=4, experts=12, lanes=5),
    "lone experts": RADIAL.replace(false_alarm_rate=0),
    "long tokens": BY_CLASS.replace(features=12, lanes=1, classes=2, experts=4),
    "credit for youth": LATTICE.replace(experts=9, lanes=3),
    "detector": DETECTOR.replace(experts=8, lanes=5),
}
ROWS = 30
POOLS = {"drawn": 0, "drawn again": 1, "twins": 2, "nobody may answer": 3, "one class": 4}
# Bids that lie these distances apart meet both edges of the margin's saturation.
FAR = [0, 1, MARGIN.highest - 1, MARGIN.highest, MARGIN.highest + 1, MARGIN.highest + 2, 3 * MARGIN.highest]


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize("pool", POOLS)
def test_the_least_bid_answers_and_the_least_rank_wins_its_group(config, pool):
    random = np.random.default_rng(POOLS[pool])
    state = draw_state(random, config, "novelty_margin")
    draw_pool(random, config, state)
    if pool == "drawn" and config.detects:  # An unknown regime's expert is young only if it learned the last row.
        state.role[-3:], state.age[-3:], state.last_winner[:] = Role.ACTIVE, 3, config.experts - 2
    if pool == "twins":
        state.role[:], state.level[:], state.absence[:] = Role.CONSOLIDATED, state.level[0], 0
    if pool == "nobody may answer":
        state.role[:] %= Role.PROVISIONAL
    if pool == "one class":
        state.role[:-1], state.role[-1] = state.role[:-1] % Role.PROVISIONAL, Role.ACTIVE
    if (
        pool == "drawn" and config.centres and not config.detects
    ):  # Ages within the table of credits, at its end, and far past it.
        state.role[:], state.age[:] = Role.ACTIVE, [1, 5, 12, 30, 31, 32, 33, 64 + 2, MAX_AGE - 30]
    bench, machine, m = BlockBench(config, state), plain_machine(config, state), Module()
    m.submodules.experts, m.submodules.groups = stores = [bench.parts.store(name, 1) for name in ("experts", "groups")]
    m.submodules.gate = gate = Gate(config, bench.parts, *stores)
    signals, measured, chunks, cycle = machine.signals, gate.measurements, chunks_of(config), 1
    bench.scramble(measured.energy, measured.log_det, gate.offset)
    closed, popped = bench.watch(gate.source.valid), bench.watch(gate.tickets.ready)
    for _ in range(ROWS):
        draw_energies(random, machine)
        signals.log_dets[:] = draw_words(random, format_of(measured.log_det), config.experts)
        offsets = random.integers(-300, 300, config.experts) * (random.random() < 0.3)
        place_bids(machine)
        if random.random() < 0.4:
            offsets = random.choice(FAR, config.experts) - signals.bids
        ticket = {"kind": RowKind(int(random.random() < 0.8)), "label": random.integers(config.classes)}
        bench.drive(gate.tickets.payload, cycle, ticket, config.experts * chunks)
        for expert in range(config.experts):
            bench.drive(measured.soon, cycle - 1, 1)
            bench.drive(measured.energy, cycle, signals.energies[expert], chunks)
            bench.drive(measured.log_det, cycle, signals.log_dets[expert], chunks)
            bench.drive(gate.offset, cycle + 2, offsets[expert], chunks)
            cycle += chunks
        signals.bids[:] += offsets
        result, closes = {}, cycle - chunks + Gate.latency
        best, margin = pick_best(machine, result), result.pop("margin")
        result |= {"expert": best, "label": best // machine.rule.group_size}
        if config.false_alarm_rate:  # The threshold and the drift come after the gate.
            nobody = best_expert(machine) == NOBODY
            result |= {"novel": nobody, "surprise": 0 if nobody else surprise_of(machine, best)}
        bench.expect(gate.source.valid, closes, 1)
        bench.expect(gate.source.payload.result, closes, result, job_holds(config))
        if not (config.hidden or config.detects):
            assert margin == {"nobody may answer": 0, "one class": MARGIN.highest}.get(pool, margin)
            bench.expect(gate.margin, closes + Gate.margin_lag, margin, chunks)
        bench.expect(gate.source.payload.ticket, closes, ticket, job_holds(config))
        if ticket["kind"] == RowKind.LABELLED:
            cycle += Gate.latency  # as the sequencer pauses for the update
            bench.expect(
                gate.contest, closes, contest_fields(machine, compete(machine, ticket["label"], True)), Gate.latency
            )
        elif config.detects:
            bench.expect(gate.contest, closes, contest_fields(machine, compete(machine, WATCHED, False)))
    bench.run(m)
    bench.check_state(machine)
    assert sum(closed) == sum(popped) == ROWS
