import numpy as np
import pytest
from amaranth import signed
from amaranth.lib.data import ArrayLayout
from blocks import BlockBench, draw_state, draw_words, format_of
from support import BY_DOMAIN, plain_machine

from prizma.fixed_point.formats import Format, ceil_div
from prizma.fixed_point.vectors import dot, outer_product_update
from prizma.rtl.lib.synapses import DITHER_LAG, LAG, Synapses, pause_after_update
from prizma.spec.patterns import patterns

ROW, COLUMN = Format(11), Format(13)


@pytest.mark.parametrize("scatter", [False, True], ids=["gather", "scatter"])
@pytest.mark.parametrize(("height", "width", "shift"), [(2, 3, 9), (1, 7, 18)])
def test_sums_updates_and_resets(scatter, height, width, shift):
    """On a head's hidden weights, 5 by 8. A run of tiles covers one band of rows."""
    random, config = np.random.default_rng(0), BY_DOMAIN.replace(head_lanes=height, lanes=width)
    state, pattern = draw_state(random, config, "hidden"), patterns(config).hidden
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    (units, inputs), cycle, saturations = pattern.shape, 0, 0
    bands, run = ceil_div(units, height), ceil_div(inputs, width)
    operands = {"rows": ArrayLayout(signed(ROW.bits), height), "columns": ArrayLayout(signed(COLUMN.bits), width)}
    signal_bits = (ROW if scatter else COLUMN).bits
    block = Synapses(
        bench.parts, "hidden", pattern, **operands, run=run, shift=shift, signal_bits=signal_bits, scatter=scatter
    )
    bench.scramble(block.rows, block.columns, block.dither, block.base, block.pattern_base)
    counts = bench.watch(block.saturations)

    for kind in random.choice(["sum", "learn", "reset"], 120, p=[0.5, 0.45, 0.05]):
        expert, band = random.integers(2), random.integers(bands)
        bench.drive(block.first, cycle, 1)
        bench.drive(block.base, cycle, (expert * bands + band) * run, run)
        bench.drive(block.pattern_base, cycle, band * run, run)
        bench.drive(block.learn, cycle, kind == "learn", run)
        bench.drive(block.reset, cycle, kind == "reset", run)
        for chunk, time in enumerate(range(cycle, cycle + run)):
            place = np.s_[band * height : (band + 1) * height, chunk * width : min(inputs, (chunk + 1) * width)]
            tile = machine.state.hidden[expert][place]
            rows, columns = draw_words(random, ROW, tile.shape[0]), draw_words(random, COLUMN, tile.shape[1])
            dither = draw_words(random, format_of(block.dither))
            bench.drive(block.rows, time + LAG, rows)
            bench.drive(block.columns, time + LAG, columns)
            bench.drive(block.dither, time + DITHER_LAG, dither)
            if kind == "sum":
                sums = [dot(each, rows) for each in tile.T] if scatter else [dot(each, columns) for each in tile]
                bench.expect(block.sums, time + block.latency, np.pad(sums, (0, len(block.sums) - len(sums))))
            elif kind == "learn":
                for weights, step in zip(tile, rows, strict=True):
                    saturations += outer_product_update(weights, step, columns, shift, dither, config.head_bits)
            else:
                tile[:] = pattern[place]
        cycle += run + (kind != "sum") * pause_after_update(run)
    bench.run(block)
    bench.check_state(machine)
    assert sum(counts) == saturations > 0
