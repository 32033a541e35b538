import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words
from support import LATTICE, NARROW, plain_machine
from tokens import on_link, token_of

from prizma.fixed_point.formats import Format
from prizma.golden_model.recogniser.muting import mute, unmute
from prizma.rtl.lib.synapses import pause_after_update
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.recogniser.muting import Muting

CONFIGS = {
    "padded": LATTICE.replace(features=23, latents=23, lanes=5),
    "one chunk": LATTICE.replace(features=16, latents=16, lanes=16),
    "one lane": LATTICE.replace(features=12, latents=12, lanes=1, **NARROW),
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_bids_leave_out_the_features_that_no_learned_row_has_moved(config):
    random, chunks = np.random.default_rng(0), chunks_of(config)
    state = draw_state(random, config, "varied")
    state.varied[::2] = 0
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, row, cycle, muted = Muting(config, bench.parts), machine.signals.row, 1, set()
    bench.scramble(block.sink.errors)
    for kind in random.choice(["bid", "probe", "learn", "reset"], 80, p=[0.5, 0.2, 0.15, 0.15]):
        token, learns = token_of(config, kind, random.integers(config.experts)), kind in ("learn", "reset")
        row[: config.width] = draw_words(random, Format(config.input_bits), config.width)
        if learns:  # A feature or so at a time, with one bit set, so that some stay muted to the end.
            row[: config.width] = (random.random(config.width) < 0.05) << random.integers(config.input_bits - 1)
            unmute(machine, row)
        mute(machine, row)
        on_link(bench.drive, config, block.sink, cycle, token, row)
        on_link(bench.expect, config, block.source, cycle, token, machine.signals.heard if kind == "bid" else row)
        muted.add(np.count_nonzero(machine.state.varied == 0))
        cycle += chunks + learns * pause_after_update(chunks)
    bench.run(block)
    bench.check_state(machine)
    assert len(muted) > 2
