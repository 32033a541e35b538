import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words, format_of, in_chunks
from support import BY_CLASS, BY_DOMAIN, plain_machine

from prizma.fixed_point.formats import Format
from prizma.golden_model.recogniser.centring import centre, update_mean
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.centring import Centring
from prizma.rtl.recogniser.link import chunks_of

CONFIGS = {"padded": BY_DOMAIN, "one chunk": BY_CLASS.replace(lanes=5, memory_shift=12)}
WRITE_BACK = 8  # cycles after which a mean that was updated may be read


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_rows_are_centred_and_means_follow_them(config):
    random = np.random.default_rng(0)
    state = draw_state(random, config, "mean")
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, chunks, rule = Centring(config, bench.parts), chunks_of(config), machine.rule
    sink, source, cycle = block.sink, block.source, 0
    bench.scramble(sink.errors)
    for kind in random.choice(["bid", "probe", "learn", "reset"], 150, p=[0.4, 0.1, 0.4, 0.1]):
        expert, row = random.integers(config.experts), np.zeros_like(machine.signals.row)
        row[: rule.features] = draw_words(random, Format(rule.input_bits), rule.features)
        token = {kind: 1, "expert": expert, "base": expert * chunks}
        bench.drive(sink.start, cycle, 1)
        bench.drive(sink.token, cycle + 1, token, chunks)
        bench.expect(source.start, cycle + block.latency, 1)
        bench.expect(source.token, cycle + block.latency + 1, token, chunks)
        centre(machine, expert, row)
        vectors = (in_chunks(each[: rule.features], config.lanes) for each in (row, machine.signals.errors[expert]))
        for time, (words, errors) in enumerate(zip(*vectors, strict=True), start=cycle + 1 + LAG):
            bench.drive(sink.errors, time, words)
            bench.expect(source.errors, time + block.latency, errors)
        if kind in ("learn", "reset"):
            age_shift = random.integers(rule.oldest_age.bit_length()) if kind == "learn" else 0
            dither = draw_words(random, format_of(sink.update.dither))
            bench.drive(sink.update, cycle, {"age_shift": age_shift, "dither": dither}, chunks + WRITE_BACK)
            update_mean(machine, expert, row, age_shift, dither)
            cycle += WRITE_BACK
        cycle += chunks
    bench.run(block)
    bench.check_state(machine)
