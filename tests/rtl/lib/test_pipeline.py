"""Whatever registers a promise saves, each delay gives what a plain shift register would, on the cycles that count."""

from itertools import product

import numpy as np
import pytest
from amaranth import Module, Signal
from blocks import BlockBench

from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe

DELAYS = 0, 1, 2, 3, 7, 8, 9, 10, 23


def events(spacing):
    """Cycles that are at least `spacing` apart, and often no more, each with a word."""
    random = np.random.default_rng(0)
    return zip(np.cumsum(spacing + random.choice([0, 0, 1, 2, 13], 25)), random.integers(1 << 12, size=25), strict=True)


@pytest.mark.parametrize(("stable", "spacing"), [(1, 1), (3, 1), *product([1, 2], [2, 3]), (4, 11), (11, 11)])
def test_delay(stable, spacing):
    m, bench, value, strobe = Module(), BlockBench(), Signal(12), Signal()
    delayed = {cycles: delay(m, value, cycles, stable=stable, strobe=strobe, spacing=spacing) for cycles in DELAYS}
    bench.scramble(value)
    for cycle, word in events(max(stable, spacing)):
        bench.drive(strobe, cycle, 1)
        bench.drive(value, cycle, word, stable)
        for cycles, result in delayed.items():
            bench.expect(result, cycle + cycles, word)
    bench.run(m)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("cycles", DELAYS)
def test_delay_strobe(cycles, sparse):
    m, bench, strobe = Module(), BlockBench(), Signal()
    given, found = bench.watch(strobe), bench.watch(delay_strobe(m, strobe, cycles, sparse=sparse))
    for cycle, _ in events(max(1, cycles * sparse)):
        bench.drive(strobe, cycle, 1)
    bench.run(m)
    assert found == ([0] * cycles + given)[: len(found)]


@pytest.mark.parametrize("length", [1, 2, 3, 9])
def test_delay_burst(length):
    m, bench, start, header = Module(), BlockBench(), Signal(), Signal(12)
    delayed = {cycles: delay_burst(m, start, header, cycles, length) for cycles in DELAYS}
    given, found = bench.watch(start), {cycles: bench.watch(pair[0]) for cycles, pair in delayed.items()}
    bench.scramble(header)
    for cycle, word in events(length):
        bench.drive(start, cycle, 1)
        bench.drive(header, cycle + 1, word, length)
        for cycles, (_, result) in delayed.items():
            bench.expect(result, cycle + 1 + cycles, word, length)
    bench.run(m)
    for cycles, starts in found.items():
        assert starts == ([0] * cycles + given)[: len(starts)]
