"""Sums under triangular weights along one axis of an image, with no multiplier.

The cells' centres cut the axis into stretches. Over each, a `plain` sum of the values and a `ramp`, which is the sum of
that sum, give both halves of a triangle:

falling = ramp + missing plain        where the border leaves the stretch `missing` pixels short
rising = pitch plain - falling
cell = the rising half of the stretch before its centre + the falling half of the stretch after
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from prizma.rtl.lib.counters import Sweep, Tally
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.sums import times
from prizma.spec.front_ends import PLANES
from prizma.spec.pooling import Axis

TRIANGLE_LATENCY = 3


class Stretches(NamedTuple):
    """Those that have pixels. In a small image, an outer cell's centre may lie on or beyond the border."""

    ends: list[int]  # the last pixel of each
    missing: int  # from the last
    leads: bool  # one lies before the first centre, and so completes no cell
    trails: bool  # none lies after the last centre, so an empty one must follow to complete that cell

    @classmethod
    def of(cls, axis: Axis, grid: int) -> Stretches:
        bounds = [axis.first + cell * axis.pitch for cell in range(grid + 1)]
        inside = [bound for bound in bounds if 0 < bound < axis.pixels + axis.pitch]
        ends = [min(bound, axis.pixels) - 1 for bound in inside]
        return cls(ends, inside[-1] - axis.pixels, axis.first > 0, inside[-1] < bounds[-1])


class Widths(NamedTuple):
    """Of unsigned sums along an axis."""

    plain: int
    ramp: int
    cell: int

    @classmethod
    def of(cls, axis: Axis, greatest: int) -> Widths:
        weights = axis.pitch, axis.pitch * (axis.pitch + 1) // 2, axis.pitch**2
        return cls(*((greatest * weight).bit_length() for weight in weights))


class Triangles:
    """Each stretch comes as `beats` beats, and each beat has the sums of `lanes` planes."""

    def __init__(self, parts: Parts, axis: Axis, grid: int, greatest: int, lanes: int, beats: int) -> None:
        """`greatest` bounds the values that are summed."""
        self.stretches, self.widths = Stretches.of(axis, grid), Widths.of(axis, greatest)
        self._pitch, self._beats = axis.pitch, beats
        self._rising_bits = (greatest * axis.pitch * (axis.pitch - 1) // 2).bit_length()
        self._rising = parts.ram([lanes * self._rising_bits], beats, 2) if beats > PLANES else None
        self.ready = Signal(init=1)  # It is low during an empty stretch, whose sums the caller must give as zeros.

    def __call__(
        self, m: Module, valid: Value, plains: Sequence[Value], ramps: Sequence[Value]
    ) -> tuple[Value, list[Value]]:
        """The sums come a cycle after `valid`. Returns a strobe, and the cells TRIANGLE_LATENCY cycles after it."""
        stretches, step = self.stretches, valid | ~self.ready
        beat = Tally(m, step, self._beats)
        stretch = Tally(m, step & beat.last, len(stretches.ends) + stretches.trails)
        opening, short = stretch.index == 0, stretch.index == len(stretches.ends) - 1
        if stretches.trails:
            m.d.comb += self.ready.eq(~Sweep(m, step & beat.last & short, self._beats).active)

        short = register(m, short)
        fallings, risings = [], []
        for plain, ramp in zip(plains, ramps, strict=True):
            beyond = times(Mux(short, plain, 0), stretches.missing) if stretches.missing else Const(0)
            fallings.append(register(m, ramp + beyond, self.widths.ramp))
            risings.append(
                (register(m, times(plain, self._pitch), self._rising_bits) - fallings[-1])[: self._rising_bits]
            )
        earlier = self._one_stretch_later(m, step, beat.index, Cat(risings))
        if not stretches.leads:
            earlier = Mux(delay(m, opening, 2), 0, earlier)
        cells = [
            register(m, falling + earlier.word_select(lane, self._rising_bits), self.widths.cell)
            for lane, falling in enumerate(fallings)
        ]
        return step & ~opening if stretches.leads else step, cells

    def _one_stretch_later(self, m: Module, step: Value, beat: Value, risings: Value) -> Value:
        """`risings` and the result both come two cycles after `step`."""
        if self._rising:
            return self._rising(m, beat, Write(delay(m, beat, 3), register(m, risings), delay_strobe(m, step, 3)))
        shifting = delay_strobe(m, step, 2)
        for _ in range(self._beats):
            risings = register(m, risings, enable=shifting)
        return risings
