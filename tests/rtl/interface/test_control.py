import numpy as np
import pytest
from blocks import BlockBench

from prizma.rtl.interface.control import Control
from prizma.spec.registers import FINGERPRINT_BITS, REGISTERS, Access

ADDRESS_BITS = 6
FINGERPRINT = 0xBEEF


@pytest.mark.parametrize("latency", [2, 5])
def test_each_register_behaves_as_the_map_says(latency):
    random, bench, control = np.random.default_rng(0), BlockBench(), Control(ADDRESS_BITS, latency, FINGERPRINT)
    bits = {name: len(each.flags) or 32 for name, each in REGISTERS.items()} | {"fingerprint": FINGERPRINT_BITS}
    words = {name: each.initial for name, each in REGISTERS.items()} | {"fingerprint": FINGERPRINT}
    names, turn = dict(enumerate(REGISTERS)), latency + 3
    bench.scramble(control.write, control.address, control.data)
    addresses = [*names, *range(1 << ADDRESS_BITS), *random.integers(len(names), size=200)]
    for number, address in enumerate(addresses):
        cycle, name, word = 1 + number * turn, names.get(address), int(random.integers(1 << 32))
        access, write = name and REGISTERS[name].access, number >= len(names) and random.random() < 0.5
        if access in (Access.READ, Access.CLEAR):  # what it shows, or for one cycle the events that set its flags
            shown = int(random.integers(1 << bits[name]))
            bench.drive(control.sources[name], cycle - 1, shown, turn if access == Access.READ else 1)
            words[name] = shown if access == Access.READ else words[name] | shown
        for port, value in (
            (control.valid, 1),
            (control.write, write),
            (control.address, address),
            (control.data, word),
        ):
            bench.drive(port, cycle, value)
        refused = not name or (write and access == Access.READ)
        for time in range(cycle, cycle + turn):
            answers = time == cycle + latency
            bench.expect(control.error, time, answers and refused)
            bench.expect(control.read_data, time, words[name] if answers and not write and not refused else 0)
        if write and not refused:
            word %= 1 << bits[name]
            value = words[name] & ~word if access == Access.CLEAR else word
            words[name] = 0 if access == Access.COMMAND else value
            for time, held in ((cycle + 2, value), (cycle + 3, words[name])):
                bench.expect(control.values.as_value()[control.values.shape()[name].offset :][: bits[name]], time, held)
    bench.run(control)
