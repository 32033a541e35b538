"""What each latent of a stage learns about itself, and the step that its synapses take.

power += z^2 - power / age
step = z / power, or less while the stage's input is large against the power
precision = log2(power / the power of noise)
"""

from __future__ import annotations

from typing import Any

from amaranth import Array, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.tables import COARSE_LOG_FRACTION
from prizma.rtl.lib.arithmetic import at_least, bit_length, clamp, coarse_log2, normalise, shift_right
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import count_flags, delay_strobe, later, register
from prizma.rtl.recogniser.link import update_layout
from prizma.rtl.recogniser.turns import LATENT_TIME, SQUARE_TIME, Rota, turn_signature
from prizma.spec.config import Config
from prizma.spec.rule import MAX_PRECISION, derive

_POWER_TIME = SQUARE_TIME + 2
_STEP_TIME = _POWER_TIME + 3


class Plasticity(wiring.Component):
    """Prepares an update from a probe. Powers are stored at once; precisions, which bids see, wait for the update.

    Ports
    -----
    turn, precisions : the turn's precisions, from LATENT_TIME.
    peak, update : from a probe's first turn until the next probe.
    steps : from `latency` cycles after a probe's first turn until the next probe.
    """

    turn: Any
    precisions: Any
    peak: Signal
    update: Any
    steps: Any
    saturations: Signal

    def __init__(self, config: Config, parts: Parts, stage: int, rota: Rota) -> None:
        self._rule, self._rota = derive(config), rota
        self._powers = parts.store(f"powers_{stage}", latency=1)
        self._precisions = parts.store(f"precisions_{stage}", latency=1)
        self.latency = rota.last_time + _STEP_TIME + 1
        super().__init__(
            {
                "turn": In(turn_signature(config, rota)),
                "precisions": Out(self._precisions.read_data.precision.shape()),
                "peak": In(self._rule.error_bits - 1),  # every bit that the magnitude of an input error has set
                "update": In(update_layout(config)),
                "steps": Out(data.ArrayLayout(signed(config.step_bits), rota.seats * rota.turns)),
                "saturations": Out(range(rota.seats + 1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.precisions = precisions = self._precisions
        rule, (seats, turns, pace), turn = self._rule, self._rota, self.turn
        m.d.comb += [
            precisions.read_address.eq(turn.address),
            self.precisions.eq(precisions.read_data.precision),
            precisions.write.eq(turn.tick & (turn.token.learn | turn.token.reset)),
            precisions.write_address.eq(turn.address),
        ]

        # Shifts count up from the least one, which keeps the shifter short.
        by_peak = register(m, 2 * bit_length(self.peak) + (rule.peak_exponent - rule.least_exponent))
        least = register(m, Mux(at_least(by_peak, 0), by_peak, 0), range(64))
        to_shift = 1 + rule.power_shift - rule.least_exponent
        least_exponent = register(m, least - to_shift)

        longest = max(rule.power_bits + to_shift, 2 * len(self.peak) + rule.peak_exponent - rule.least_exponent)
        ready, number = (
            delay_strobe(m, turn.tick & turn.token.probe, _STEP_TIME),
            later(m, turn.number, _STEP_TIME, pace),
        )
        for seat, power in enumerate(self._accumulate(m)):
            exponent, mantissa = normalise(m, power, COARSE_LOG_FRACTION, pace)
            octaves = (coarse_log2(m, exponent, mantissa, pace) - self.update.noise).shift_right(COARSE_LOG_FRACTION)
            precision = clamp(register(m, octaves), 0, MAX_PRECISION)
            shift = register(m, Mux(exponent > least_exponent, exponent + to_shift, least), range(max(4, longest + 1)))
            latent = later(m, turn.latents[seat], _STEP_TIME - 1 - LATENT_TIME, pace)
            step = shift_right(m, latent.shift_left(rule.step_scale - rule.least_exponent), shift, pace)
            waiting = []
            for each in range(turns):
                own, target = ready & (number == each), self.steps[each * seats + seat]
                m.d.comb += target.eq(register(m, step, target.shape(), enable=own))
                waiting.append(register(m, precision, range(MAX_PRECISION + 1), enable=own))
            m.d.comb += precisions.write_data.precision[seat].eq(Mux(turn.token.reset, 0, Array(waiting)[turn.number]))
        return m

    def _accumulate(self, m: Module) -> list[Any]:
        """Each seat's new power, which holds for a turn from _POWER_TIME."""
        m.submodules.powers = store = self._powers
        rule, pace, turn = self._rule, self._rota.pace, self.turn
        probing, resetting = (
            delay_strobe(m, turn.tick & kind, _POWER_TIME - 1) for kind in (turn.token.probe, turn.token.reset)
        )
        powers, overflowed = [], []
        for old, square, target in zip(store.read_data.power, turn.squares, store.write_data.power, strict=True):
            rest = register(m, later(m, old, 1, pace) - register(m, old >> self.update.age_shift), rule.power_bits)
            exact = register(m, rest + square[rule.power_shift :])
            overflowed.append(exact[rule.power_bits :].any())
            power = Mux(resetting, 0, exact[: rule.power_bits] | overflowed[-1].replicate(rule.power_bits))
            powers.append(register(m, power, enable=probing | resetting))
            m.d.comb += target.eq(powers[-1])
        m.d.comb += [
            store.read_address.eq(turn.address),
            store.write.eq(delay_strobe(m, probing | resetting, 1)),
            store.write_address.eq(later(m, turn.address, _POWER_TIME, pace)),
            self.saturations.eq(count_flags(m, overflowed, probing)),
        ]
        return powers
