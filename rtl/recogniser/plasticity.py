"""What each latent of a stage learns about itself, and the step that its synapses take.

power += z^2 - power / age
step = z / power, or less while the stage's input is large against the power
precision = log2(power / the power of noise)

Divisors are rounded to powers of two.
"""

from __future__ import annotations

from amaranth import Array, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.tables import COARSE_LOG_FRACTION
from prizma.rtl.lib.arithmetic import at_least, bit_length, clamp, coarse_log2, normalise, shift_right
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register, subtrahend
from prizma.rtl.lib.sums import count_flags
from prizma.rtl.recogniser.link import update_layout
from prizma.rtl.recogniser.multiplexer import LATENT_TIME, SQUARE_TIME, Schedule, Slot, slot_signature
from prizma.spec.config import Config
from prizma.spec.layout import PADDING, lap_latents, laps
from prizma.spec.rule import MAX_PRECISION, derive

_POWER_TIME = SQUARE_TIME + 2  # in a slot: a cycle to add the square, and one to saturate
_SHIFT_TIME = _POWER_TIME + 2  # a cycle to find the power's exponent, and one to bound it
_STEP_TIME = _SHIFT_TIME + 1


class Plasticity(wiring.Component):
    """A probe token stores the new powers and prepares the rest. Bids see the new precisions after its learn token."""

    slot: Slot  # in: the stage's latents, a few in each time slot
    precisions: data.View  # out: of the slot's latents, from LATENT_TIME
    peak: Signal  # in, from a probe's first slot until the next probe: the OR of the magnitudes of the stage's inputs
    update: data.View  # in, likewise: the expert's age and the power of noise
    steps: data.View  # out, from `latency` cycles after a probe's first slot until the next probe: one for each latent
    saturations: Signal  # out, some cycles late: how many powers saturated

    def __init__(self, config: Config, parts: Parts, stage: int, schedule: Schedule) -> None:
        self._rule, self._schedule = derive(config), schedule
        self._last_lap, self._last_latents = laps(config) - 1, lap_latents(config, stage)[-1]
        self._powers = parts.store(f"powers_{stage}", latency=1)
        self._precisions = parts.store(f"precisions_{stage}", latency=1)
        self.latency = schedule.last_time + _STEP_TIME + 1
        super().__init__(
            {
                "slot": In(slot_signature(config, schedule)),
                "precisions": Out(self._precisions.read_data.precision.shape()),
                "peak": In(self._rule.error_bits - 1),
                "update": In(update_layout(config)),
                "steps": Out(data.ArrayLayout(signed(config.step_bits), schedule.units * schedule.slots)),
                "saturations": Out(range(schedule.units + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.precisions = precisions = self._precisions
        rule, (units, slots, period), slot = self._rule, self._schedule, self.slot
        m.d.comb += [
            precisions.read_address.eq(slot.address),
            self.precisions.eq(precisions.read_data.precision),
            precisions.write.eq(slot.first & (slot.token.learn | slot.token.reset)),
            precisions.write_address.eq(slot.address),
        ]

        # A step is a latent shifted right. Shifts here count from the smallest possible, which keeps the shifter short.
        by_peak = register(m, 2 * bit_length(self.peak) + (rule.peak_exponent - rule.least_exponent))
        least = register(m, Mux(at_least(by_peak, 0), by_peak, 0), range(64))
        to_shift = 1 + rule.power_shift - rule.least_exponent
        least_exponent = register(m, least - to_shift)

        longest = max(rule.power_bits + to_shift, 2 * len(self.peak) + rule.peak_exponent - rule.least_exponent)
        ready = delay_strobe(m, slot.first & slot.token.probe, _STEP_TIME)
        number = delay(m, slot.number, _STEP_TIME, stable=period)
        for unit, power in enumerate(self._update_power(m)):
            exponent, mantissa = normalise(m, power, COARSE_LOG_FRACTION, period)
            octaves = (coarse_log2(m, exponent, mantissa, period) - self.update.noise).shift_right(COARSE_LOG_FRACTION)
            precision = clamp(register(m, octaves), 0, MAX_PRECISION)
            shift = register(m, Mux(exponent > least_exponent, exponent + to_shift, least), range(max(4, longest + 1)))
            latent = delay(m, slot.latents[unit], _SHIFT_TIME - LATENT_TIME, stable=period)
            step = shift_right(m, latent.shift_left(rule.step_scale - rule.least_exponent), shift, period)
            waiting = []
            for each in range(slots):
                own, target = ready & (number == each), self.steps[each * units + unit]
                m.d.comb += target.eq(register(m, step, target.shape(), enable=own))
                waiting.append(register(m, precision, range(MAX_PRECISION + 1), enable=own))
            zero = slot.token.reset | self._pads(unit)
            m.d.comb += precisions.write_data.precision[unit].eq(Mux(zero, 0, Array(waiting)[slot.number]))
        return m

    def _pads(self, unit: int) -> Value:
        """Whether a unit's latent lies past the last. Only its precision would not stay zero unaided."""
        own = self._last_latents[unit :: self._schedule.units]
        unused = [number for number, latent in enumerate(own) if latent == PADDING]
        return (self.slot.token.lap == self._last_lap) & self.slot.number.matches(*unused) if unused else Const(0)

    def _update_power(self, m: Module) -> list[Value]:
        """Each unit's new power, which holds for a slot from _POWER_TIME."""
        m.submodules.powers = store = self._powers
        rule, period, slot = self._rule, self._schedule.period, self.slot
        probing, resetting = (
            delay_strobe(m, slot.first & kind, _POWER_TIME - 1) for kind in (slot.token.probe, slot.token.reset)
        )
        powers, overflowed = [], []
        for old, square, target in zip(store.read_data.power, slot.squares, store.write_data.power, strict=True):
            leak = subtrahend(m, old >> self.update.age_shift)
            rest = register(m, delay(m, old, 1, stable=period) - leak, rule.power_bits)
            exact = register(m, rest + square[rule.power_shift :])
            overflowed.append(exact[rule.power_bits :].any())
            power = Mux(resetting, 0, exact[: rule.power_bits] | overflowed[-1].replicate(rule.power_bits))
            powers.append(register(m, power, enable=probing | resetting))
            m.d.comb += target.eq(powers[-1])
        m.d.comb += [
            store.read_address.eq(slot.address),
            store.write.eq(delay_strobe(m, probing | resetting, 1)),
            store.write_address.eq(delay(m, slot.address, _POWER_TIME, stable=period)),
            self.saturations.eq(count_flags(m, overflowed, probing)),
        ]
        return powers
