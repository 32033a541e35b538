from collections import deque

import numpy as np
import pytest
from amaranth.lib.data import ArrayLayout
from blocks import BlockBench
from support import BY_CLASS

from prizma.rtl.lib.row_queue import RowQueue
from prizma.rtl.state.store import BLOCK_READ_LATENCY


@pytest.mark.parametrize(("chunks", "slots"), [(1, 2), (3, 2), (4, 4)])
def test_the_oldest_row_can_be_read_while_others_arrive(chunks, slots):
    random, bench, whole, arriving = np.random.default_rng(0), BlockBench(BY_CLASS), deque(), []
    block, lengths = RowQueue(bench.parts, ArrayLayout(9, 2), chunks, slots), set()
    bench.scramble(block.sink.data, block.sink.last, block.index)
    for cycle in range(400):
        occupied = len(whole)  # A row that is popped on this cycle is still being read.
        if whole:
            index = random.integers(len(whole[0]))
            bench.drive(block.index, cycle, index)
            bench.expect(block.data, cycle + BLOCK_READ_LATENCY, whole[0][index])
            if random.random() < 0.4 / chunks:
                bench.drive(block.pop, cycle, 1)
                whole.popleft()
        if occupied < slots and random.random() < 0.6:
            arriving.append(random.integers(1 << 9, size=2))
            last = len(arriving) == chunks or random.random() < 0.1
            for port, value in ((block.sink.valid, 1), (block.sink.last, last), (block.sink.data, arriving[-1])):
                bench.drive(port, cycle, value)
            if last:
                whole.append(arriving)
                arriving = []
        lengths.add(len(whole))
    bench.run(block)
    assert lengths == set(range(slots + 1))
