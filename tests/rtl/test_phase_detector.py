from itertools import product

import numpy as np
import pytest
from blocks import BlockBench, draw_words, format_of
from pools import GROUP_RECORD, RECORD, contest_fields, draw_energies, draw_pool
from support import BY_CLASS, BY_DOMAIN, DETECTOR, LATTICE, RADIAL, plain_machine

from prizma.golden_model.gate import compete, place_bids
from prizma.golden_model.phase_detector import decide, is_calm
from prizma.golden_model.sequencer import queue_update
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec import rule as constants
from prizma.spec.frames import RowKind
from prizma.spec.rule import HeadAction, Role
from prizma.spec.state import fresh_state

# Each with the settings that a host has changed.
CONFIGS = {
    "probation": (BY_DOMAIN.replace(experts=4, lanes=7), {}),
    "modules": (BY_DOMAIN.replace(experts=3, lanes=7, modules=2, memory_shift=9), {"memory_shift": 7}),
    "patience": (BY_CLASS.replace(probation_rows=0, load_balancing=False, lanes=5), {"memory_shift": 0}),
    "settings at zero": (RADIAL, {"alarm_threshold": 0, "alarm_slack": 0}),
    "wide range": (LATTICE.replace(experts=6, lanes=5), {}),
    "wide range, with modules": (BY_DOMAIN.replace(experts=2, lanes=7, modules=2, input_bits=14), {}),
    "detector": (DETECTOR.replace(experts=4, lanes=5), {}),
}


def lone_winners(config):
    """A role, an age and a balance, on each side of every edge at which a recruit is judged or an expert matures."""
    edges = -constants.BALANCE_LIMIT, 0, constants.CHALLENGE_MARGIN, constants.BALANCE_LIMIT
    balances = [edge - constants.BALANCE_PER_WIN + beyond for edge, beyond in product(edges, (0, 1))]
    trials = (Role.CHALLENGER, 2 * config.probation_rows), (Role.PROVISIONAL, config.probation_rows)
    cases = [(*trial, balance) for trial in trials for balance in balances if config.probation_rows]
    cases += [(Role.ACTIVE, max(2, config.mastery_rows), 0)] * 2
    return [(role, age - short, balance) for (role, age, balance), short in product(cases, (0, 1))]


def strays(state):
    """A surprise, an age and a CUSUM, on each side of every edge at which a row is stray."""
    edges = constants.STRAY_SURPRISE, constants.STRAY_AGE, state.alarm_threshold[0] >> 1
    return [*product(*((max(0, edge - 1), edge) for edge in edges))]


def records_of(state):
    return {name: getattr(state, name).tolist() for name in RECORD + GROUP_RECORD}


@pytest.mark.parametrize(("config", "settings"), CONFIGS.values(), ids=CONFIGS)
def test_each_contest_changes_the_pool_as_the_model_decides(config, settings):
    """Records come in with the contest, so each row has a pool of its own, to which the block's writes are applied."""
    random, state = np.random.default_rng(0), fresh_state(config)
    for name, word in settings.items():
        getattr(state, name)[0] = word
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, state, cycle, changes, actions = PhaseDetector(config, bench.parts), machine.state, 0, {}, set()
    ports = [
        (store.write, store.write_address, store.write_data, store.keep) for store in (block.experts, block.groups)
    ]
    writes = [[bench.watch(port) for port in store] for store in ports]
    bench.scramble(block.contest)
    cases = [(None, None)] * 120 + [(each, None) for each in lone_winners(config)]
    for lone_winner, stray in cases + [(None, each) for each in strays(state) * 3]:
        draw_pool(random, config, state)
        if lone_winner:
            role, state.age[:], state.balance[:] = lone_winner
            state.role[:], state.role[:: machine.rule.group_size], state.cusum[:] = Role.ERASED, role, 0
        draw_energies(random, machine)
        if stray:
            surprise, state.age[:], state.cusum[:] = stray
            state.role[:], state.level[:] = Role.ACTIVE, state.level >> 1
            machine.signals.energies[:] = (state.level >> constants.LEVEL_SHIFT) + surprise
        machine.signals.log_dets[:] = draw_words(random, format_of(block.contest.winner.log_det), config.experts)
        place_bids(machine)
        kind, label = RowKind(int(random.random() < 0.95)), random.integers(config.classes)
        missing = random.integers(machine.rule.module_mask + 1) * random.integers(2)
        ticket = {"kind": kind, "label": label, "slot": random.integers(machine.rule.slots)}
        result = {"expert": random.integers(config.experts), "surprise": random.integers(-99, 99), "full": 0}
        contest, before, routed = compete(machine, label, True), records_of(state), cycle + block.latency
        bench.drive(block.sink.valid, cycle, 1)
        bench.drive(block.sink.payload, cycle, {"ticket": ticket | {"context": {"missing": missing}}, "result": result})
        bench.drive(block.contest, cycle, contest_fields(machine, contest), block.latency)
        action, novel, lasting = HeadAction.NONE, *(random.random(2) < 0.7)
        state.streak[:], watched = constants.LASTING_ROWS * lasting, config.detects and label == constants.WATCHED
        bench.drive(block.novel, cycle + 3, novel), bench.drive(block.lasting, cycle + 3, lasting)
        bench.expect(block.calm, cycle + 1, kind and not missing and not watched and is_calm(machine, contest))
        if kind == RowKind.LABELLED:
            decision = decide(machine, contest, missing == 0, novel)
            queue_update(machine, decision)
            update = {name: getattr(state, name)[0] for name in ("pending_expert", "pending_age", "pending_noise")}
            bench.expect(block.decisions.payload, routed, {"slot": ticket["slot"], "update": update})
            bench.expect(block.recruited, routed, decision.age == 1)
            result |= {"full": decision.full} | ({"expert": decision.expert} if config.hidden else {})
            action = decision.head_action
        bench.expect(block.decisions.valid, routed, kind == RowKind.LABELLED)
        bench.expect(block.source.valid, routed, 1)
        bench.expect(block.source.payload.ticket, routed, ticket)
        bench.expect(block.source.payload.result, routed, result)
        bench.expect(block.source.payload.head_action, routed, action)
        changes[cycle] = before, records_of(state)
        actions.add(action)
        cycle += max(block.latency, config.experts * chunks_of(config))
    bench.run(block)

    assert actions == {HeadAction.NONE, HeadAction.LEARN, HeadAction.RESET}
    for start, (records, expected) in changes.items():
        for store in writes:
            for write, address, words, keep in zip(
                *(port[start : start + block.latency] for port in store), strict=True
            ):
                for name in (name for name in words if write and not keep[name]):
                    records[name][address] = words[name]
        assert records == expected, f"the row of cycle {start}"
