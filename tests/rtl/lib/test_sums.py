import numpy as np
import pytest
from amaranth import Module, Signal, signed
from blocks import BlockBench, check_function, draw_words

from prizma.fixed_point.formats import Format, ceil_div, ceil_log2
from prizma.rtl.lib import sums

FLAG = Format(1, signed=False)


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_trees(count):
    def flagged(m, _, enable, *flags):
        return sums.count_flags(m, flags, enable)

    terms, flags, depth = [Format(7)] * count, [FLAG] * (1 + count), ceil_log2(ceil_div(count, 4))
    check_function(
        lambda m, _, *each: sums.adder_tree(m, each), lambda *each: sum(each), *terms, latency=ceil_log2(count)
    )
    check_function(flagged, lambda enable, *flags: enable * sum(flags), *flags, latency=2 + depth)


@pytest.mark.parametrize("constant", [1, 6, 37])
def test_times(constant):
    check_function(lambda m, _, value: sums.times(value, constant), constant.__mul__, Format(6))


@pytest.mark.parametrize("count", [1, 2, 5])
def test_accumulate(count):
    m, bench, term, first, word = Module(), BlockBench(), Signal(signed(6)), Signal(), Format(6)
    total = sums.accumulate(m, term, first, count, 31)
    runs = [[word.lowest] * count, [word.highest] * count, *draw_words(np.random.default_rng(0), word, (40, count))]
    for cycle, value in enumerate(np.ravel(runs)):
        bench.drive(term, cycle, value)
    for number, run in enumerate(runs):
        bench.drive(first, number * count, 1)
        bench.expect(total, (number + 1) * count, 31 + sum(run))
    bench.run(m)


def test_a_count_of_events_stops_at_its_greatest_value():
    m, bench, more, clear, expected = Module(), BlockBench(), Signal(3), Signal(), 0
    total = sums.count_events(m, more, clear, 6)
    for cycle, events in enumerate(np.random.default_rng(0).integers(8, size=200)):
        cleared = cycle % 40 == 39
        expected = 0 if cleared else min(63, expected + events)
        bench.drive(more, cycle, events)
        bench.drive(clear, cycle + 1, cleared)
        bench.expect(total, cycle + 2, expected)
    bench.run(m)
