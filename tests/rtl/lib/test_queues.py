from collections import deque

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.lib.data import ArrayLayout
from blocks import BlockBench
from support import BY_CLASS

from prizma.rtl.lib.queues import QUEUE_LATENCY, DelayLine, Queue


@pytest.mark.parametrize("depth", [1, 2, 8])
def test_a_queue_offers_each_payload_in_turn_and_on_time(depth):
    random, m, bench = np.random.default_rng(0), Module(), BlockBench(BY_CLASS)
    valid, payload, waiting, lengths = Signal(), Signal(12), deque(), set()
    taken = Queue(bench.parts, 12, depth)(m, valid, payload)
    bench.scramble(payload)
    for cycle in range(400):
        filling = cycle // 50 % 2
        gives, ready = (
            len(waiting) < depth and random.random() < 0.3 + 0.6 * filling,
            random.random() > 0.1 + 0.6 * filling,
        )
        offered = bool(waiting) and waiting[0][0] <= cycle
        bench.drive(taken.ready, cycle, ready)
        bench.expect(taken.valid, cycle, offered)
        if offered:
            bench.expect(taken.payload, cycle, (waiting.popleft() if ready else waiting[0])[1])
        if gives:
            waiting.append((cycle + QUEUE_LATENCY, random.integers(1 << 12)))
            bench.drive(valid, cycle, 1)
            bench.drive(payload, cycle, waiting[-1][1])
        lengths.add(len(waiting))
    bench.run(m)
    assert lengths == set(range(depth + 1))


@pytest.mark.parametrize("cycles", [1, 4, 5, 8, 9, 16, 17])
def test_a_delay_line_is_a_shift_register(cycles):
    m, bench, value = Module(), BlockBench(BY_CLASS), Signal(ArrayLayout(7, 2))
    given, found = bench.watch(value), bench.watch(DelayLine(bench.parts, value.shape(), cycles)(m, value))
    bench.scramble(value)
    bench.run(m, 80)
    assert found[cycles:] == given[:-cycles]
