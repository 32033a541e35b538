import numpy as np
import pytest
from blocks import BlockBench, draw_words
from support import BY_CLASS, plain_machine

from prizma.golden_model.input.context import read_context
from prizma.golden_model.input.scaling import scale_row
from prizma.rtl.input.context import ContextWord
from prizma.rtl.input.scaling import InputScaling
from prizma.spec.frames import RAW, row_words

CONFIGS = {
    "modules": BY_CLASS.replace(modules=3),
    "a module for each feature": BY_CLASS.replace(features=8, modules=8),
    "one feature": BY_CLASS.replace(features=1, latents=1, stage_latents=1, lanes=1, gate_temperature=0.1),
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_the_word_is_dropped_and_missing_modules_are_zero(config):
    random, bench = np.random.default_rng(0), BlockBench(config)
    block, machine = ContextWord(config, InputScaling(config, bench.parts)), plain_machine(config, bench.state)
    bench.scramble(block.raw)
    valid, clipped = bench.watch(block.source.valid), bench.watch(block.source.saturations)
    cycle = saturations = 0
    for words in draw_words(random, RAW, (40, row_words(config))):
        saturations += scale_row(machine, words[1:], read_context(machine.rule, words).missing)
        for place, word in enumerate(words):
            cycle += random.choice([1, 1, 1, 3])
            bench.drive(block.valid, cycle, 1)
            bench.drive(block.raw, cycle, word)
            bench.expect(block.last, cycle, place == config.features)
            bench.expect(block.source.valid, cycle + block.latency, place > 0)
            if place:
                bench.expect(block.source.value, cycle + block.latency, machine.signals.inputs[place - 1])
    bench.run(block)
    assert 0 < sum(clipped) == saturations < sum(valid) == 40 * config.features
