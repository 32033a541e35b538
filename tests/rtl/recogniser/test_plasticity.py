import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words, format_of
from support import BY_DOMAIN, NARROW, WIDE, plain_machine
from tokens import by_slot, draw_vector, in_slots, token_of

from prizma.fixed_point.arithmetic import bit_length
from prizma.golden_model.recogniser.plasticity import reset_recogniser, step_of, update_power
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.recogniser.multiplexer import LATENT_TIME, Schedule
from prizma.rtl.recogniser.plasticity import Plasticity
from prizma.spec.rule import derive
from prizma.spec.state import fresh_state, regions

ONE_STAGE = BY_DOMAIN.replace(latents=2, experts=24)
CONFIGS = {
    "short slots": ONE_STAGE.replace(latents=6, stage_latents=6),
    "one slot": ONE_STAGE.replace(lanes=7, memory_shift=12, **WIDE),
    "long slots": ONE_STAGE.replace(features=17, lanes=1, **NARROW),
}
WRITE_BACK = 8  # cycles after which what a token wrote may be read


class Rig:
    """Sends each token to the block and to the golden model."""

    def __init__(self, config, state):
        self.config, self.schedule = config, Schedule.of(config, config.latents)
        self.bench, self.machine = BlockBench(config, state), plain_machine(config, state)
        self.block = block = Plasticity(config, self.bench.parts, 0, self.schedule)
        self.bench.scramble(*(getattr(block.slot, name) for name in block.slot.signature.members if name != "first"))
        self.bench.scramble(block.peak, block.update)
        self.cycle = self.saturations = 0

    def send(self, kind, expert, latents):
        token = token_of(self.config, kind, expert)
        in_slots(self.bench.drive, self.block.slot, self.schedule, self.cycle, token, latents)
        self.cycle += chunks_of(self.config)

    def bid(self, expert):
        for time, precisions in by_slot(self.schedule, self.cycle + LATENT_TIME, self.machine.state.precision[expert]):
            self.bench.expect(self.block.precisions, time, precisions, self.schedule.period)
        self.send("bid", expert, self.machine.signals.latents[expert])

    def reset(self, expert):
        reset_recogniser(self.machine, expert, self.machine.signals.row)
        self.send("reset", expert, self.machine.signals.latents[expert])
        self.cycle += WRITE_BACK

    def learn(self, expert, latents, age_shift, noise, peak):
        bench, block, machine, probed = self.bench, self.block, self.machine, self.cycle
        self.send("probe", expert, latents)
        self.bid(expert)  # which must still see the old precisions
        machine.signals.latents[expert] = latents
        self.saturations += sum(update_power(machine, expert, unit, age_shift, noise) for unit in range(len(latents)))
        pairs = zip(latents, machine.state.power[expert], strict=True)
        steps = [step_of(machine.rule, latent, power, bit_length(peak)) for latent, power in pairs]
        self.cycle = max(self.cycle, probed + block.latency)
        self.send("learn", expert, latents[::-1])
        self.cycle += WRITE_BACK
        bench.drive(block.peak, probed, peak, self.cycle - probed)
        bench.drive(block.update, probed, {"noise": noise, "age_shift": age_shift}, self.cycle - probed)
        bench.expect(block.steps, probed + block.latency, steps, self.cycle - probed - block.latency)

    def check(self):
        counts = self.bench.watch(self.block.saturations)
        self.bench.run(self.block)
        self.bench.check_state(self.machine)
        assert sum(counts) == self.saturations


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_powers_precisions_and_steps(config):
    random = np.random.default_rng(0)
    rig = Rig(config, draw_state(random, config, "power", "precision"))
    block, rule = rig.block, rig.machine.rule
    for expert in random.integers(config.experts, size=60):
        if random.random() < 0.15:
            rig.reset(expert)
        else:
            noise, peak = (draw_words(random, format_of(port)) for port in (block.update.noise, block.peak))
            latents = draw_vector(random, rule.latent_bits, config.latents)
            age_shift = min(random.integers(2 * config.memory_shift), config.memory_shift)
            rig.learn(expert, latents, age_shift, noise, peak >> random.integers(len(block.peak)))
        rig.bid(expert)
    rig.check()


def test_powers_saturate():
    config = CONFIGS["one slot"]  # Only at the widest formats can a square outweigh the leak of a full power.
    state, bits = fresh_state(config), derive(config).latent_bits
    state.power[:] = regions(config)["power"].format.highest
    rig = Rig(config, state)
    for expert in range(bits):
        rig.learn(expert, np.array([-1 << expert, (1 << expert) - 1]), config.memory_shift, noise=0, peak=0)
    assert 0 < rig.saturations < 2 * bits
    rig.check()


def test_every_pattern_of_a_powers_low_bits():
    """Consecutive powers stay consecutive, so a ramp meets a fault that hides in a single value of those bits."""
    config, patterns = BY_DOMAIN.replace(features=16, lanes=2, experts=48, latents=16, stage_latents=16), 1 << 9
    state = fresh_state(config)
    state.power.flat[:] = 123_456 + np.arange(state.power.size)
    rig = Rig(config, state)
    for expert in range(config.experts):
        rig.learn(expert, np.full(config.latents, -321), age_shift=3, noise=80, peak=500)
    for powers in (state.power, rig.machine.state.power):
        assert set(powers.ravel() % patterns) == set(range(patterns))
    rig.check()
