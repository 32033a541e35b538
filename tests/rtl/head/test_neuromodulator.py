# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from amaranth import Module, Signal
from blocks import BlockBench, draw_state, draw_words
from support import BY_DOMAIN, plain_machine

from prizma.golden_model.head.neuromodulator import credit_of_oldest, reinforced_step, take_reward
from prizma.rtl.head.neuromodulator import Neuromodulator
from prizma.rtl.records import stored_layout, ticket_layout
from prizma.spec.frames import RowKind
from prizma.spec.rule import CREDIT, REWARD, HeadAction
from prizma.spec.state import regions

CONFIGS = {
    "one row": BY_DOMAIN.replace(trace_decay=1.0, update_delay=1),
    "long": BY_DOMAIN.replace(trace_decay=0.9, update_delay=8),
    "fading to nothing": BY_DOMAIN.replace(trace_decay=0.2, update_delay=5),
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_rewards_become_the_credit_of_the_oldest_update(config):
    random = np.random.default_rng(0)
    state = draw_state(random, config, "baseline", "modulator")
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, cycle = Neuromodulator(config, bench.parts), 0
    bench.scramble(block.sink.payload)
    passed = bench.watch(block.source.valid)
    # The runs at each limit saturate the credit.
    for reward in [*draw_words(random, REWARD, 80), *[REWARD.highest] * 20, *[REWARD.lowest] * 20]:
        kind = random.choice(list(RowKind), p=[0.15, 0.15, 0.7])
        ticket = {"kind": kind, "slot": cycle % 2, "context": {"low_byte": reward % 256, "missing": 0}}
        bench.drive(block.sink.valid, cycle, 1)
        bench.drive(block.sink.payload, cycle, {"ticket": ticket})
        if kind != RowKind.UNLABELLED:
            take_reward(machine.state, 0, kind == RowKind.REWARDED, reward)
            ticket["credit"] = credit_of_oldest(machine)
        bench.expect(block.source.valid, cycle + block.latency, 1)
        bench.expect(block.source.payload.ticket, cycle + block.latency, ticket)
        cycle += 1 if kind == RowKind.UNLABELLED else block.latency
    bench.run(block)
    bench.check_state(machine)
    assert sum(passed) == 120


def test_a_rewarded_update_steps_by_its_credit_and_has_no_rival():
    config, random, bench, m = CONFIGS["long"], np.random.default_rng(0), BlockBench(), Module()
    parts, credits = BlockBench(config).parts, set()
    stored, ticket = Signal(stored_layout(config, "hidden_commands")), Signal(ticket_layout(config))
    ports = Neuromodulator(config, parts).steps(m, stored, stored, ticket)
    for cycle in range(0, 800, 4):
        machine = plain_machine(config, draw_state(random, config, "modulator", "head_step"))
        state, action = machine.state, random.choice([HeadAction.LEARN, *[HeadAction.REINFORCE] * 3])
        state.head_anneal[0] = draw_words(random, regions(config)["head_anneal"].format)
        command = {"head_action": action, "head_step": state.head_step[0], "head_anneal": state.head_anneal[0]}
        bench.drive(stored, cycle, command, 4)
        bench.drive(ticket, cycle, {"credit": credit_of_oldest(machine)}, 4)
        credits.add(credit_of_oldest(machine))
        by_label, by_reward = (state.head_step[0], -state.head_step[0], 0), (reinforced_step(machine, 0), 0, 1)
        for port, value in zip(ports, by_label if action == HeadAction.LEARN else by_reward, strict=True):
            bench.expect(port, cycle + 3, value)
    bench.run(m)
    assert credits >= {CREDIT.lowest, CREDIT.highest}
