import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words, format_of
from support import BY_CLASS, BY_DOMAIN, WIDE, plain_machine
from tokens import draw_vector, on_link, token_of

from prizma.golden_model.recogniser.centring import centre, update_mean
from prizma.rtl.recogniser.centring import Centring
from prizma.rtl.recogniser.link import chunks_of

CONFIGS = {"padded": BY_DOMAIN, "one chunk": BY_CLASS.replace(lanes=5, memory_shift=12, **WIDE)}
WRITE_BACK = 8  # cycles after which a mean that was updated may be read


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_rows_are_centred_and_means_follow_them(config):
    random = np.random.default_rng(0)
    state = draw_state(random, config, "mean")
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, chunks, rule = Centring(config, bench.parts), chunks_of(config), machine.rule
    sink, row, cycle = block.sink, machine.signals.row, 1
    bench.scramble(sink.errors)
    for kind in random.choice(["bid", "probe", "learn", "reset"], 150, p=[0.4, 0.1, 0.4, 0.1]):
        expert = random.integers(config.experts)
        row[: rule.features] = draw_vector(random, rule.input_bits, rule.features)
        token = token_of(config, kind, expert)
        on_link(bench.drive, config, sink, cycle, token, row)
        centre(machine, expert, row)
        on_link(bench.expect, config, block.source, cycle + block.latency, token, machine.signals.errors[expert])
        if kind in ("learn", "reset"):
            age_shift = random.integers(rule.oldest_age.bit_length()) if kind == "learn" else 0
            dither = draw_words(random, format_of(sink.update.dither))
            bench.drive(sink.update, cycle, {"age_shift": age_shift, "dither": dither}, chunks + WRITE_BACK)
            update_mean(machine, expert, row, age_shift, dither)
            cycle += WRITE_BACK
        cycle += chunks
    bench.run(block)
    bench.check_state(machine)
