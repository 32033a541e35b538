import numpy as np
import pytest
from amaranth import Module
from blocks import BlockBench, draw_state
from support import BUS_CONFIGS, BY_DOMAIN

from prizma.rtl.lib.parts import Parts
from prizma.rtl.state.port import StatePort
from prizma.rtl.vendor.primitives import PORTABLE
from prizma.spec.state import State, regions

CONFIGS = {
    "nearby": BUS_CONFIGS["small"],
    "distant": BY_DOMAIN.replace(features=3, classes=2, experts=2, hidden=2, update_delay=1),
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_every_word_is_read_and_written_at_its_address(config):
    random, m, bench = np.random.default_rng(0), Module(), BlockBench()
    first, second = (draw_state(random, config, *State._fields) for _ in range(2))
    parts = Parts(config, PORTABLE, first)
    for number, (name, layout) in enumerate(parts.state_map.stores.items()):
        m.submodules += parts.store(name, latency=0 if layout.depth == 1 else (1, 3)[number % 2])
    m.submodules.port = port = StatePort(parts)
    valid, cycle = bench.watch(port.valid), 0
    places = [
        (name, element, address)
        for name, placement in parts.state_map.placements().items()
        for element, address in zip(*placement, strict=True)
    ]
    for access, state in (("read", first), ("write", second), ("read", second)):
        for index in random.permutation(len(places)):
            name, element, address = places[index]
            word = int(getattr(state, name).flat[element]) % (1 << regions(config)[name].format.bits)
            bench.drive(port.request, cycle, {access: 1, "address": address, "data": word if access == "write" else 0})
            if access == "read":
                bench.expect(port.valid, cycle + port.latency, 1)
                bench.expect(port.data, cycle + port.latency, word)
            cycle += 1
        cycle += port.latency
    bench.run(m)
    assert sum(valid) == 2 * len(places)
