"""Time multiplexing of a stage's latents.

The latents hold for a whole token, so a few units can square, weigh and adapt them all, one latent in each time slot.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

from amaranth import Array, Cat, Module, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.shapes import Port
from prizma.rtl.recogniser.link import chunks_of, token_layout
from prizma.spec.config import Config
from prizma.spec.layout import laps, latent_units
from prizma.spec.rule import derive

LATENT_TIME = 1  # in cycles from the first of a slot
SQUARE_TIME = LATENT_TIME + MULTIPLY_LATENCY
_LONGEST_SLOT = 8  # cycles. No unit needs a slot's signals for longer, so none needs registers to delay them


class Schedule(NamedTuple):
    """In slot s, unit u has latent s * units + u."""

    units: int
    slots: int
    period: int  # cycles in a slot, a power of two

    @classmethod
    def of(cls, config: Config, latents: int) -> Schedule:
        units, chunks = latent_units(config, latents), chunks_of(config)
        slots = latents // units
        return cls(units, slots, min(_LONGEST_SLOT, 1 << (chunks // slots).bit_length() - 1))

    @property
    def last_time(self) -> int:
        """From the start of the first slot to that of the last."""
        return (self.slots - 1) * self.period


class Slot(Port, Protocol):
    first: Signal  # marks a slot's first cycle. Each of the rest holds for the length of a slot
    number: Signal  # of the slot, within its token
    token: View
    address: Signal  # of this expert, lap and slot, in the stores of powers and precisions
    latents: View  # one for each unit, from LATENT_TIME
    squares: View  # of those, from SQUARE_TIME


def slot_signature(config: Config, schedule: Schedule) -> wiring.Signature:
    bits = derive(config).latent_bits
    return wiring.Signature(
        {
            "first": Out(1),
            "number": Out(range(schedule.slots)),
            "token": Out(token_layout(config)),
            "address": Out(ceil_log2(schedule.slots) + ceil_log2(laps(config)) + ceil_log2(config.experts)),
            "latents": Out(data.ArrayLayout(signed(bits), schedule.units)),
            "squares": Out(data.ArrayLayout(2 * bits - 1, schedule.units)),
        }
    )


class TimeMultiplexer(wiring.Component):
    start: Signal  # in: the cycle before a token's first
    token: View  # in: holds for the token's length
    latents: View  # in: all of the stage's, likewise
    slot: Slot  # out: the first slot starts with the token

    def __init__(self, config: Config, parts: Parts, count: int) -> None:
        self.schedule, bits = Schedule.of(config, count), derive(config).latent_bits
        self._multipliers = [parts.multiplier(bits, bits) for _ in range(self.schedule.units)]
        super().__init__(
            {
                "start": In(1),
                "token": In(token_layout(config)),
                "latents": In(data.ArrayLayout(signed(bits), count)),
                "slot": Out(slot_signature(config, self.schedule)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        (units, slots, period), slot = self.schedule, self.slot
        sweep = Sweep(m, self.start, slots * period)
        m.d.comb += [
            slot.first.eq(sweep.active & (sweep.index[: ceil_log2(period)] == 0)),
            slot.number.eq(sweep.index[ceil_log2(period) :]),
            slot.token.eq(self.token),
            slot.address.eq(Cat(slot.number, self.token.lap, self.token.expert)),
        ]
        for unit, multiply in enumerate(self._multipliers):
            chosen = Array(self.latents[number * units + unit] for number in range(slots))[slot.number]
            latent = register(m, chosen, slot.latents[unit].shape())
            m.d.comb += [slot.latents[unit].eq(latent), slot.squares[unit].eq(multiply(m, latent, latent))]
        return m
