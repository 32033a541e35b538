import numpy as np
import pytest
from amaranth.lib.data import ArrayLayout
from blocks import BlockBench, draw_words, format_of, in_chunks
from support import BY_DOMAIN, plain_machine
from trials import scrambled

from prizma.fixed_point.vectors import dot
from prizma.golden_model.head.layers import Command, reset_layer, update_hidden_unit, update_outputs
from prizma.rtl.head.command import BAND_TIME, STEP, Teacher
from prizma.rtl.head.layers import HeadLayer, LayerShape
from prizma.rtl.lib.synapses import LAG
from prizma.spec.frames import RowKind
from prizma.spec.rule import HeadAction
from prizma.spec.state import regions

SMALL = BY_DOMAIN.replace(experts=2, features=4, hidden=3, update_delay=2)
# Each with its layer, and that layer's lead.
CONFIGS = {
    "hidden": (SMALL, "hidden", 0),
    "hidden, one tile and a lead": (SMALL.replace(features=3, hidden=2, update_delay=1, head_bits=8), "hidden", 4),
    "output": (SMALL.replace(classes=4), "output", 0),
    "output, one chunk": (SMALL.replace(head_lanes=3, update_delay=1, head_bits=20), "output", 0),
}
STORED = "head_action", "head_expert", "head_label", "head_rival", "head_step"


def draw_update(random, config, state, slot):
    state.head_action[slot] = random.choice([HeadAction.NONE, HeadAction.RESET, HeadAction.LEARN], p=[0.1, 0.1, 0.8])
    state.head_expert[slot] = random.integers(config.experts)
    state.head_label[slot], state.head_rival[slot] = random.choice(config.classes, 2, replace=False)
    state.head_step[slot] = draw_words(random, regions(config)["head_step"].format)
    return {name: getattr(state, name)[slot] for name in STORED}


@pytest.mark.parametrize(("config", "name", "lead"), CONFIGS.values(), ids=CONFIGS)
def test_a_forward_pass_for_each_row_and_then_the_update_that_it_releases(config, name, lead):
    random, state, hidden = np.random.default_rng(0), scrambled(config, 0).state, name == "hidden"
    state.head_slope[:] = 0
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    rule, state, units = machine.rule, machine.state, config.head_lanes if hidden else 1
    shift, first_sum = getattr(rule, f"{name}_update_shift"), 77 * hidden
    shape = LayerShape(name, ArrayLayout(STEP, units), shift, first_sum, two_bands=not hidden, lead=lead)
    block, weights, ring = HeadLayer(config, bench.parts, Teacher(), shape), getattr(state, name), "head_row"
    ring = ring if hidden else "head_activity"
    (_, width), word = regions(config)[ring]
    bench.scramble(block.inputs, block.steps, block.jobs.payload, block.decisions.payload)
    clipped, popped = bench.watch(block.saturations), bench.watch(block.pop)
    cycle, slot, saturations, decided = 0, 0, 0, [-99] * config.update_delay
    for _ in range(30):
        kind, expert, inputs = RowKind(int(random.random() < 0.8)), random.integers(2), getattr(state, ring)[0] * 0
        inputs[:width], dither = draw_words(random, word, width), draw_words(random, format_of(block.command.dither))
        bench.expect(block.jobs.ready, cycle, 1)
        bench.drive(block.jobs.valid, cycle, 1)
        job = {"ticket": {"kind": kind, "slot": slot, "dither": dither}, "result": {"expert": expert}}
        bench.drive(block.jobs.payload, cycle, job)
        begins, sums = cycle, [first_sum + dot(unit, inputs) for unit in weights[expert]]
        for band in range(block.bands):
            for chunk, words in enumerate(in_chunks(inputs[:width], len(block.inputs))):
                cycle += 1
                bench.expect(block.chunk, cycle + 1, chunk)
                bench.drive(block.inputs, cycle + 1 + LAG, words)
            bench.expect(block.sums.valid, cycle + block.latency, 1)
            totals = [*sums, *[first_sum] * units][band * units :][:units]
            bench.expect(block.sums.payload, cycle + block.latency, {"band": band, "units": totals})
            bench.expect(block.sums.payload.job.ticket, cycle + block.latency, job["ticket"])
        bench.expect(block.pop, cycle + 1, 1)
        if kind == RowKind.UNLABELLED:
            continue

        prepared = max(begins + block.fetch_time, decided[-config.update_delay] + block.fetch_latency + 1)
        decided.append(max(decided[-1] + 1, cycle + random.choice([1, 1, 40])))
        getattr(state, ring)[slot] = inputs
        bench.drive(block.decisions.valid, decided[-1], 1)
        bench.drive(
            block.decisions.payload, decided[-1], {"slot": slot, "update": draw_update(random, config, state, slot)}
        )
        cycle, slot = max(cycle, prepared + lead), (slot + 1) % rule.slots
        action, expert, label, rival, step = (getattr(state, field)[slot] for field in STORED)
        command = Command(expert, label, rival, step, -step, slot, dither)
        bench.expect(block.prepare, prepared if lead else cycle, 1)
        bench.expect(block.command, cycle + BAND_TIME, {"step": step, "rival_step": -step, "slot": slot})
        steps = draw_words(random, format_of(block.steps[0]), config.hidden) if hidden else [step, -step]
        for band, given in enumerate(in_chunks(steps, units)):
            bench.expect(block.band, cycle + BAND_TIME + band * block.chunks, band, block.chunks)
            bench.drive(block.steps, cycle + BAND_TIME + band * block.chunks + LAG, given, block.chunks)
        if action == HeadAction.RESET:
            reset_layer(weights[expert], getattr(machine.patterns, name))
            cycle += 0 if hidden else block.forward_cycles - 2 * block.chunks
        elif action == HeadAction.LEARN and hidden:
            saturations += sum(update_hidden_unit(machine, command, *each) for each in enumerate(steps))
        elif action == HeadAction.LEARN:
            saturations += update_outputs(machine, command, weights[expert])
        cycle += block.update_cycles
        bench.expect(block.jobs.ready, cycle - 1, 0)
    bench.run(block)
    bench.check_state(machine)
    assert (sum(popped), sum(clipped)) == (30, saturations)
