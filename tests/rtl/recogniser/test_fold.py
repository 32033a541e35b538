import numpy as np
import pytest
from blocks import BlockBench, draw_words, format_of
from support import FOLDED
from tokens import draw_vector, on_link, on_share, token_of

from prizma.rtl.recogniser.fold import Fold, feed_window
from prizma.rtl.recogniser.link import Window, chunks_of
from prizma.spec.layout import laps, tiling
from prizma.spec.rule import derive

# Each with the latency of its physical stages, and the window of their share.
CASES = {
    "a burst sets the period": (FOLDED, 9, Window(6, 2)),
    "the stages set it": (FOLDED.replace(experts=3, lanes=5), 30, Window(5, 1)),
    "an early share": (FOLDED.replace(experts=3, physical_stages=2), 20, Window(-2, 1)),
}
IDLE = 3  # cycles after each of an update's tokens


@pytest.mark.parametrize(("config", "chain_latency", "window"), CASES.values(), ids=CASES)
def test_tokens_go_round_with_their_errors_and_shares(config, chain_latency, window):
    """This plays the stages, which give back drawn words. Bursts are as long and as close as they may be."""
    random, chunks, rule, tiles = np.random.default_rng(0), chunks_of(config), derive(config), tiling(config)
    bench = BlockBench(config)
    block = Fold(config, bench.parts, chain_latency, window, (config.experts + 2) * chunks + 2 * IDLE)
    bench.scramble(block.sink.errors, block.sink.token, block.returned.errors, block.returned_share.sums)
    strobes = [bench.watch(each) for each in (block.feed.start, block.source.start, block.share_source.valid)]
    fed, left, shared = [], [], []
    entry_latency = 1 - feed_window(config).time

    def send(cycle, kind, expert):
        token, errors = token_of(config, kind, expert), draw_vector(random, rule.error_bits, config.width)
        sums, has_share = {"squares": rule.energy_floor, "log_det": 0}, kind in ("bid", "probe")
        on_link(bench.drive, config, block.sink, cycle, token, errors)
        for lap in range(laps(config)):
            at = cycle + entry_latency + lap * block.period
            inner = token | {"lap": lap, "base": expert * tiles.per_expert + tiles.offsets[lap]}
            fed.append(at - 1)
            on_link(bench.expect, config, block.feed, at, inner, errors)
            errors = draw_vector(random, rule.error_bits, config.width)
            on_link(bench.drive, config, block.returned, at + chain_latency, inner, errors)
            if has_share:
                on_share(bench.expect, block.feed_share, feed_window(config), at, sums)
                sums = {name: draw_words(random, format_of(block.returned_share.sums[name])) for name in sums}
                on_share(bench.drive, block.returned_share, window, at + chain_latency, sums)
        left.append(cycle + block.latency - 1)
        on_link(bench.expect, config, block.source, cycle + block.latency, token | {"lap": 0}, errors)
        if has_share:
            shared.append(cycle + block.latency + block.window.time)
            on_share(bench.expect, block.share_source, block.window, cycle + block.latency, sums)

    cycle, bids = 2, [("bid", expert) for expert in range(config.experts)]
    update, reset = [("probe", 1), ("learn", 1)], [(None, 2), ("reset", 2)]
    for burst in (bids, update + bids, update + bids, update, bids, bids, reset + bids):
        for kind, expert in burst:
            send(cycle, kind, expert)
            cycle += chunks + IDLE * (kind != "bid")
        cycle += block.drain
    bench.run(block)
    assert [np.flatnonzero(each).tolist() for each in strobes] == [sorted(fed), left, shared]
