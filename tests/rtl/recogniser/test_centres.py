import numpy as np
import pytest
from amaranth import Module
from blocks import BlockBench, draw_state, draw_words, format_of
from support import LATTICE, NARROW, plain_machine
from tokens import draw_vector, on_link, token_of

from prizma.fixed_point.formats import Format
from prizma.golden_model.recogniser.centres import search_centres, update_centres
from prizma.rtl.lib.synapses import pause_after_update
from prizma.rtl.recogniser.centre_search import CentreSearch, batches_of
from prizma.rtl.recogniser.centres import Centres
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.state.store import BLOCK_READ_LATENCY
from prizma.spec.layout import centre_ways
from prizma.spec.rule import MAX_STRIKES, MAX_WINS, OCTAVE

CONFIGS = {
    "two ways, padded": LATTICE.replace(lanes=3),
    "one way, several to a class": LATTICE.replace(features=2, classes=2, experts=4, centres=3, **NARROW),
    "four ways, one batch": LATTICE.replace(features=4, lanes=1, physical_stages=0),
}
each_config = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
PROBE_DISTANCE = 12


def draw_centres(random, config, pool):
    """Tallies lie at the rule's edges, and the last expert has no centre."""
    state, shape = draw_state(random, config, "centre", "wins", "strikes"), (config.experts, config.centres)
    if pool != "any words":
        state.wins[:] = random.choice([0, 1, 1, 2, 3, 31, 63, MAX_WINS - 1, MAX_WINS], shape)
        state.strikes[:] = random.choice([0, 0, MAX_STRIKES - 1, MAX_STRIKES], shape)
    if pool == "twins":
        state.centre[:] = Format(config.input_bits).highest
    state.wins[-1 if pool != "empty" else slice(None)] = 0
    return state


def draw_row(random, machine):
    """Into `signals.row`: anywhere, in the lowest corner, or on either side of `split_distance` from a centre."""
    rule, row, kind = machine.rule, machine.signals.row[: machine.rule.features], random.integers(8)
    row[:] = draw_vector(random, rule.input_bits, rule.features) if kind else Format(rule.input_bits).lowest
    expert = random.integers(rule.experts)
    if kind > 3:
        row[:] = machine.state.centre[expert, :, random.integers(rule.centres)]
        row[0] -= (rule.split_distance + kind % 2) * (1 if row[0] > 0 else -1)
    return machine.signals.row, expert


def send_bids(bench, link, cycle, row):
    config = bench.config
    for expert in range(config.experts):
        on_link(bench.drive, config, link, cycle + expert * chunks_of(config), token_of(config, "bid", expert), row)


@each_config
@pytest.mark.parametrize("pool", ["any words", "edges", "twins"])
def test_the_search_finds_each_experts_nearest_and_weakest(config, pool):
    random, ways, m = np.random.default_rng(1), centre_ways(config), Module()
    bench = BlockBench(config, draw_centres(random, config, pool))
    centres = [bench.parts.store(f"centres_{way}", BLOCK_READ_LATENCY) for way in range(ways)]
    tallies = [bench.parts.store(f"tallies_{way}", latency=1) for way in range(ways)]
    block, machine = CentreSearch(config, bench.parts, centres, tallies), plain_machine(config, bench.state)
    m.submodules += [block, *centres, *tallies]
    m.d.comb += [store.read_address.eq(block.address) for store in centres]
    m.d.comb += [store.read_address.eq(block.batch) for store in tallies]
    bench.scramble(block.sink.errors)
    valid, cycle, state, batches = bench.watch(block.source.valid), 1, bench.state, batches_of(config)

    def place(expert, index):
        return {"way": index % ways, "batch": expert * batches + index // ways}

    for _ in range(8):
        row, _ = draw_row(random, machine)
        send_bids(bench, block.sink, cycle, row)
        search_centres(machine, row)
        cycle += block.latency
        for expert, (wins, strikes) in enumerate(zip(state.wins, state.strikes, strict=True)):
            index, worths = machine.signals.nearest[expert], np.where(strikes >= MAX_STRIKES, 0, wins + 1)
            nearest = {"key": machine.signals.distances[expert], "place": place(expert, index)}
            nearest |= {"wins": wins[index], "strikes": strikes[index]}
            weakest = {"key": worths.min(), "place": place(expert, worths.argmin())}
            time = cycle - (config.experts - 1 - expert) * batches * chunks_of(config)
            bench.expect(block.source.valid, time, 1)
            bench.expect(block.source.payload, time, {"expert": expert, "nearest": nearest, "weakest": weakest})
        on_link(bench.drive, config, block.sink, cycle, token_of(config, "probe", 0))  # which starts no search
        cycle += chunks_of(config)
    bench.run(m, cycle + block.latency)
    assert sum(valid) == 8 * config.experts


@each_config
@pytest.mark.parametrize("pool", ["any words", "edges", "twins", "empty"])
def test_distances_add_to_energies_and_centres_move_split_and_are_freed(config, pool):
    random, chunks = np.random.default_rng(len(pool)), chunks_of(config)
    bench = BlockBench(config, draw_centres(random, config, pool))
    block, machine = Centres(config, bench.parts), plain_machine(config, bench.state)
    sink, source, signals, cycle, expected = block.sink, block.source, machine.signals, 2, []
    bench.scramble(block.rows.errors, sink.energy, sink.log_det)
    soon, energies, log_dets = map(bench.watch, (source.soon, source.energy, source.log_det))
    for _ in range(20):
        row, expert = draw_row(random, machine)
        signals.energies[:], signals.log_dets[:] = random.integers(36 * OCTAVE, size=(2, config.experts))
        bench.drive(block.begun, cycle - 2, 1)
        send_bids(bench, block.rows, cycle, row)
        # The energies may come before the distances or after them.
        times = cycle + random.choice([3, block.search_time - chunks]) + chunks * np.arange(config.experts)
        for time, energy, log_det in zip(times, signals.energies, signals.log_dets, strict=True):
            bench.drive(sink.soon, time - 1, 1)
            bench.drive(sink.energy, time, energy, chunks)
            bench.drive(sink.log_det, time, log_det, chunks)
        search_centres(machine, row)
        expected += zip(signals.energies.tolist(), signals.log_dets.tolist(), strict=True)
        measured = max(times[-1] + block.latency, cycle + block.search_time)
        bench.expect(source.soon, measured - 1, 1)
        bench.expect(block.busy, cycle - 1, 1, measured - cycle + 1)
        bench.expect(block.busy, measured, 0)

        cycle, kind = measured + 2, random.choice(["learn", "reset", "wait"], p=[0.8, 0.1, 0.1])
        expert = expert if random.integers(3) else random.integers(config.experts)
        coin, dither = random.integers(2), draw_words(random, format_of(block.rows.update.dither))
        bench.drive(block.rows.update, cycle, {"coin": coin, "dither": dither}, 3 * PROBE_DISTANCE)
        on_link(bench.drive, config, block.rows, cycle, token_of(config, "probe" * (kind == "learn"), expert), row)
        on_link(bench.drive, config, block.rows, cycle + PROBE_DISTANCE, token_of(config, kind, expert), row)
        if kind != "wait":
            update_centres(machine, expert, row, kind == "reset", coin, dither)
        cycle += PROBE_DISTANCE + chunks + pause_after_update(chunks)
    bench.run(block)
    bench.check_state(machine)
    assert [(energies[at + 1], log_dets[at + 1]) for at in np.flatnonzero(soon)] == expected
