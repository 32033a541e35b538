"""What a lattice's stage knows of its latent: its variance, its share of the energy, and the step that it learns by.

chi2 += z^2 / variance,  log-determinant += log2(variance)
damping = max(1, chi2 of the stages before / rows),  with rows the expert's age and its prior
power += z^2 / damping
variance = power / rows
step = z / (damping power)

Divisors are rounded to powers of two, but for the variance, whose logarithm is kept in eighths as the `precision`.
"""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.tables import COARSE_LOG_FRACTION, FRACTIONAL_POWERS, POWER_TABLE_FRACTION
from prizma.rtl.lib.arithmetic import at_least, bit_length, clamp, coarse_log2, normalise, saturate, shift_right
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.recogniser.link import (
    Share,
    Window,
    chunks_of,
    first_share,
    share_layout,
    share_signature,
    token_layout,
    update_layout,
)
from prizma.spec.config import Config
from prizma.spec.layout import PADDING, lap_latents
from prizma.spec.rule import CHI2_FRACTION, MAX_FINE_PRECISION, derive

# In cycles from a token's first.
_STORED_TIME = 1  # its power and precision
_SQUARE_TIME = MULTIPLY_LATENCY
_SCALED_TIME = _SQUARE_TIME + MULTIPLY_LATENCY  # by the fraction of the precision
_TERM_TIME = _SCALED_TIME + 2  # and then by its whole octaves, in a shifter of two cycles
_DAMPING_TIME = _SQUARE_TIME + 2  # a cycle to find the exponent of chi2, and one to take that of the rows from it
_POWER_TIME = _DAMPING_TIME + 4  # two cycles to shift the square, one to add it, and one to saturate
_HELD = 1 << 8  # cycles: longer than any delay here


