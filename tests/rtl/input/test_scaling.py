import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words
from support import BY_CLASS, BY_DOMAIN, plain_machine

from prizma.golden_model.input.scaling import scale_row
from prizma.rtl.input.scaling import InputScaling
from prizma.spec.frames import RAW

CONFIGS = {
    "curves": BY_CLASS.replace(features=61, scaling="per-feature"),
    "linear and wide": BY_CLASS.replace(features=32, scaling="linear", input_bits=16, input_fraction=11),
    "one feature": BY_DOMAIN.replace(features=1, latents=1, stage_latents=1, lanes=1),
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_features_are_scaled_through_gaps(config):
    random = np.random.default_rng(0)
    state = draw_state(random, config, "gain", "offset", "curved")
    state.offset[::2] >>= 12  # or nearly every value would saturate
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, cycle, saturations, values = (
        InputScaling(config, bench.parts),
        0,
        0,
        400 // config.features * config.features,
    )
    bench.scramble(block.raw)
    valid, clipped = bench.watch(block.source.valid), bench.watch(block.source.saturations)
    for raw in draw_words(random, RAW, values).reshape(-1, config.features):
        saturations += scale_row(machine, raw, 0)
        for feature, word in enumerate(raw):
            cycle += random.choice([1, 1, 1, 2, 5])
            bench.drive(block.valid, cycle, 1)
            bench.drive(block.raw, cycle, word)
            bench.expect(block.last, cycle, feature == config.features - 1)
            bench.expect(block.source.valid, cycle + block.latency, 1)
            bench.expect(block.source.last, cycle + block.latency, feature == config.features - 1)
            bench.expect(block.source.value, cycle + block.latency, machine.signals.inputs[feature])
    bench.run(block)
    assert 0 < sum(clipped) == saturations < sum(valid) == values
