import numpy as np
import pytest
from blocks import BlockBench, draw_words, format_of
from support import BY_CLASS, BY_DOMAIN, plain_machine

from prizma.fixed_point.formats import Format
from prizma.golden_model.sampling import jitter_bids, seed_of
from prizma.rtl.lib.queues import QUEUE_LATENCY
from prizma.rtl.sampling import Sampling

CONFIGS = {
    "hot": BY_DOMAIN.replace(gate_temperature=1.0),
    "cool and wide": BY_CLASS.replace(gate_temperature=0.05, input_bits=16, input_fraction=11),
}
each_config = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)


@each_config
def test_each_ticket_gets_the_seed_of_its_row(config):
    random, bench = np.random.default_rng(0), BlockBench(config)
    block, machine, cycle = Sampling(config, bench.parts), plain_machine(config, bench.state), 0
    bench.scramble(block.values.value, block.values.last, block.generator, block.sink.payload)
    for row in draw_words(random, Format(config.input_bits), (40, config.features)):
        for feature, value in enumerate(row):
            cycle += random.choice([1, 1, 1, 2])
            bench.drive(block.values.valid, cycle, 1)
            bench.drive(block.values.value, cycle, value)
            bench.drive(block.values.last, cycle, feature == config.features - 1)
        machine.signals.row[: config.features] = row
        machine.state.generator[0], draw = draw_words(random, format_of(block.generator)), random.integers(256)
        # Some tickets come only after the next row has ended.
        time, ticket = cycle + 1 + QUEUE_LATENCY + random.choice([0, config.features - 1]), {"slot": draw % 3}
        bench.drive(block.sink.valid, time, 1)
        bench.drive(block.sink.payload, time, ticket | {"context": {"low_byte": draw}})
        bench.drive(block.generator, time, machine.state.generator[0])
        bench.expect(block.source.valid, time, 1)
        bench.expect(block.source.payload, time, ticket | {"seed": seed_of(machine, draw)})
    bench.run(block)


@each_config
def test_each_bid_gets_its_jitter(config):
    random, bench = np.random.default_rng(0), BlockBench(config)
    block, machine, cycle = Sampling(config, bench.parts), plain_machine(config, bench.state), 0
    bench.scramble(block.seed)
    for seed in draw_words(random, format_of(block.seed), 60).tolist():
        machine.signals.bids[:] = 0
        jitter_bids(machine, seed)
        for jitter in machine.signals.bids:
            spacing = random.choice([1, 1, 3])
            bench.drive(block.soon, cycle, 1)
            bench.drive(block.seed, cycle + 1, seed)
            bench.expect(block.jitter, cycle + 3, jitter, spacing)
            cycle += spacing
    bench.run(block)
