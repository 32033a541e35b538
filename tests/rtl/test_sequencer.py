import numpy as np
import pytest
from blocks import BlockBench, draw_words, in_chunks
from support import BY_CLASS, BY_DOMAIN, LATTICE, plain_machine
from tokens import draw_age, lattice_update
from trials import scrambled

from prizma.fixed_point.formats import Format
from prizma.golden_model.phase_detector import Decision
from prizma.golden_model.recogniser.plasticity import noise_power
from prizma.golden_model.sequencer import advance, queue_update
from prizma.rtl.lib.queues import QUEUE_LATENCY
from prizma.rtl.lib.synapses import LAG, pause_after_update
from prizma.rtl.order import Spacing
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.sequencer import ROW_SLOTS, Sequencer
from prizma.spec.frames import RowKind
from prizma.spec.rule import COIN_BIT, MAX_AGE

# Each with its laps of bids for a row, the cycles between them, and those that a fold takes to drain.
CONFIGS = {
    "plain": (BY_DOMAIN.replace(experts=3, memory_shift=12), 1, 0, 0),
    "one chunk, one row late": (BY_CLASS.replace(experts=3, lanes=5, update_delay=1, rounding="nearest"), 1, 0, 0),
    "laps and rewards": (BY_DOMAIN.replace(experts=2, lanes=4, update_delay=2, trace_decay=0.5), 3, 2, 0),
    "at once": (BY_DOMAIN.replace(experts=3, update_delay=0), 1, 0, 0),
    "at once, one token": (BY_DOMAIN.replace(experts=1, lanes=7, update_delay=0), 1, 0, 0),
    "at once, folded": (BY_CLASS.replace(experts=3, update_delay=0), 1, 0, 25),
    "late, folded, with laps": (BY_DOMAIN.replace(experts=2, lanes=4, update_delay=1), 2, 12, 12),
    "lattice with centres": (LATTICE.replace(lanes=3), 1, 0, 20),
    "lattice, late": (LATTICE.replace(centres=0, update_delay=2, physical_stages=0, memory_shift=12), 1, 0, 0),
}
PROBE_DISTANCE, RECOVERY, ROWS = 14, 11, 30
NO_FLAGS = dict.fromkeys(("bid", "probe", "learn", "reset"), 0)


