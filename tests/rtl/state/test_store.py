import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words
from support import BY_CLASS, BY_DOMAIN, plain_machine

from prizma.rtl.state.store import WRITE_LATENCY
from prizma.spec.state import State, regions

CONFIGS = {
    "nearby": BY_CLASS.replace(features=6),
    "distant": BY_DOMAIN.replace(features=10, lanes=5),
}  # with no padding
STORES = {"detector_settings": (0, False), "experts": (1, False), "means": (3, False), "decoder_0": (3, True)}
HOST_TURN = 8  # idle cycles between the owner's accesses and the host's


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize("name", STORES)
def test_the_owner_and_the_host_share_the_words(config, name):
    random, (latency, quiet) = np.random.default_rng(0), STORES[name]
    state = draw_state(random, config, *State._fields)
    bench = BlockBench(config, state)
    store = bench.parts.store(name, latency, quiet=quiet)
    assert bench.parts.distant == (config is CONFIGS["distant"])
    layout, answers, cycle = store.layout, {}, 0
    bench.scramble(store.read_address, store.write_address, store.keep, *[store.write_data] * (not quiet))

    def draw(region, shape):
        return draw_words(random, regions(config)[region].format, shape)

    def owners_turn(first):
        rows = {first + time: random.integers(layout.depth) for time in range(40) if random.random() < 0.3}
        for time in range(first, first + 40):
            row = random.integers(layout.depth)
            bench.drive(store.read_address, time, row)
            if row not in map(rows.get, range(time - WRITE_LATENCY + 1, time + latency)):
                held = {region: getattr(state, region).flat[places[row]] for region, places in layout.places.items()}
                bench.expect(store.read_data, time + latency, held)
            if time in rows:
                word = {region: draw(region, places.shape[1:]) for region, places in layout.places.items()}
                keep = {region: random.random() < 0.3 for region in word}
                given = (
                    (store.write, 1),
                    (store.write_address, rows[time]),
                    (store.write_data, word),
                    (store.keep, keep),
                )
                for port, value in given:
                    bench.drive(port, time, value)
                for region, places in layout.places.items():
                    if not keep[region]:
                        getattr(state, region).flat[places[rows[time]]] = word[region]

    def hosts_turn(first, writes):
        for time in range(first, first + 20):
            row, lane = random.integers(layout.depth), random.integers(len(layout.lane_regions))
            region, mask = layout.lane_regions[lane], (1 << store.lanes[lane]) - 1
            words = getattr(state, region).reshape(-1)
            place = np.ravel(layout.places[region][row])[lane - layout.lane_regions.index(region)]
            if writes:
                words[place] = draw(region, None)
            else:
                answers[time + store.host_latency] = int(words[place]) & mask
            request = {"read": not writes, "write": writes, "address": row << layout.lane_bits | lane}
            bench.drive(store.host, time, {**request, "data": int(words[place]) & mask})

    for turn in range(4):
        owners_turn(cycle)
        hosts_turn(cycle + 40 + HOST_TURN, writes=turn % 2 == 0)
        cycle += 60 + 2 * HOST_TURN
    for time in range(cycle):
        bench.expect(store.host_data, time, answers.get(time, 0))
    bench.run(store)
    bench.check_state(plain_machine(config, state))
