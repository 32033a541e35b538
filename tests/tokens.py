"""What the recogniser's blocks say to each other, by cycle. `act` is a `BlockBench`'s `drive` or `expect`."""

import numpy as np
from blocks import draw_words, in_chunks

from prizma.fixed_point.formats import Format, ceil_log2
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.recogniser.multiplexer import LATENT_TIME, SQUARE_TIME


def token_of(config, kind, expert):
    flags = {each: each == kind for each in ("bid", "probe", "learn", "reset")}
    return {**flags, "expert": expert, "base": expert * chunks_of(config)}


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
