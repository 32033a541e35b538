"""The filter bank: from frames of samples to the level of each band, and each channel's mean, over a sliding window.

Each sample sends a step for each of its channel's filters through `Changes`, `BandPass` and `RunningTotals`.
When a window ends, the same steps read its sums, one at a time. No sample is taken meanwhile.
"""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.input.band_pass import BAND_TIME, BandPass
from prizma.rtl.input.changes import Changes
from prizma.rtl.input.compression import Compression
from prizma.rtl.input.filter_steps import LEAST_GAP, STEP_CYCLES, Steps, step_layout
from prizma.rtl.input.front_end import FrontEnd, Passage
from prizma.rtl.input.running_totals import SUM_TIME, RunningTotals
from prizma.rtl.input.scaling import at_limit
from prizma.rtl.lib.counters import wrap_next
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.shapes import record
from prizma.spec.config import Config
from prizma.spec.filters import FILTER_FRACTION, START, design_filters
from prizma.spec.front_ends import FilterBank

_OFFER_TIME = 1 + SUM_TIME + Compression.latency  # of a feature, after the cycle on which it is called for


class Filtering(FrontEnd):
    """Takes `sample_cycles` over each sample, and `feature_cycles` over each feature."""

    feature_cycles = _OFFER_TIME + 1

    def __init__(self, config: Config, parts: Parts) -> None:
        assert isinstance(config.front_end, FilterBank)
        self._config, self._bank = config, config.front_end
        self._filters = filters = design_filters(config.front_end)
        self.silent_frames = filters.frames - 1
        self.sample_cycles = max(STEP_CYCLES * filters.bands + LEAST_GAP, ceil_div(BAND_TIME + 1, filters.channels))
        self._changes, self._band_pass = Changes(parts, filters), BandPass(parts, filters)
        self._totals = RunningTotals(parts, filters)
        *levels, mean = filters.floors.tolist()
        # A mean's total has a filter's fraction bits. The same in its floor leave the feature as it is.
        self._compression = Compression(parts, [*levels, mean << FILTER_FRACTION])
        super().__init__(config)

    def passage(self, first_word: int, room: int, whole: bool) -> Passage:
        filtered = first_word + 1 + (self._bank.words - 1) * self.sample_cycles
        last_feature = max(filtered + _OFFER_TIME, room) + (self._bank.features - 1) * self.feature_cycles
        return Passage(filtered - self.sample_cycles, last_feature + 1 if whole else filtered, last_feature)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        filters, sink, source = self._filters, self.sink, self.source
        in_samples, occupied, owed, begin = Signal(), Signal(), Signal(), Signal()  # A window's features are `owed`.
        beat, given = sink.valid & sink.ready, source.valid & source.ready
        sampled, called = beat & in_samples, owed & ~occupied
        step, time, segment = (
            record(step_layout(filters)),
            Signal(range(filters.hop)),
            Signal(range(self._bank.segments)),
        )
        steps = Steps(m, begin, step)

        filtered = steps.at(STEP_CYCLES - 1) & ~step.reading
        last_channel = step.channel == filters.channels - 1
        swept = step.mean & last_channel
        with m.If(filtered | given):
            m.d.sync += [step.band.eq(Mux(step.mean, 0, step.band + 1)), step.mean.eq(step.band == filters.bands - 1)]
            with m.If(step.mean):
                m.d.sync += step.channel.eq(wrap_next(step.channel, filters.channels))
        with m.If(filtered & swept):
            m.d.sync += time.eq(wrap_next(time, filters.hop))
        with m.If(given & swept):
            m.d.sync += segment.eq(wrap_next(segment, self._bank.segments))
        with m.If(beat):
            m.d.sync += in_samples.eq(~self.last)
        with m.If(~occupied):
            m.d.sync += [step.reading.eq(owed), step.cut.eq(~owed & time.matches(*filters.cuts.tolist()))]

        rested = delay_strobe(m, filtered & step.mean, self.sample_cycles - STEP_CYCLES * (filters.bands + 1) - 1)
        summed = steps.at(SUM_TIME - 1) & steps[SUM_TIME - 1].reading
        m.d.sync += [
            begin.eq(sampled | called | (filtered & ~step.mean)),
            occupied.eq(sampled | called | (occupied & ~rested & ~given)),
            source.valid.eq(delay_strobe(m, summed, Compression.latency) | (source.valid & ~given)),
        ]
        with m.If(beat & self.last):
            m.d.sync += owed.eq(self.whole)
        with m.If(given & swept & (segment == self._bank.segments - 1)):
            m.d.sync += owed.eq(0)

        sample = register(m, sink.payload.value, enable=sink.ready)
        starts = beat & ~in_samples & (sink.payload.value & START).any()
        change, clear = self._changes(m, steps, sample, starts, filtered & swept)
        total = self._totals(m, steps, self._band_pass(m, steps, change, clear), segment)
        m.d.comb += [
            sink.ready.eq(~self.busy),
            self.busy.eq(occupied | owed),
            self.last.eq(in_samples & register(m, last_channel & (time == filters.hop - 1))),
            self.clipped.eq(delay_strobe(m, sampled, 1) & at_limit(sample)),
            source.payload.value.eq(self._compression(m, total, step.band, stable=Compression.latency)),
        ]
        self._follow_window(m, starts, beat & self.last)
        return m

    def _follow_window(self, m: Module, starts: Value, ends: Value) -> None:
        """A window is whole once its recording has enough frames, and has a label only if they all have the same."""
        most, label = self.silent_frames, self.sink.payload.label
        seen, agreed, previous = Signal(range(most + 1)), Signal(range(most + 1)), Signal.like(label)
        with m.If(starts):
            m.d.sync += seen.eq(0)
        with m.If(ends):
            m.d.sync += [seen.eq(seen + ~self.whole), previous.eq(label)]
            m.d.sync += agreed.eq(Mux(label == previous, agreed + (agreed != most), 0))
        m.d.comb += self.whole.eq(seen == most)
        m.d.comb += self.source.payload.label.eq(Mux(agreed == most, previous, self._config.classes))
