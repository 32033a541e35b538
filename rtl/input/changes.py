"""What a filter bank feeds its filters, and when it clears them: as a recording starts, or if a channel stays still.

change = x[t] - x[t - 2], or x[t] for the mean

One RAM holds each channel's last two samples, and a count of how many of its latest changes were zero.
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.input.band_pass import CHANGE_TIME
from prizma.rtl.input.filter_steps import Steps
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import register
from prizma.spec.filters import Filters
from prizma.spec.frames import RAW


class Changes:
    def __init__(self, parts: Parts, filters: Filters) -> None:
        self._count_bits = ceil_log2(filters.still_samples)
        self._history = parts.ram([RAW.bits], 4 * filters.channels, 1)

    def __call__(self, m: Module, steps: Steps, sample: Value, starts: Value, swept: Value) -> tuple[Value, Value]:
        """What `BandPass` takes. `starts` comes before a recording, and `swept` after a sample of every channel."""
        step, first, second, odd = steps[0], Signal(init=1), Signal(), Signal()
        with m.If(swept):
            m.d.sync += [first.eq(0), second.eq(first), odd.eq(~odd)]
        with m.If(starts):
            m.d.sync += first.eq(1)

        stored = Signal.like(sample)
        change = register(m, sample - Mux(steps[CHANGE_TIME - 1].mean, 0, stored))
        # The count needs no new start: a channel that has not moved since then has its filters at rest already.
        moved, still = register(m, change.any()), stored[: self._count_bits]
        counted = Mux(moved, 0, still + ~still.all())[: self._count_bits]

        # A sample replaces the last but one. A recording's second has none, and so is compared with the first.
        reads_count, writes_count = steps.at(CHANGE_TIME), steps.at(2)
        read = Cat((odd ^ second) & ~reads_count, reads_count, step.channel)
        # The mean's step comes last, so both are written then. Its time 2 is CHANGE_TIME + 1 of the band before.
        written = Cat(odd & ~writes_count, writes_count, step.channel)
        word = Cat(Mux(writes_count, counted, sample[: self._count_bits]), sample[self._count_bits :])
        writing = (steps.at(1) | writes_count) & step.mean & ~step.reading
        m.d.comb += stored.eq(self._history(m, read, Write(written, word, writing)))
        return change, ~steps[CHANGE_TIME + 1].mean & (first | (~moved & still.all()))