class Variance(wiring.Component):
    """A probe token prepares the step, the power and the precision, and its learn token stores the last two."""

    start: Signal  # in: the cycle before a token's first
    token: data.View  # in: holds for a token's length
    latent: Signal  # in, likewise
    update: data.View  # in, from a probe until its learn token has passed
    sink: Share  # in, during `earlier`: the sums of the stages before. The first stage has none, and adds to the floor
    source: Share  # out, from `share_time` for a token's length: the same, with this latent added
    step: Signal  # out, from `step_time` after a probe until the next probe
    saturations: Signal  # out, a cycle after a learn token's first: the power saturated

    share_time = _TERM_TIME + 1
    step_time = _POWER_TIME + 6  # two cycles for the power's logarithm, one to round it, two to shift, one to saturate

    def __init__(self, config: Config, parts: Parts, stage: int, earlier: Window | None) -> None:
        self._config, self._earlier, self._latents = config, earlier, lap_latents(config, stage)[:, 0]
        self._rule = rule = derive(config)
        self._powers = parts.store(f"powers_{stage}", _STORED_TIME)
        self._precisions = parts.store(f"precisions_{stage}", _STORED_TIME)
        self._square = parts.multiplier(rule.latent_bits, rule.latent_bits)
        self._scale = parts.multiplier(2 * rule.latent_bits, POWER_TABLE_FRACTION + 2, in_logic=True)
        super().__init__(
            {
                "start": In(1),
                "token": In(token_layout(config)),
                "latent": In(signed(rule.latent_bits)),
                "update": In(update_layout(config)),
                "sink": In(share_signature(config)),
                "source": Out(share_signature(config)),
                "step": Out(signed(rule.step_bits)),
                "saturations": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.powers, m.submodules.precisions = powers, precisions = self._powers, self._precisions
        rule, token, first = self._rule, self.token, delay_strobe(m, self.start, 1)
        square = self._square(m, self.latent, self.latent)[: 2 * rule.latent_bits - 1]
        self._add_share(m, first & (token.bid | token.probe), square)

        probing = first & token.probe
        damping = self._damping(m, probing)
        power, overflowed = self._new_power(m, probing, square, damping)
        log_power = coarse_log2(m, *normalise(m, power, COARSE_LOG_FRACTION, _HELD), _HELD)
        precision = register(m, log_power - register(m, self.update.log_rows - rule.precision_offset))
        precision = register(m, clamp(precision, rule.least_precision, MAX_FINE_PRECISION))
        exponent = register(m, log_power[COARSE_LOG_FRACTION:] + log_power[COARSE_LOG_FRACTION - 1] + damping)
        latent = register(m, self.latent, enable=probing).shift_left(rule.step_scale - rule.power_shift)
        exact = register(m, shift_right(m, latent, exponent, _HELD))

        # A stage past the last must add nothing to the log-determinant, so its words stay zero.
        present = token.lap != len(self._latents) - 1 if self._latents[-1] == PADDING else Const(1)
        for store in (powers, precisions):
            m.d.comb += [each.eq(Cat(token.lap, token.expert)) for each in (store.read_address, store.write_address)]
            m.d.comb += store.write.eq(first & present & (token.learn | token.reset))
        m.d.comb += [
            powers.write_data.power[0].eq(Mux(token.reset, rule.first_power, power)),
            precisions.write_data.precision[0].eq(Mux(token.reset, rule.first_precision, precision)),
            self.step.eq(register(m, saturate(exact, rule.step_bits))),
            self.saturations.eq(delay_strobe(m, first & token.learn & overflowed, 1)),
        ]
        return m

    def _before(self, m: Module, name: str, time: int) -> Value:
        """One of the sums of the stages before, at `time`."""
        if not self._earlier:
            return Const(first_share(self._config)[name])
        wait, chunks = time - self._earlier.time, chunks_of(self._config)
        total: Value = self.sink.sums[name]
        return delay(m, total, wait, stable=self._earlier.holds, strobe=self.sink.valid, spacing=chunks)

    def _add_share(self, m: Module, forward: Value, square: Value) -> None:
        precision, holds = self._precisions.read_data.precision[0], chunks_of(self._config)
        factor = look_up(m, FRACTIONAL_POWERS.tolist(), POWER_TABLE_FRACTION + 1, precision[:COARSE_LOG_FRACTION])
        scaled = self._scale(m, square, factor)[: len(square) + POWER_TABLE_FRACTION]
        octaves = delay(m, precision[COARSE_LOG_FRACTION:], _SCALED_TIME - _STORED_TIME, stable=holds)
        terms = {
            "squares": register(m, shift_right(m, scaled, octaves, 1)),
            "log_det": delay(m, precision, _TERM_TIME - _STORED_TIME, stable=holds),
        }
        adding = delay_strobe(m, forward, _TERM_TIME)
        m.d.comb += self.source.valid.eq(delay_strobe(m, adding, 1))
        for name, field in share_layout(self._config):
            total = register(m, self._before(m, name, _TERM_TIME) + terms[name], field.shape, enable=adding)
            m.d.comb += self.source.sums[name].eq(total)

    def _damping(self, m: Module, probing: Value) -> Value:
        """As a shift, which holds from _DAMPING_TIME."""
        log_rows, ready = self.update.log_rows, delay_strobe(m, probing, _SQUARE_TIME)
        usual = register(m, log_rows[COARSE_LOG_FRACTION:] + log_rows[COARSE_LOG_FRACTION - 1] + CHI2_FRACTION)
        excess = register(m, bit_length(self._before(m, "squares", _SQUARE_TIME)), enable=ready) - usual
        most = len(self.sink.sums.squares) - CHI2_FRACTION
        return register(m, Mux(at_least(excess, 0), excess, 0), range(max(8, most + 1)))

    def _new_power(self, m: Module, probing: Value, square: Value, damping: Value) -> tuple[Value, Value]:
        """It holds from _POWER_TIME, with whether it saturated."""
        rule, update = self._rule, self.update
        old = register(m, self._powers.read_data.power[0], enable=delay_strobe(m, probing, _STORED_TIME))
        leak = register(m, Mux(update.leaks, old[1:] >> update.age_shift, 0))
        square = register(m, square[rule.power_shift :], enable=delay_strobe(m, probing, _SQUARE_TIME))
        rest, more = register(m, old - leak, rule.power_bits), register(m, shift_right(m, square, damping, _HELD))
        exact = register(m, rest + more)
        overflowed = exact[rule.power_bits :].any()
        return register(m, exact[: rule.power_bits] | overflowed.replicate(rule.power_bits)), register(m, overflowed)
