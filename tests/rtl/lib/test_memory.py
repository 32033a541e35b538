from dataclasses import replace

import numpy as np
import pytest
from amaranth import Module, Signal, signed
from amaranth.lib.data import StructLayout
from blocks import BlockBench, check_function

from prizma.fixed_point.formats import Format
from prizma.rtl.lib.memory import Ram, SinglePortRam, Write, look_up
from prizma.rtl.vendor import ecp5, ice40
from prizma.rtl.vendor.primitives import PORTABLE, BlockShape, Primitives

SMALL_BLOCKS = Primitives(block_shapes=(BlockShape(8, 4, 2),))
PARTS = {
    "inferred": PORTABLE,
    "banks": SMALL_BLOCKS,
    "banks with registers": replace(SMALL_BLOCKS, has_output_register=True),
    "ice40": ice40.primitives(0),
    "ecp5": ecp5.primitives(0),
}


@pytest.mark.parametrize("primitives", PARTS.values(), ids=PARTS)
@pytest.mark.parametrize("latency", [1, 2])
@pytest.mark.parametrize("lanes", [[3], [9, 9, 1, 14]])
def test_a_ram_is_a_list_however_it_is_cut(primitives, latency, lanes):
    random, m, bench, depth = np.random.default_rng(0), Module(), BlockBench(), 21
    layout = StructLayout({f"lane_{lane}": bits for lane, bits in enumerate(lanes)})

    def draw():
        return {name: int(random.integers(1 << bits)) for name, bits in layout.members.items()}

    words = [draw() for _ in range(depth)]
    ram = Ram(primitives, lanes, depth, latency, [layout.const(word).as_bits() for word in words])
    address, write = Signal(range(depth)), Write(Signal(range(depth)), Signal(layout), Signal(len(lanes)))
    found, written = layout(ram(m, address, write)), random.integers(depth, size=200)
    for cycle, row in enumerate(written):
        wanted, word, enables = random.integers(depth), draw(), random.integers(1 << len(lanes))
        bench.drive(address, cycle, wanted)
        if wanted not in written[cycle : cycle + latency]:
            bench.expect(found, cycle + latency, words[wanted])
        for port, value in zip(write, (row, word, enables), strict=True):
            bench.drive(port, cycle, value)
        words[row] |= {name: word[name] for lane, name in enumerate(word) if enables >> lane & 1}
    bench.run(m)


def test_a_single_port_ram_reads_or_writes():
    random, m, bench, words = np.random.default_rng(0), Module(), BlockBench(), [0] * 8
    ports = Signal(3), Signal(), Signal(8)
    found = SinglePortRam(len(words), Ram(PORTABLE, [8], len(words), 1))(m, *ports)
    for cycle, (address, writing, word) in enumerate(random.integers([8, 2, 256], size=(100, 3))):
        for port, value in zip(ports, (address, writing, word), strict=True):
            bench.drive(port, cycle, value)
        if writing:
            words[address] = word
        else:
            bench.expect(found, cycle + 1, words[address])
    bench.run(m)


@pytest.mark.parametrize("bits", [4, 5], ids=["multiplexer", "memory"])
def test_look_up(bits):
    table, index = np.random.default_rng(0).integers(-64, 64, 1 << bits).tolist(), Format(bits, signed=False)
    check_function(lambda m, _, at: look_up(m, table, signed(7), at), table.__getitem__, index, latency=1)
