import numpy as np
import pytest
from blocks import BlockBench, draw_words, format_of
from support import BY_DOMAIN
from tokens import in_slots, token_of

from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.recogniser.multiplexer import Schedule, TimeMultiplexer


@pytest.mark.parametrize(
    ("chunks", "schedule"),
    [(1, Schedule(3, 1, 1)), (3, Schedule(2, 3, 1)), (7, Schedule(1, 3, 2)), (40, Schedule(1, 2, 8))],
)
def test_each_latent_and_its_square_come_in_their_slot(chunks, schedule):
    random, config = np.random.default_rng(0), BY_DOMAIN.replace(features=6 * chunks, lanes=6)
    bench, count = BlockBench(config), schedule.units * schedule.slots
    block, cycle = TimeMultiplexer(config, bench.parts, count), 1
    assert (chunks_of(config), block.schedule) == (chunks, schedule)
    bench.scramble(block.token, block.latents)
    firsts, kinds = bench.watch(block.slot.first), random.choice(["bid", "probe", "learn", "reset"], 30)
    for kind in kinds:
        token = token_of(config, kind, random.integers(config.experts))
        latents = draw_words(random, format_of(block.latents[0]), count)
        bench.drive(block.start, cycle - 1, 1)
        bench.drive(block.token, cycle, token, chunks)
        bench.drive(block.latents, cycle, latents, chunks)
        in_slots(bench.expect, block.slot, schedule, cycle, token, latents)
        cycle += chunks + random.choice([0, 0, 1, 5])
    bench.run(block)
    assert sum(firsts) == len(kinds) * schedule.slots
