"""What the recogniser's blocks say to each other, by cycle. `act` is a `BlockBench`'s `drive` or `expect`."""

import numpy as np
from blocks import draw_words, in_chunks

from prizma.fixed_point.arithmetic import coarse_log2
from prizma.fixed_point.formats import Format, ceil_log2
from prizma.fixed_point.tables import POWER_TABLE_FRACTION
from prizma.golden_model.recogniser.lattice import (
    adapt,
    damping_of,
    lattice_step,
    leaks,
    reset_lattice,
    weighted_square,
)
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.recogniser.multiplexer import LATENT_TIME, SQUARE_TIME
from prizma.spec.layout import PADDING, tiling
from prizma.spec.rule import LEAST_OLDEST_AGE, PRIOR_ROWS


def token_of(config, kind, expert):
    flags = {each: each == kind for each in ("bid", "probe", "learn", "reset")}
    return {**flags, "expert": expert, "base": expert * chunks_of(config)}


def lap_token(config, kind, expert, lap):
    """As a physical stage gets it."""
    tiles = tiling(config)
    return token_of(config, kind, expert) | {"lap": lap, "base": expert * tiles.per_expert + tiles.offsets[lap]}


def draw_vector(random, bits, length):
    """Half are scaled down as a whole, or nearly every sum of products would saturate."""
    return draw_words(random, Format(bits), length) >> random.integers(bits) * random.integers(2)


def on_link(act, config, link, cycle, token, vector=None):
    """A token whose first cycle is `cycle`."""
    act(link.start, cycle - 1, 1)
    act(link.token, cycle, token, chunks_of(config))
    if vector is not None:
        for time, chunk in enumerate(in_chunks(vector[: config.width], config.lanes), start=cycle + LAG):
            act(link.errors, time, chunk)


def in_slots(act, slot, schedule, cycle, token, latents):
    """A token's time slots, from `cycle`."""
    for number, (time, own) in enumerate(by_slot(schedule, cycle, latents)):
        act(slot.first, time, 1)
        act(slot.number, time, number, schedule.period)
        act(slot.token, time, token, schedule.period)
        act(slot.address, time, token["expert"] << ceil_log2(schedule.slots) | number, schedule.period)
        act(slot.latents, time + LATENT_TIME, own, schedule.period)
        act(slot.squares, time + SQUARE_TIME, own * own, schedule.period)


def by_slot(schedule, cycle, words):
    """Each slot's first cycle, and its units' share of one word for each latent."""
    shares = np.reshape(words, (schedule.slots, schedule.units))
    return [(cycle + number * schedule.period, share) for number, share in enumerate(shares)]


def share_of(machine, expert, latents=slice(None)):
    """The energy's two sums, which `measure_energy` does not show. `test_energy.py` ties them to its results."""
    values, precisions = machine.signals.latents[expert, latents], machine.state.precision[expert, latents]
    squares = machine.rule.energy_floor + (values * values >> precisions).sum()
    return {"squares": squares, "log_det": machine.patterns.log_det[precisions].sum()}


def on_share(act, share, window, cycle, sums):
    act(share.valid, cycle + window.time, 1)
    act(share.sums, cycle + window.time, sums, window.holds)


def draw_age(random, rule):
    """Of a lattice that learns. Half are at or next to an age at which powers may leak."""
    stops = [LEAST_OLDEST_AGE >> 1, LEAST_OLDEST_AGE, rule.oldest_age]
    age = random.choice(stops) - random.choice([0, 0, 1]) if random.integers(2) else random.integers(rule.oldest_age)
    return max(2, int(age))


def lattice_update(age):
    return {"age_shift": age.bit_length() - 1, "log_rows": coarse_log2(age + PRIOR_ROWS), "leaks": leaks(age)}


def draw_lattice_share(random, rule, stages):
    """What so many earlier stages might have added up. Each size of sum is as likely, and so each damping."""
    bits = 2 * rule.latent_bits - 2 + POWER_TABLE_FRACTION
    squares = random.integers(stages << bits, endpoint=True) >> random.integers(bits)
    return {"squares": rule.energy_floor + int(squares), "log_det": random.integers(stages * rule.max_precision + 1)}


def add_latent(machine, expert, stage, latent, sums):
    """The sums after a lattice's stage. `test_energy.py` ties them to the results of `measure_lattice`."""
    precision = 0 if stage == PADDING else machine.state.precision[expert, stage]
    return {"squares": sums["squares"] + weighted_square(latent, precision), "log_det": sums["log_det"] + precision}


def learn_latent(machine, expert, stage, latent, sums, age):
    """Update a lattice's power and precision. Returns the stage's step, and whether the power saturated."""
    if stage == PADDING:
        return 0, 0
    damping = damping_of(sums["squares"], lattice_update(age)["log_rows"])
    saturated = adapt(machine, expert, stage, latent, damping, age)
    return lattice_step(machine.rule, latent, machine.state.power[expert, stage], damping), saturated


def reset_stage(machine, expert, stage):
    """The golden model resets every stage at once, so the others get their words back."""
    others, state = np.arange(machine.rule.latents) != stage, machine.state
    kept = [(words, words[expert, others]) for words in (state.lattice, state.power, state.precision)]
    reset_lattice(machine, expert, machine.signals.row)
    for words, old in kept:
        words[expert, others] = old
