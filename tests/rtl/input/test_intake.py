import numpy as np
import pytest
from blocks import BlockBench, draw_words, in_chunks
from support import BY_DOMAIN, EVERY_MECHANISM, plain_machine

from prizma.golden_model.core import take_input
from prizma.golden_model.input.context import read_context
from prizma.rtl.input.intake import Intake
from prizma.spec.frames import RAW, RowKind, label_format, learner_words

CONFIGS = {
    "plain": BY_DOMAIN.replace(classes=5),
    "a context and a wide lift": EVERY_MECHANISM.replace(lift_units=11),
}


def header_of(config, label, context):
    if label < config.classes:
        header = {"kind": RowKind.LABELLED, "label": label}
    else:
        header = {
            "kind": RowKind.REWARDED if config.trace_decay and label == config.classes + 1 else RowKind.UNLABELLED
        }
    return header | {"context": {"low_byte": context.draw, "missing": context.missing}}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_rows_start_only_with_room_and_leave_in_chunks_with_their_headers(config):
    random, bench = np.random.default_rng(0), BlockBench(config)
    block, machine = Intake(config, bench.parts), plain_machine(config, bench.state)
    sink, source, chunks, cycle, rested, saturations = block.sink, block.source, [], 0, 0, 0
    bench.scramble(sink.payload)
    valid, words_out, clipped = map(bench.watch, (source.valid, source.data, block.values.saturations))
    for number, words in enumerate(draw_words(random, RAW, (32, learner_words(config)))):
        # The first beat is offered at once. It waits for room, which goes again as soon as the row has begun.
        label, room = number % (1 << label_format(config).bits), cycle + random.choice([0, 0, 6])
        begins = max(room, rested)
        bench.drive(sink.valid, cycle, 1, begins - cycle)
        bench.expect(sink.ready, cycle, 0, begins - cycle)
        bench.drive(block.room, room, 1, begins + 1 - room)
        for place, word in enumerate(words):
            cycle = cycle + random.choice([1, 1, 1, 3]) if place else begins
            bench.drive(sink.valid, cycle, 1)
            bench.drive(sink.payload.value, cycle, word)
            bench.expect(sink.ready, cycle, 1)
            bench.expect(block.begun, cycle, place == 0)
            bench.expect(block.last, cycle, place == len(words) - 1)
        bench.drive(sink.payload.label, cycle, label)
        context = read_context(machine.rule, words)
        saturations += take_input(machine, words, context)
        chunks += in_chunks(machine.signals.row[: config.width], config.lanes)
        bench.expect(source.valid & source.last, cycle + block.latency, 1)
        bench.expect(block.header, cycle + block.latency, header_of(config, label, context))
        cycle, rested = cycle + 1, cycle + 1 + block.rest
    bench.run(block)
    assert [chunk for chunk, given in zip(words_out, valid, strict=True) if given] == chunks
    assert 0 < sum(clipped) == saturations
