import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words, format_of, in_chunks
from support import BY_DOMAIN, plain_machine

from prizma.fixed_point.formats import Format
from prizma.golden_model.recogniser.error_neurons import forward_pass
from prizma.golden_model.recogniser.settling import settle
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.recogniser.settling import Settling

CONFIGS = {
    "everything": BY_DOMAIN.replace(
        experts=3, settle_steps=3, modules=3, outlier_limit=1.0, langevin_noise=0.25, langevin_schedule="annealed"
    ),
    "modules": BY_DOMAIN.replace(experts=6, settle_steps=1, modules=2),
    "noise, one token": BY_DOMAIN.replace(experts=1, lanes=7, settle_steps=2, langevin_noise=1.0),
}
CHAIN_LATENCY = 7


def after_steps(machine, steps, missing, seed):
    """Each expert's belief, and the errors that it leaves."""
    signals, features = machine.signals, machine.rule.features
    settle(machine._replace(rule=machine.rule._replace(settle_steps=steps)), missing, seed)
    forward_pass(machine, range(machine.rule.experts))
    return zip(signals.beliefs[signals.belief_of, :features], signals.errors[:, :features], strict=True)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_each_lap_carries_the_beliefs_of_one_more_step(config):
    """This plays the sequencer and the chain. Between rows come tokens that are no bids, and must change nothing."""
    random = np.random.default_rng(0)
    state = draw_state(random, config, "mean", "encoder", "decoder")
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, chunks, steps = Settling(config, bench.parts, CHAIN_LATENCY), chunks_of(config), config.settle_steps
    gap, cycle = block.extra_cycles // steps - config.experts * chunks, 1
    bench.scramble(block.sink.errors, block.returned.errors, block.tickets.payload)
    offered, laps = bench.watch(block.beliefs.valid), bench.watch(block.next_lap)

    def send(token, row, passed, belief, errors):
        """Yields the cycle on which each chunk of the belief leaves."""
        returns = cycle + block.latency + CHAIN_LATENCY
        for link, time, flags in (block.sink, cycle, token), (block.returned, returns, passed):
            bench.drive(link.start, time, 1)
            bench.drive(link.token, time + 1, flags, chunks)
        bench.expect(block.source.start, cycle + block.latency, 1)
        bench.expect(block.source.token, cycle + block.latency + 1, passed, chunks)
        vectors = zip(*(in_chunks(each, config.lanes) for each in (row, belief, errors)), strict=True)
        for after, (given, moved, left) in enumerate(vectors, start=1 + LAG):
            bench.drive(block.sink.errors, cycle + after, given)
            bench.drive(block.returned.errors, returns + after, left)
            bench.expect(block.source.errors, cycle + block.latency + after, moved)
            yield cycle + block.latency + after, moved

    for row in draw_words(random, Format(config.input_bits), (10, config.width)):
        machine.signals.row[: config.width] = row
        missing = random.integers(machine.rule.module_mask + 1)
        seed = draw_words(random, format_of(block.tickets.payload.seed)) if config.samples else 0
        bench.drive(block.tickets.valid, cycle, 1)
        bench.drive(block.tickets.payload, cycle, {"seed": seed, "context": {"missing": missing}})
        for lap in range(steps + 1):
            for expert, (belief, errors) in enumerate(after_steps(machine, lap, missing, seed)):
                token = {"bid": 1, "expert": expert, "base": expert * chunks}
                leaving = list(send(token, row, token | {"bid": lap == steps}, belief, errors))
                for time, words in leaving * (lap == steps):
                    bench.expect(block.beliefs.valid, time, 1)
                    bench.expect(block.beliefs.last, time, expert == config.experts - 1 and time == leaving[-1][0])
                    bench.expect(block.beliefs.data, time, words)
                cycle += chunks
            bench.drive(block.lap_ends, cycle - 1, 1)
            bench.expect(block.repeats, cycle - 1, lap < steps)
            if lap < steps:
                cycle += gap
                bench.expect(block.next_lap, cycle - 1, 1)
        if random.integers(2):
            list(send({"learn": 1}, ~row, {"learn": 1, "bid": 0}, ~row, row))
            cycle += chunks
    bench.run(block)
    assert (sum(offered), sum(laps)) == (10 * config.experts * chunks, 10 * steps)
