import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words, format_of
from support import BY_CLASS, BY_DOMAIN, NARROW, WIDE, plain_machine
from tokens import draw_vector, on_link, on_share, share_of, token_of

from prizma.fixed_point.vectors import peak_bits
from prizma.golden_model.recogniser.error_neurons import explain, infer
from prizma.golden_model.recogniser.plasticity import reset_recogniser, step_of, update_power, update_weights
from prizma.rtl.lib.synapses import pause_after_update
from prizma.rtl.recogniser.error_neurons import ErrorNeurons
from prizma.rtl.recogniser.link import chunks_of
from prizma.spec.layout import stages

REGIONS = "encoder", "decoder", "power", "precision"
STAGES = {
    "first": (BY_DOMAIN, 0),
    "short last stage": (BY_DOMAIN.replace(lanes=1, **NARROW), 1),
    "one chunk": (BY_DOMAIN.replace(features=3, **WIDE), 0),
    "one latent": (BY_CLASS.replace(stage_latents=1, latents=4), 3),
}


@pytest.mark.parametrize(("config", "stage"), STAGES.values(), ids=STAGES)
def test_a_stage_bids_learns_and_resets(config, stage):
    """Tokens come as closely as the stage says that they may."""
    random, chunks, own = np.random.default_rng(0), chunks_of(config), stages(config)[stage]
    state = draw_state(random, config, *REGIONS)
    state.encoder[::2] >>= 3
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, rule, signals = ErrorNeurons(config, bench.parts, stage, None), machine.rule, machine.signals
    bench.scramble(block.sink.errors)
    counts, expected_counts = bench.watch(block.saturations), []

    def send(cycle, kind, expert, inputs=None, outputs=None):
        on_link(bench.drive, config, block.sink, cycle, token_of(config, kind, expert), inputs)
        on_link(bench.expect, config, block.source, cycle + block.latency, token_of(config, kind, expert), outputs)

    def forward(cycle, kind, expert):
        signals.errors[expert, : rule.features] = inputs = draw_vector(random, rule.error_bits, rule.features)
        expected_counts.append(infer(machine, expert, stage) + explain(machine, expert, stage))
        send(cycle, kind, expert, inputs, signals.errors[expert])
        if kind == "bid":
            on_share(
                bench.expect, block.share_source, block.window, cycle + block.latency, share_of(machine, expert, own)
            )
        return inputs

    def learn(cycle, expert):
        """A probe, a bid that sees nothing of it, and the update. Returns the update's cycle."""
        update = {name: draw_words(random, format_of(block.sink.update[name])) for name in ("noise", "dither")}
        update["age_shift"], later = random.integers(config.memory_shift + 1), max(block.probe_distance, 2 * chunks)
        bench.drive(block.sink.update, cycle - 2, update, later + chunks)
        peak = peak_bits(forward(cycle, "probe", expert))
        probed = signals.errors[expert].copy(), signals.latents[expert].copy()
        forward(cycle + chunks, "bid", expert)
        signals.errors[expert], signals.latents[expert] = probed
        for unit in own:
            expected_counts.append(update_power(machine, expert, unit, update["age_shift"], update["noise"]))
            step = step_of(rule, signals.latents[expert, unit], machine.state.power[expert, unit], peak)
            expected_counts.append(update_weights(machine, expert, unit, step, update["dither"]))
        send(cycle + later, "learn", expert)
        return cycle + later

    cycle = 2
    for number, expert in enumerate(random.integers(config.experts, size=32)):
        if number % 8 == 7:
            reset_recogniser(machine, expert, signals.row)
            send(cycle, "reset", expert)
        else:
            cycle = learn(cycle, expert)
        cycle += chunks + pause_after_update(chunks)
        forward(cycle, "bid", expert)
        cycle += chunks
    bench.run(block, cycle + block.latency + 16)

    others = [unit for unit in range(config.latents) if unit not in own]
    for name in REGIONS:  # The golden model's reset is of every stage.
        getattr(machine.state, name)[:, others] = getattr(plain_machine(config, state).state, name)[:, others]
    bench.check_state(machine)
    assert sum(counts) == sum(expected_counts) > 0
