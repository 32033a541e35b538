"""A filter bank's running totals, and the marks from which it finds each segment's sum.

total += |band|, or the sample for a mean
sum = the total at a segment's end - the total at its start

A ring holds sets of totals, one after another. Each sample adds to the newest set in place, but one that starts a
segment writes its totals as a new set. The set that it leaves behind is the mark, so nothing is ever copied.
"""

from __future__ import annotations

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.input.band_pass import BAND_TIME
from prizma.rtl.input.filter_steps import Steps
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import register
from prizma.spec.filters import Filters

_READ_LATENCY = 2
_ADD_TIME = BAND_TIME + 1
_OFFSET_TIME = _ADD_TIME - _READ_LATENCY - 2  # for the total to add to. That for a segment's start is a cycle earlier
SUM_TIME = _ADD_TIME + 1


class RunningTotals:
    def __init__(self, parts: Parts, filters: Filters) -> None:
        self._bits, self._count = filters.sum_bits, filters.channels * (filters.bands + 1)
        sets_back = (filters.segment_ages + 1) * len(filters.cuts) - filters.segment_cuts
        self._starts = (-self._count * sets_back).tolist()  # from the newest set, when a window ends
        self._ring = parts.ram([self._bits], 1 << ceil_log2(self._count - self._starts[0]), _READ_LATENCY)

    def __call__(self, m: Module, steps: Steps, band: Value, segment: Value) -> Value:
        """For a step that is reading, the sum over `segment`. It holds from SUM_TIME until the next step's."""
        total, step = Signal(signed(self._bits), reset_less=True), steps[BAND_TIME]
        read, written = self._addresses(m, steps, segment)
        stored = self._ring(m, read, Write(written, total, steps.at(SUM_TIME) & ~steps[SUM_TIME].reading))
        negated = step.reading | (band[-1] & ~step.mean)
        term = Mux(step.reading, stored.as_signed(), band).as_unsigned() ^ negated.replicate(self._bits)
        # The bit below the term completes its negation, by a carry.
        carried = register(m, Cat(negated, term))
        with m.If(steps.at(_ADD_TIME)):
            m.d.sync += total.eq((Cat(Const(1, 1), stored) + carried)[1:])
        return total

    def _addresses(self, m: Module, steps: Steps, segment: Value) -> tuple[Value, Value]:
        """To read, and to write."""
        place = Signal(range(self._ring.depth))  # of the step's total in the newest set
        coming, step, size = steps[_OFFSET_TIME - 1], steps[_OFFSET_TIME], len(place)
        with m.If(steps.at(_OFFSET_TIME - 1)):
            again = (coming.band == 0) & (coming.channel == 0) & ~coming.cut
            m.d.sync += place.eq(place + Mux(again, 1 - self._count, 1))
        start, end = (Array(each)[segment] for each in (self._starts, [*self._starts[1:], 0]))
        other = Mux(step.reading, end, Mux(step.cut, -self._count, 0))
        offset = register(m, Mux(steps.at(_OFFSET_TIME - 1), start, other), size)
        return register(m, place + offset, size), register(m, place, enable=steps.at(BAND_TIME - 1))
