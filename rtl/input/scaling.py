"""Input scaling, one feature on each cycle.

u = round(raw * gain) - offset
x = saturate(u), or saturate(sign(u) sqrt(2 |u|)) for a curved feature
"""

from __future__ import annotations

from typing import Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import Root, overflows, saturate
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import Port, shape_of
from prizma.spec.config import Config
from prizma.spec.frames import RAW
from prizma.spec.rule import GAIN_FRACTION, derive

# Cycles after a word is taken.
_RAW_TIME = 1
_SETTING_TIME = 2  # its offset, and whether it is curved
_LINEAR_TIME = _RAW_TIME + MULTIPLY_LATENCY + 1
_CURVE_LATENCY = Root.latency + 2  # with a cycle before the root to drop the sign, and one after to put it back


class Values(Port, Protocol):
    valid: Signal
    last: Signal  # of its row, while `valid`
    value: Signal
    saturations: Signal  # how many values were clipped on this cycle, here or earlier in the intake


def value_signature(config: Config) -> wiring.Signature:
    """Rows, one scaled value at a time, with no back-pressure."""
    value, saturations = signed(config.input_bits), range(2 + derive(config).lifts)
    return wiring.Signature({"valid": Out(1), "last": Out(1), "value": Out(value), "saturations": Out(saturations)})


def at_limit(word: Value) -> Value:
    return (word == RAW.lowest) | (word == RAW.highest)


class InputScaling(wiring.Component):
    """Takes the features of row after row, with gaps anywhere."""

    valid: Signal  # in: take `raw` as the next feature
    raw: Signal  # in
    feature: Signal  # out: the index of the next feature
    last: Signal  # out: the next feature ends its row
    source: Values  # out: `latency` cycles after each word. One at a limit of RAW counts as clipped

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._rule = config, derive(config)
        self._gains = parts.store("gains", latency=1)
        self._settings = parts.store("offsets", latency=1)
        self._multiply = parts.multiplier(RAW.bits, RAW.bits)
        self._root = Root(parts) if self._rule.curves else None
        self._exact_time = _LINEAR_TIME + _CURVE_LATENCY * self._rule.curves
        self.latency = self._exact_time + 1
        position = {"feature": Out(ceil_log2(config.features)), "last": Out(1, init=int(config.features == 1))}
        super().__init__({"valid": In(1), "raw": In(shape_of(RAW)), **position, "source": Out(value_signature(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.gains, m.submodules.settings = self._gains, self._settings
        features, bits = self._config.features, self._config.input_bits
        with m.If(self.valid):
            m.d.sync += self.feature.eq(Mux(self.last, 0, self.feature + 1))
            m.d.sync += self.last.eq(features == 1 or self.feature == features - 2)

        raw = register(m, self.raw)
        exact, valid = self._scale(m, raw), delay_strobe(m, self.valid, self._exact_time)
        clipped = delay(m, at_limit(raw), self._exact_time - _RAW_TIME)
        m.d.sync += [
            self.source.valid.eq(valid),
            self.source.saturations.eq(valid & (clipped | overflows(exact, bits))),
        ]
        m.d.comb += [
            self._gains.read_address.eq(self.feature),
            self._settings.read_address.eq(register(m, self.feature)),
            self.source.value.eq(register(m, saturate(exact, bits))),
            self.source.last.eq(delay(m, self.last, self.latency)),
        ]
        return m

    def _scale(self, m: Module, raw: Value) -> Value:
        """The value before it is saturated, at `_exact_time`."""
        gain, setting = self._gains.read_data.gain, self._settings.read_data
        # With a half below the negated offset, one addition both rounds and subtracts.
        half = Const(1 << GAIN_FRACTION - 1, GAIN_FRACTION)
        negated = ~(setting.offset + Const(-1))  # In this form an iCE40 needs no inverters before its carry chain.
        addend = register(m, Cat(half, negated).as_signed())
        exact: Value = register(m, (self._multiply(m, raw, gain) + addend).shift_right(GAIN_FRACTION))
        if not self._root:
            return exact
        size = self._root(m, register(m, abs(exact)).shift_left(self._rule.root_shift))
        straight = delay(m, exact, _CURVE_LATENCY - 1)
        curved = delay(m, setting.curved, self._exact_time - 1 - _SETTING_TIME)
        return register(m, Mux(curved, Mux(straight[-1], -size, size), straight))
