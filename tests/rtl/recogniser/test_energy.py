from itertools import product

import numpy as np
import pytest
from blocks import BlockBench, draw_words
from support import BY_DOMAIN, LATTICE, NARROW, WIDE, plain_machine
from tokens import add_latent, by_slot, draw_vector, in_slots, on_link, on_share, share_of, token_of

from prizma.fixed_point.formats import Format
from prizma.golden_model.recogniser.energy import measure_energy
from prizma.golden_model.recogniser.lattice import measure_lattice
from prizma.rtl.recogniser.energy import Energy, LatentShare, LatticeEnergy
from prizma.rtl.recogniser.link import Window, chunks_of
from prizma.rtl.recogniser.multiplexer import LATENT_TIME, Schedule
from prizma.spec.rule import MAX_PRECISION

CONFIGS = {
    "padded": BY_DOMAIN.replace(latents=7, stage_latents=6),
    "one chunk": BY_DOMAIN.replace(lanes=7, **WIDE),
    "long slots": BY_DOMAIN.replace(features=17, lanes=1, **NARROW),
}
each_config = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)


def draw_tokens(config, machine):
    """Each token's first cycle and the token, with its expert's signals in `machine`. The first has every extreme."""
    random, rule, cycle = np.random.default_rng(0), machine.rule, 8
    for number, kind in enumerate(["bid", *random.choice(["bid", "bid", "bid", "probe", "learn"], 80)]):
        expert = random.integers(config.experts)
        errors, latents = machine.signals.errors[expert, : rule.features], machine.signals.latents[expert]
        errors[:] = draw_vector(random, rule.error_bits, len(errors)) if number else Format(rule.error_bits).lowest
        latents[:] = draw_vector(random, rule.latent_bits, len(latents)) if number else Format(rule.latent_bits).lowest
        machine.state.precision[expert] = draw_words(random, Format.counting_to(MAX_PRECISION), len(latents)) * bool(
            number
        )
        yield cycle, token_of(config, kind, expert)
        cycle += chunks_of(config) + random.choice([0, 0, 1, 5])


@each_config
@pytest.mark.parametrize("earlier", [None, Window(-3, 1), Window(4, 1)], ids=["first stage", "early", "late"])
def test_a_stages_latents_add_their_share(config, earlier):
    bench, schedule, bids = BlockBench(config), Schedule.of(config, config.stage_latents), 0
    block, machine = LatentShare(config, schedule, earlier), plain_machine(config, bench.state)
    slot, own, others = block.slot, slice(config.stage_latents), slice(config.stage_latents, None)
    bench.scramble(slot.number, slot.token, slot.latents, slot.squares, block.precisions, block.sink.sums)
    valid = bench.watch(block.source.valid)
    for cycle, token in draw_tokens(config, machine):
        expert, bids = token["expert"], bids + token["bid"]
        in_slots(bench.drive, slot, schedule, cycle, token, machine.signals.latents[expert, own])
        for time, precisions in by_slot(schedule, cycle + LATENT_TIME, machine.state.precision[expert, own]):
            bench.drive(block.precisions, time, precisions, schedule.period)
        if token["bid"] and earlier:
            on_share(bench.drive, block.sink, earlier, cycle, share_of(machine, expert, others))
        if token["bid"]:
            sums = share_of(machine, expert) if earlier else share_of(machine, expert, own)
            on_share(bench.expect, block.source, block.window, cycle, sums)
    bench.run(block)
    assert sum(valid) == bids


@each_config
@pytest.mark.parametrize("early", [True, False])
def test_each_bid_token_gets_its_energy(config, early):
    bench, window = BlockBench(config), Window(-3, 1) if early else Window(4, chunks_of(config))
    block, machine, bids = Energy(config, bench.parts, window), plain_machine(config, bench.state), 0
    bench.scramble(block.sink.errors, block.sink.token, block.share.sums)
    soon, signals = bench.watch(block.source.soon), machine.signals
    for cycle, token in draw_tokens(config, machine):
        expert, bids = token["expert"], bids + token["bid"]
        on_link(bench.drive, config, block.sink, cycle, token, signals.errors[expert])
        if token["bid"]:
            on_share(bench.drive, block.share, window, cycle, share_of(machine, expert))
            measure_energy(machine, expert)
            bench.expect(block.source.soon, cycle + block.latency - 1, 1)
            bench.expect(block.source.energy, cycle + block.latency, signals.energies[expert], chunks_of(config))
            bench.expect(block.source.log_det, cycle + block.latency, signals.log_dets[expert], chunks_of(config))
    bench.run(block)
    assert sum(soon) == bids


LATTICES = {
    "padded": LATTICE,
    "one chunk": LATTICE.replace(features=4, lanes=4, **WIDE),
    "long tokens": LATTICE.replace(features=13, latents=13, lanes=1, **NARROW),
}


@pytest.mark.parametrize("config", LATTICES.values(), ids=LATTICES)
@pytest.mark.parametrize("time", [1, 7])
def test_a_lattices_bids_get_their_energy_and_its_probes_none(config, time):
    random, bench, window = np.random.default_rng(0), BlockBench(config), Window(time, chunks_of(config))
    block, machine, bids = LatticeEnergy(config, bench.parts, window), plain_machine(config, bench.state), 0
    bench.scramble(block.sink.errors, block.sink.token, block.share.sums)
    soon, rule, signals, cycle = bench.watch(block.source.soon), machine.rule, machine.signals, 1
    extremes = [*product((0, Format(rule.latent_bits).lowest), (0, rule.max_precision))]
    for kind in ["bid"] * len(extremes) + [*random.choice(["bid", "bid", "probe", "learn"], 80)]:
        expert, sums = random.integers(config.experts), {"squares": rule.energy_floor, "log_det": 0}
        latents, precisions = signals.errors[expert, : rule.features], machine.state.precision[expert]
        latents[:] = draw_vector(random, rule.latent_bits, rule.features)
        precisions[:] = draw_words(random, Format.counting_to(rule.max_precision), rule.features)
        if extremes:
            latents[:], precisions[:] = extremes.pop()
        for stage, latent in enumerate(latents):
            sums = add_latent(machine, expert, stage, latent, sums)
        on_link(bench.drive, config, block.sink, cycle, token_of(config, kind, expert))
        if kind != "learn":
            on_share(bench.drive, block.share, window, cycle, sums)
        if kind == "bid":
            measure_lattice(machine, expert)
            bench.expect(block.source.soon, cycle + block.latency - 1, 1)
            bench.expect(block.source.energy, cycle + block.latency, signals.energies[expert], window.holds)
            bench.expect(block.source.log_det, cycle + block.latency, signals.log_dets[expert], window.holds)
            bids += 1
        cycle += window.holds + random.choice([0, 0, 1, 5])
    bench.run(block)
    assert sum(soon) == bids
