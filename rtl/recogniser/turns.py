"""A stage's latents hold for a whole token, so they take turns at the logic that squares, weighs and adapts them."""

from __future__ import annotations

from typing import Any, NamedTuple

from amaranth import Array, Cat, Module, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import Sweep, register
from prizma.rtl.recogniser.link import chunks_of, token_layout
from prizma.spec.config import Config
from prizma.spec.layout import latent_units
from prizma.spec.rule import derive

LATENT_TIME = 1
SQUARE_TIME = LATENT_TIME + MULTIPLY_LATENCY
_SLOWEST_PACE = 8  # long enough that nothing needs a delay line


class Rota(NamedTuple):
    """On turn t, seat s has latent t * seats + s."""

    seats: int
    turns: int
    pace: int  # cycles in a turn, a power of two

    @classmethod
    def of(cls, config: Config, latents: int) -> Rota:
        seats, chunks = latent_units(config, latents), chunks_of(config)
        turns = latents // seats
        return cls(seats, turns, min(_SLOWEST_PACE, 1 << (chunks // turns).bit_length() - 1))

    @property
    def last_time(self) -> int:
        return (self.turns - 1) * self.pace


def turn_signature(config: Config, rota: Rota) -> wiring.Signature:
    """`tick` marks a turn's first cycle. The rest hold for the turn, `latents` and `squares` from their own times."""
    bits = derive(config).latent_bits
    return wiring.Signature(
        {
            "tick": Out(1),
            "number": Out(range(rota.turns)),
            "token": Out(token_layout(config)),
            "address": Out(ceil_log2(rota.turns) + ceil_log2(config.experts)),
            "latents": Out(data.ArrayLayout(signed(bits), rota.seats)),
            "squares": Out(data.ArrayLayout(2 * bits - 1, rota.seats)),
        }
    )


class Turns(wiring.Component):
    """The first turn is on the cycle after `start`, from which `token` and `latents` hold for a token's length."""

    start: Any
    token: Any
    latents: Any
    turn: Any

    def __init__(self, config: Config, parts: Parts, count: int) -> None:
        self.rota, bits = Rota.of(config, count), derive(config).latent_bits
        self._multipliers = [parts.multiplier(bits, bits) for _ in range(self.rota.seats)]
        super().__init__(
            {
                "start": In(1),
                "token": In(token_layout(config)),
                "latents": In(data.ArrayLayout(signed(bits), count)),
                "turn": Out(turn_signature(config, self.rota)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        (seats, turns, pace), turn = self.rota, self.turn
        sweep = Sweep(m, self.start, turns * pace)
        m.d.comb += [
            turn.tick.eq(sweep.active & (sweep.index[: ceil_log2(pace)] == 0)),
            turn.number.eq(sweep.index[ceil_log2(pace) :]),
            turn.token.eq(self.token),
            turn.address.eq(Cat(turn.number, self.token.expert)),
        ]
        for seat, multiply in enumerate(self._multipliers):
            chosen = Array(self.latents[number * seats + seat] for number in range(turns))[turn.number]
            latent = register(m, chosen, turn.latents[seat].shape())
            m.d.comb += [turn.latents[seat].eq(latent), turn.squares[seat].eq(multiply(m, latent, latent))]
        return m
