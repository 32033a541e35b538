import numpy as np
import pytest
from amaranth import Module, Signal
from blocks import BlockBench, check_function

from prizma.fixed_point.formats import Format
from prizma.rtl.lib.counters import Sweep, count_from, count_up_down, wrap_next


@pytest.mark.parametrize("count", [5, 8])
def test_wrap_next(count):
    word = Format.counting_to(count - 1)
    check_function(
        lambda m, _, value: wrap_next(value, count), lambda value: (value + 1) % 8 * (value != count - 1), word
    )


@pytest.mark.parametrize("length", [1, 2, 5, 8])
def test_a_sweep_counts_from_each_start(length):
    m, bench, start, cycle = Module(), BlockBench(), Signal(), 0
    sweep = Sweep(m, start, length)
    for gap in np.random.default_rng(0).choice([0, 0, 1, 3], 20):
        bench.drive(start, cycle, 1)
        for index in range(length + gap):
            bench.expect(sweep.active, cycle + 1 + index, index < length)
            bench.expect(sweep.first, cycle + 1 + index, index == 0)
            bench.expect(sweep.last, cycle + 1 + index, index == length - 1)
            bench.expect(sweep.index, cycle + 1 + index, index * (index < length))
        cycle += length + gap
    bench.run(m)


def test_count_from_follows_the_last_start():
    random, m, bench, expected = np.random.default_rng(0), Module(), BlockBench(), 0
    starts = [(Signal(), Signal(4)) for _ in range(2)]
    count = count_from(m, 4, *starts)
    bench.scramble(*(value for _, value in starts))
    for cycle in range(200):
        for strobe, value in starts:
            if random.random() < 0.1:
                expected = random.integers(16)
                bench.drive(strobe, cycle, 1)
                bench.drive(value, cycle, expected)
        bench.expect(count, cycle, expected % 16)
        expected += 1
    bench.run(m)


@pytest.mark.parametrize("most", [1, 4])
def test_count_up_down(most):
    m, bench, up, down, count = Module(), BlockBench(), Signal(), Signal(), 0
    above = count_up_down(m, up, down, most)
    for cycle, (more, fewer) in enumerate(np.random.default_rng(0).integers(2, size=(200, 2))):
        count = np.clip(count + more - fewer, 0, most)
        bench.drive(up, cycle, more)
        bench.drive(down, cycle, fewer)
        bench.expect(above, cycle + 1, (1 << count) - 1)
    bench.run(m)
