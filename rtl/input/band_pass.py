"""Every band-pass filter of a filter bank, on one multiplier and one accumulator.

drive += change - tuning band
band = retention band + tuning drive

A channel's mean takes the same path. Its filter has a tuning of one, no retention, and the sample in place of the
change, so it gives back the sample.

    time of a step    0     2      3        4      7           8         12
    address           band  drive           band
    multiplier takes               tuning band     retention band, and tuning drive
    accumulator has                                drive                 band
"""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib.data import View

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.input.filter_steps import STEP_CYCLES, Steps
from prizma.rtl.lib.memory import Write, look_up
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.shapes import shape_of
from prizma.spec.filters import COEFFICIENT, FILTER_FRACTION, Filters

_READ_LATENCY = 2
_SUM_LATENCY = MULTIPLY_LATENCY + 2
# When the multiplier takes each of a step's products. No two are a multiple of STEP_CYCLES apart.
_PULL_TIME = _READ_LATENCY + 1  # -tuning band
_DRIVE_TIME = _PULL_TIME + _SUM_LATENCY
_KEEP_TIME = _DRIVE_TIME  # retention band
_PUSH_TIME = _KEEP_TIME + 1  # tuning drive

CHANGE_TIME = _PULL_TIME + 1
BAND_TIME = _PUSH_TIME + _SUM_LATENCY  # The same filter's next step must begin later than this.


class BandPass:
    def __init__(self, parts: Parts, filters: Filters) -> None:
        self._shape, one = signed(filters.state_bits), 1 << COEFFICIENT.fraction
        pairs = [*zip(filters.tuning.tolist(), filters.retention.tolist(), strict=True), (one, 0)]
        # The fourth of each is never used.
        self._coefficients = [each for tuning, retention in pairs for each in (-tuning, retention, tuning, tuning)]
        self._states = parts.ram([filters.state_bits], 2 * filters.channels << ceil_log2(len(pairs)), _READ_LATENCY)
        self._multiply = parts.multiplier(COEFFICIENT.bits, filters.state_bits)

    def __call__(self, m: Module, steps: Steps, change: Value, clear: Value) -> Value:
        """The band at BAND_TIME, from `change` at CHANGE_TIME. `clear`, a cycle later, leaves the filter at rest."""
        total = Signal(self._shape, reset_less=True)
        stored = self._access(m, steps, total)
        operand = register(m, Mux(steps.at(_DRIVE_TIME), total, stored), self._shape)
        exact = self._multiply(m, self._coefficient(m, steps), operand)
        product = register(m, exact[COEFFICIENT.fraction - 1 :], self._shape.width + 1)  # with its rounding bit
        driven = register(m, stored + change.shift_left(FILTER_FRACTION), self._shape, enable=steps.at(CHANGE_TIME))

        pulling, pushing = steps.at(_DRIVE_TIME - 1), steps.at(BAND_TIME - 1)
        clear_drive = register(m, clear, enable=steps.at(CHANGE_TIME + 1))
        clear_band = register(m, clear_drive, enable=steps.at(CHANGE_TIME + 1 + STEP_CYCLES))
        addend = Mux(pulling, driven, Mux(pushing, total, 0))
        # A one below the addend carries the rounding bit into the sum.
        m.d.sync += total.eq((Cat(Const(1, 1), addend) + product)[1:])
        with m.If((pulling & clear_drive) | (pushing & clear_band)):
            m.d.sync += total.eq(0)
        return total

    def _coefficient(self, m: Module, steps: Steps) -> Value:
        keeping, pushing = steps.at(_KEEP_TIME - 1), steps.at(_PUSH_TIME - 1)
        band = Mux(steps.at(_PULL_TIME - 1), steps[_PULL_TIME - 1].band, steps[_KEEP_TIME - 1].band)
        return look_up(m, self._coefficients, shape_of(COEFFICIENT), Cat(keeping, pushing, band))

    def _access(self, m: Module, steps: Steps, total: Value) -> Value:
        """Write each result, and read the band for two products and the drive for CHANGE_TIME."""
        again, driven = _KEEP_TIME - 1 - _READ_LATENCY, steps.at(_DRIVE_TIME)
        read = Cat(steps.at(CHANGE_TIME - _READ_LATENCY), Mux(steps.at(again), _place(steps[again]), _place(steps[0])))
        early, late = steps[_DRIVE_TIME], steps[BAND_TIME]
        writing = (driven & ~early.reading) | (steps.at(BAND_TIME) & ~late.reading)
        write = Write(Cat(driven, Mux(driven, _place(early), _place(late))), total, writing)
        return self._states(m, read, write).as_signed()


def _place(step: View) -> Value:
    place: Value = Cat(step.band, step.channel)
    return place
