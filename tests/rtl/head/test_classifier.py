import numpy as np
import pytest
from blocks import BlockBench, draw_words, in_chunks, plain
from support import BY_DOMAIN, plain_machine
from trials import scrambled

from prizma.fixed_point.formats import Format
from prizma.golden_model.head.classifier import apply_head_update, classify, teach_head
from prizma.golden_model.phase_detector import Decision
from prizma.golden_model.sequencer import advance
from prizma.rtl.head.classifier import Head
from prizma.rtl.lib.queues import rows_in_flight
from prizma.spec.frames import RowKind
from prizma.spec.rule import REWARD, HeadAction

SMALL = BY_DOMAIN.replace(experts=2, features=4, hidden=3)
CONFIGS = {
    "labels": SMALL,
    "no delay, and a chunk for the bias": SMALL.replace(lanes=2, head_lanes=1, hidden=2, update_delay=1),
    "rewards, and a version for each expert": SMALL.replace(trace_decay=0.9, settle_steps=1),
    "learned feedback": SMALL.replace(trace_decay=1.0, feedback="learned", update_delay=2),
}
ROWS, JOB_SPACING, DRAIN_CYCLES, MOST_CYCLES = 20, 8, 60, 2000


def teach(random, config, machine):
    """One row through the golden model. Returns its chunks, its job, its result, and how many weights saturated."""
    signals, traces = machine.signals, machine.rule.traces
    shape, expert = (len(signals.beliefs), config.width), random.integers(config.experts)
    signals.beliefs[:, : config.width] = draw_words(random, Format(config.input_bits), shape) >> random.choice([0, 4])
    signals.belief_of[:] = np.arange(config.experts) % len(signals.beliefs)
    kind = random.choice([RowKind.UNLABELLED, *[RowKind.LABELLED] * 3, *[RowKind.REWARDED] * 4 * traces])
    action = random.choice([HeadAction.NONE, HeadAction.LEARN, HeadAction.RESET], p=[0.1, 0.8, 0.1])
    label, reward, saturations = random.integers(config.classes), draw_words(random, REWARD) * traces, 0
    ticket = {"kind": kind, "label": label, "slot": machine.state.cursor[0], "context": {"low_byte": reward % 256}}
    answer = classify(machine, expert)
    if kind != RowKind.UNLABELLED:
        teach_head(machine, Decision(expert, 0, action, False), kind, label, reward)
        ticket["dither"] = advance(machine)
        saturations = apply_head_update(machine, ticket["dither"])
    chunks = [chunk for belief in signals.beliefs for chunk in in_chunks(belief[: config.width], config.lanes)]
    return chunks, plain({"ticket": ticket, "result": {"expert": expert}, "head_action": action}), answer, saturations


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_head_answers_and_learns_rows_as_fast_as_it_may_be_given_them(config):
    random, state = np.random.default_rng(0), scrambled(config, 0).state
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block = Head(config, bench.parts, len(machine.signals.beliefs))
    rows, jobs, answers, saturations = zip(*(teach(random, config, machine) for _ in range(ROWS)), strict=True)
    answered, results, clipped = map(bench.watch, (block.results.valid, block.results.payload, block.saturations))

    async def feed(context):
        context.set(block.closes, bool(state.mastery_rows[0]))
        for number, (chunks, job) in enumerate(zip(rows, jobs, strict=True)):
            await answers_reach(context, number + 1 - rows_in_flight(config))
            for place, chunk in enumerate(chunks, start=1):
                context.set(block.rows.valid, 1)
                context.set(block.rows.last, place == len(chunks))
                context.set(block.rows.data, chunk)
                await context.tick()
            context.set(block.rows.valid, 0)
            context.set(block.jobs.valid, 1)
            context.set(block.jobs.payload, job)
            await context.tick()
            context.set(block.jobs.valid, 0)
            await context.tick().repeat(JOB_SPACING - len(chunks))
        await answers_reach(context, ROWS)
        await context.tick().repeat(DRAIN_CYCLES)
        assert not context.get(block.busy)

    async def answers_reach(context, count):
        while sum(answered) < count:
            assert len(answered) < MOST_CYCLES, "the head has stalled"
            await context.tick()

    bench.run(block, testbenches=[feed])
    given = [(result["expert"], result["label"]) for result, valid in zip(results, answered, strict=True) if valid]
    assert given == [(job["result"]["expert"], answer) for job, answer in zip(jobs, answers, strict=True)]
    assert sum(clipped) == sum(saturations)
    bench.check_state(machine)
