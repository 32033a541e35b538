import numpy as np
import pytest
from blocks import BlockBench, draw_words
from support import BY_CLASS, plain_machine

from prizma.fixed_point.formats import Format
from prizma.golden_model.input.lift import lift_row
from prizma.rtl.input.lift import Lift
from prizma.spec.state import fresh_state

CONFIGS = {
    f"{kind}, {modules} modules": BY_CLASS.replace(lift=kind, lift_units=units, modules=modules)
    for kind, units, modules in [("random", 3, 1), ("random", 8, 3), ("radial", 4, 1), ("radial", 7, 2)]
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_units_follow_each_row(config):
    random, bench, block = np.random.default_rng(0), BlockBench(), Lift(config)
    machine, sink, source, units = (
        plain_machine(config, fresh_state(config)),
        block.sink,
        block.source,
        config.lift_units,
    )
    bench.scramble(sink.value, sink.last)
    valid, clipped = bench.watch(source.valid), bench.watch(source.saturations)
    cycle = saturations = 0
    for row in draw_words(random, Format(config.input_bits), (60, config.features)):
        row >>= random.choice([0, 3, 4])  # A radial unit is silent far from its centre.
        machine.signals.inputs[: config.features] = row
        cycle += max(0, units - config.features)
        for feature, value in enumerate(row):
            cycle, clipped_before = cycle + random.choice([1, 1, 1, 1, 3]), random.integers(2)
            bench.drive(sink.valid, cycle, 1)
            bench.drive(sink.value, cycle, value)
            bench.drive(sink.last, cycle, feature == config.features - 1)
            bench.drive(sink.saturations, cycle, clipped_before)
            saturations += clipped_before
        saturations += lift_row(machine)
        for unit in range(units):
            time = cycle + block.latency - (units - 1 - unit)
            bench.expect(source.valid, time, 1)
            bench.expect(source.last, time, unit == units - 1)
            bench.expect(source.value, time, machine.signals.row[unit])
    bench.run(block)
    assert (sum(valid), sum(clipped)) == (60 * units, saturations)
