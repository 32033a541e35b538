# amaranth: UnusedElaboratable=no
"""Gradients: the strength of an image's edges in eight directions, and its brightness, in each cell of a grid."""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value

from prizma.fixed_point.formats import ceil_log2
from prizma.fixed_point.tables import LOG_FRACTION
from prizma.rtl.input.compression import Compression
from prizma.rtl.input.edges import Edges
from prizma.rtl.input.front_end import FrontEnd, Passage
from prizma.rtl.input.pooling import CellSums
from prizma.rtl.lib.counters import Sweep, Tally, count_up_down
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.queues import QUEUE_LATENCY, Queue
from prizma.spec.config import Config
from prizma.spec.front_ends import DIRECTIONS, PLANES, Gradients
from prizma.spec.pooling import design_pooling

_IMAGES = 2  # whose features may wait


class GradientsFrontEnd(FrontEnd):
    """Features leave as their cells are completed. An image starts once the one before has given its first."""

    def __init__(self, config: Config, parts: Parts) -> None:
        assert isinstance(config.front_end, Gradients)
        self._gradients = gradients = config.front_end
        design, self.pooling = design_pooling(gradients), CellSums(gradients, parts)
        self._pace = self.pooling.schedule.pace
        self._edges = Edges(gradients, parts, self._pace)
        self._compress = Compression(parts, design.floors[DIRECTIONS - 1 :].tolist())
        octaves = ((1 << design.sum_bits) // int(design.floors.min()) + 1).bit_length()
        self._features = Queue(parts, LOG_FRACTION + octaves.bit_length(), 1 << ceil_log2(_IMAGES * gradients.features))
        # What a feature takes beyond the pooling: its pixel waits for the one below and to the right.
        self._lag = (gradients.width + 1) * self._pace + Edges.latency + Compression.latency + QUEUE_LATENCY
        super().__init__(config)

    def passage(self, first_word: int, room: int, whole: bool) -> Passage:
        schedule, last_word = self.pooling.schedule, first_word + (self._gradients.words - 1) * self._pace
        first_feature = max(room, first_word + self._lag + schedule.first)
        last_feature = max(room + self._gradients.features - 1, first_word + self._lag + schedule.last)
        return Passage(last_word, max(last_word + self._pace, first_feature + 1), last_feature)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.edges, m.submodules.pooling = edges, pooling = self._edges, self.pooling
        sink, source, sums = self.sink, self.source, pooling.source
        taken, given = sink.valid & sink.ready, source.valid & source.ready
        brightness = Tally(m, sums.valid, PLANES, name="plane").last
        feature = self._compress(m, sums.payload.total, brightness)
        features = self._features(m, delay_strobe(m, sums.valid, Compression.latency), feature)
        place = Tally(m, given, self._gradients.features)
        m.d.comb += [
            sink.ready.eq(self._admit(m, taken, given, place.last)),
            edges.valid.eq(taken),
            edges.raw.eq(sink.payload.value),
            pooling.sink.valid.eq(edges.source.valid),
            pooling.sink.payload.eq(edges.source.payload),
            source.valid.eq(features.valid),
            source.payload.value.eq(features.payload),
            source.payload.label.eq(self._label(m, taken & edges.last, given & place.last)),
            features.ready.eq(source.ready),
            self.last.eq(edges.last),
            self.clipped.eq(edges.clipped),
            self.busy.eq(features.valid | self._draining(m, taken)),
        ]
        return m

    def _admit(self, m: Module, taken: Value, given: Value, last_feature: Value) -> Value:
        """Whether a pixel can be taken."""
        under_way, giving = Signal(), Signal()
        with m.If(taken):
            m.d.sync += under_way.eq(~self._edges.last)
        with m.If(given):
            m.d.sync += giving.eq(~last_feature)
        unanswered = count_up_down(m, taken & ~under_way, given & ~giving, 1)
        admitted = under_way | ~unanswered
        return admitted & ~Sweep(m, taken, self._pace - 1).active if self._pace > 1 else admitted

    def _label(self, m: Module, ends: Value, answered: Value) -> Value:
        """That of the oldest image whose features are still to be given."""
        newest, oldest = Tally(m, ends, _IMAGES), Tally(m, answered, _IMAGES)
        label = self.sink.payload.label
        return Mux(oldest.last, *(register(m, label, enable=ends & turn) for turn in (newest.last, ~newest.last)))

    def _draining(self, m: Module, taken: Value) -> Value:
        """Whether a pixel's features may be on their way to the queue."""
        cycles = 1 << ceil_log2(self._lag + self.pooling.schedule.drain)
        quiet = Signal(range(cycles + 1), init=cycles)
        m.d.sync += quiet.eq(Mux(taken, 0, quiet + ~quiet[-1]))
        return ~quiet[-1]
