import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words
from support import LATTICE, NARROW, WIDE, plain_machine
from tokens import (
    add_latent,
    draw_age,
    draw_lattice_share,
    lap_token,
    lattice_update,
    learn_latent,
    on_share,
    reset_stage,
)

from prizma.fixed_point.formats import Format
from prizma.rtl.lib.synapses import pause_after_update
from prizma.rtl.recogniser.link import Window, chunks_of
from prizma.rtl.recogniser.variance import Variance
from prizma.spec.layout import PADDING, lap_latents

# Each with its physical stage, and when the sums of the stages before come.
STAGES = {
    "first stage": (LATTICE.replace(physical_stages=0, lanes=3), 0, None),
    "padded last lap": (LATTICE.replace(lanes=3), 1, Window(-3, 1)),
    "one chunk": (LATTICE.replace(physical_stages=1, lanes=5, memory_shift=12, **WIDE), 0, Window(2, 1)),
    "narrow": (LATTICE.replace(physical_stages=1, memory_shift=4, **NARROW), 0, Window(0, 3)),
}


@pytest.mark.parametrize(("config", "physical", "earlier"), STAGES.values(), ids=STAGES)
def test_a_latent_is_weighed_and_moves_its_variance(config, physical, earlier):
    random, chunks, stages = np.random.default_rng(0), chunks_of(config), lap_latents(config, physical)[:, 0]
    state = draw_state(random, config, "power", "precision")
    state.power[0] = (1 << plain_machine(config, state).rule.power_bits) - 1
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, rule, cycle, forwards, saturations = Variance(config, bench.parts, physical, earlier), machine.rule, 4, 0, 0
    bench.scramble(block.token, block.latent, block.update, block.sink.sums)
    valid, counts = bench.watch(block.source.valid), bench.watch(block.saturations)

    def send(cycle, kind, expert, lap):
        bench.drive(block.start, cycle - 1, 1)
        bench.drive(block.token, cycle, lap_token(config, kind, expert, lap), chunks)

    def forward(cycle, kind, expert, lap):
        latent = draw_words(random, Format(rule.latent_bits)) * int(stages[lap] != PADDING)
        sums = draw_lattice_share(random, rule, (rule.latents - 1) * bool(earlier))
        send(cycle, kind, expert, lap)
        bench.drive(block.latent, cycle, latent, chunks)
        if earlier:
            on_share(bench.drive, block.sink, earlier, cycle, sums)
        after = add_latent(machine, expert, stages[lap], latent, sums)
        on_share(bench.expect, block.source, Window(block.share_time, chunks), cycle, after)
        return latent, sums

    for number in range(70):
        expert, lap = random.integers(config.experts), random.integers(len(stages))
        if number % 8 == 7:
            send(cycle, "reset", expert, lap)
            reset_stage(machine, expert, stages[lap])
        else:
            age, (latent, sums) = draw_age(random, rule), forward(cycle, "probe", expert, lap)
            forward(cycle + chunks, "bid", expert, lap)  # which must see nothing of the probe, nor disturb it
            step, saturated = learn_latent(machine, expert, stages[lap], latent, sums, age)
            bench.drive(block.update, cycle, lattice_update(age), block.step_time + chunks)
            cycle += block.step_time
            send(cycle, "learn", expert, lap)
            bench.expect(block.step, cycle, step, chunks)
            bench.expect(block.saturations, cycle + 1, saturated)
            forwards, saturations = forwards + 2, saturations + saturated
        cycle += chunks + pause_after_update(chunks)
        forward(cycle, "bid", expert, lap)
        cycle, forwards = cycle + chunks, forwards + 1
    bench.run(block)
    bench.check_state(machine)
    assert sum(valid) == forwards
    assert sum(counts) == saturations > 0
