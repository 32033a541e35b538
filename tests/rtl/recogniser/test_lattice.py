# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words, format_of
from support import LATTICE, NARROW, WIDE, plain_machine
from tokens import (
    add_latent,
    draw_age,
    draw_lattice_share,
    draw_vector,
    lap_token,
    lattice_update,
    learn_latent,
    on_link,
    on_share,
    reset_stage,
)

from prizma.fixed_point.arithmetic import scale_dither
from prizma.fixed_point.vectors import triangular_update
from prizma.golden_model.recogniser.lattice import eliminate
from prizma.rtl.lib.synapses import pause_after_update
from prizma.rtl.recogniser.fold import feed_window
from prizma.rtl.recogniser.lattice import LatticeStage
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.layout import PADDING, lap_latents

STAGES = {
    "first stage": (LATTICE.replace(physical_stages=0), 0),
    "one chunk": (LATTICE.replace(features=3, lanes=3, physical_stages=0, **WIDE), 1),
    "folded, with a padded last lap": (LATTICE, 1),
    "folded to one stage and one lane": (LATTICE.replace(features=4, physical_stages=1, lanes=1, **NARROW), 0),
}


def window_before(config, physical):
    """That of the block which comes before a physical stage in the core."""
    if physical:
        return LatticeStage(config, BlockBench(config).parts, physical - 1, window_before(config, physical - 1)).window
    return feed_window(config) if config.folded else None


@pytest.mark.parametrize(("config", "physical"), STAGES.values(), ids=STAGES)
def test_a_stage_bids_learns_and_resets_on_each_lap(config, physical):
    """Tokens come as closely as the stage says that they may."""
    random, chunks, stages = np.random.default_rng(0), chunks_of(config), lap_latents(config, physical)[:, 0]
    state, earlier = draw_state(random, config, "lattice", "power", "precision"), window_before(config, physical)
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, rule = LatticeStage(config, bench.parts, physical, earlier), machine.rule
    bench.scramble(block.sink.errors, block.share_sink.sums)
    counts, expected_counts = bench.watch(block.saturations), []

    def send(cycle, kind, expert, lap, inputs=None, outputs=None):
        token = lap_token(config, kind, expert, lap)
        on_link(bench.drive, config, block.sink, cycle, token, inputs)
        on_link(bench.expect, config, block.source, cycle + block.latency, token, outputs)

    def forward(cycle, kind, expert, lap):
        """The golden model leaves latents among its errors, where the core leaves zeros."""
        errors, stage, latent = machine.signals.errors[expert], stages[lap], 0
        inputs, sums = np.zeros_like(errors), draw_lattice_share(random, rule, (rule.latents - 1) * bool(earlier))
        errors[:] = 0
        if stage != PADDING:
            errors[stage : rule.features] = draw_vector(random, rule.error_bits, rule.features - stage)
            inputs, latent = errors.copy(), errors[stage]
            expected_counts.append(eliminate(machine, expert, stage))
            errors[stage] = 0
        send(cycle, kind, expert, lap, inputs, errors)
        if earlier:
            on_share(bench.drive, block.share_sink, earlier, cycle, sums)
        after = add_latent(machine, expert, stage, latent, sums)
        on_share(bench.expect, block.share_source, block.window, cycle + block.latency, after)
        return latent, sums, errors.copy()

    def learn(cycle, expert, lap):
        """A probe, a bid that sees nothing of it, and the update. Returns the update's cycle."""
        age, dither = draw_age(random, rule), draw_words(random, format_of(block.sink.update.dither))
        update, later, stage = lattice_update(age) | {"dither": dither}, block.probe_distance, stages[lap]
        bench.drive(block.sink.update, cycle - 2, update, later + chunks)
        bench.expect(block.source.update, cycle + block.latency - 1, update, later + chunks)
        latent, sums, errors = forward(cycle, "probe", expert, lap)
        forward(cycle + chunks, "bid", expert, lap)
        step, saturated = learn_latent(machine, expert, stage, latent, sums, age)
        if stage != PADDING:
            rounding = rule.update_shift, scale_dither(dither, rule.update_shift), rule.weight_bits
            weights = machine.state.lattice[expert, stage]
            saturated += triangular_update(weights, step, errors, stage + 1, rule.error_bits, *rounding)
        expected_counts.append(saturated)
        send(cycle + later, "learn", expert, lap)
        return cycle + later

    cycle = 8
    for number in range(36):
        expert, lap = random.integers(config.experts), random.integers(len(stages))
        if number % 6 == 5:
            lap = -number // 6 % len(stages)
            send(cycle, "reset", expert, lap)
            reset_stage(machine, expert, stages[lap])
        else:
            cycle = learn(cycle, expert, lap)
        cycle += chunks + pause_after_update(chunks)
        forward(cycle, "bid", expert, lap)
        cycle += chunks
    bench.run(block, cycle + block.latency + 16)
    bench.check_state(machine)
    assert sum(counts) == sum(expected_counts) > 0