@pytest.mark.parametrize(("config", "laps", "lap_gap", "drain"), CONFIGS.values(), ids=CONFIGS)
def test_rows_bid_and_release_old_updates_however_late_the_decisions_come(config, laps, lap_gap, drain):
    random, state, chunks = np.random.default_rng(0), scrambled(config, 0).state, chunks_of(config)
    state.memory_shift[0] = config.memory_shift if config.encoder == "fixed" else state.memory_shift[0]
    bench, machine, lap = BlockBench(config, state), plain_machine(config, state), config.experts * chunks
    block = Sequencer(config, bench.parts, Spacing(PROBE_DISTANCE, RECOVERY, (laps - 1) * (lap + lap_gap), drain))
    state, link, starts = machine.state, block.source, []
    bench.scramble(block.rows.data, block.header, block.decisions.payload)
    started, in_turn = bench.watch(link.start), bool(drain or not config.update_delay)

    def expect_token(start, flags, expert, row):
        starts.append(start)
        bench.expect(link.token, start + 1, NO_FLAGS | flags | {"expert": expert, "base": expert * chunks}, chunks)
        for time, words in enumerate(in_chunks(row[: config.width], config.lanes), start=start + 1 + LAG):
            bench.expect(link.errors, time, words)

    # A row may begin on the cycle on which an update has `paused`, or from `free` on.
    arrives, paused, free, released, decided = 0, -1, 0, [0] * ROW_SLOTS, [0] * (config.update_delay + 1)
    waits = set()
    for row in draw_words(random, Format(config.input_bits), (ROWS, config.width)):
        kind = random.choice([RowKind.UNLABELLED, *[RowKind.LABELLED] * 2, *[RowKind.REWARDED] * machine.rule.traces])
        header, teaches = {"kind": kind, "label": random.integers(config.classes)}, kind != RowKind.UNLABELLED
        arrives = max(arrives, released[-ROW_SLOTS]) + random.choice([0, 0, 0, 30 + 90 * in_turn])
        for number, words in enumerate(in_chunks(row, config.lanes), start=1):
            arrives += 1
            bench.drive(block.rows.valid, arrives, 1)
            bench.drive(block.rows.last, arrives, number == chunks)
            bench.drive(block.rows.data, arrives, words)
        bench.drive(block.header, arrives, header)
        ready = arrives + QUEUE_LATENCY
        if random.random() < 0.3:  # The hold covers the last row's update, and must not delay it.
            ready = max(ready, paused) + random.choice([0, 1, 5])
            bench.drive(block.hold, released[-1], 1, ready - released[-1])
        if teaches and not in_turn:
            ready = max(ready, decided[-config.update_delay] + block.fetch_latency + 1)
        begins = paused if ready <= paused else max(ready, free)
        waits.add("rides" if begins == paused else "waits" if begins == free else "late")
        bench.expect(block.tickets.valid, begins + 1, 1)
        bench.expect(block.tickets.payload, begins + 1, header | {"slot": state.cursor[0]})
        bench.expect(block.generator, begins + 1, state.generator[0])

        ends = begins + (teaches and not in_turn) * chunks - lap_gap
        for number in range(1, laps + 1):
            for expert in range(config.experts):
                expect_token(ends + lap_gap + 1 + expert * chunks, {"bid": 1}, expert, row)
            ends += lap_gap + lap
            bench.expect(block.lap_ends, ends, 1)
            bench.drive(block.repeats, ends, number < laps)
            bench.drive(block.next_lap, ends + lap_gap, number < laps)
        paused, free = -1, ends + drain
        released.append(ends + 1)
        bench.expect(block.released, ends + 1, 1)
        if not teaches:
            continue

        age, slot = random.choice([0, 1, 2, draw_words(random, Format.counting_to(MAX_AGE))]), state.cursor[0]
        if machine.rule.lattice and random.integers(3):
            age = draw_age(random, machine.rule)
        machine.signals.row[: config.width] = row
        queue_update(machine, Decision(random.integers(config.experts), age, 0, False))
        decided.append(max(decided[-1] + 1, ends + random.choice([1, 10, 70])))
        update = {name: getattr(state, name)[slot] for name in ("pending_expert", "pending_age", "pending_noise")}
        bench.drive(block.decisions.valid, decided[-1], 1)
        bench.drive(block.decisions.payload, decided[-1], {"slot": slot, "update": update})

        dither, slot = advance(machine), state.cursor[0]
        expert, age, old_row = state.pending_expert[slot], int(state.pending_age[slot]), state.pending_row[slot]
        probes = max(free, decided[-1 - config.update_delay] + block.fetch_latency + 1) if in_turn else begins
        learns = max(ends, probes + PROBE_DISTANCE)
        expect_token(probes + 1, {"probe": age > 1}, expert, old_row)
        expect_token(learns + 1, {"learn": age > 1, "reset": age == 1}, expert, old_row)
        bench.expect(block.tickets.payload.dither, begins + 1, dither * bool(config.hidden))
        paused = probes + (block.order.updating if in_turn else block.cycles_per_learned_row)
        free = paused + drain
        assert paused + 1 - starts[-3] >= RECOVERY
        assert paused - learns - chunks >= pause_after_update(chunks)
        bench.expect(block.busy, begins + 1, 1, free - begins)
        if age:
            noise = noise_power(machine.rule, state.pending_noise[slot], age)
            fields = {"noise": noise, "age_shift": age.bit_length() - 1, "dither": dither}
            if machine.rule.lattice:
                fields |= lattice_update(age) | {"noise": 0}
            fields["coin"] = state.generator[0] >> COIN_BIT & bool(config.centres)
            bench.expect(link.update, probes + 1, fields, free - probes)
    bench.run(block)
    bench.check_state(machine)
    assert np.flatnonzero(started).tolist() == sorted(starts)
    assert waits == {"rides", "waits", "late"}
