# amaranth: UnusedElaboratable=no
"""From the beats of a row to its header and the chunks that the experts see: scaling, any lift, and packing."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.rtl.input.context import ContextWord, read_context
from prizma.rtl.input.lift import Lift
from prizma.rtl.input.scaling import InputScaling, Values, value_signature
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, register
from prizma.rtl.lib.row_queue import Chunks, chunk_signature
from prizma.rtl.lib.shapes import struct_of
from prizma.rtl.recogniser.link import input_chunk
from prizma.rtl.records import header_layout
from prizma.spec.config import Config
from prizma.spec.frames import RowKind, beat_fields, learner_words, rewarded_label


class Intake(wiring.Component):
    """After each row it takes no word for `rest` cycles, if it has more values to give than it took words."""

    sink: stream.Interface  # in: a word on each beat. The label counts on a row's last beat
    room: Signal  # in: another row may start. One that has started is never held up
    begun: Signal  # out: a row's first beat is being taken
    last: Signal  # out: the next beat ends a row
    values: Values  # out: the row before it is packed
    source: Chunks  # out: `lanes` values at a time. The last chunk comes `latency` cycles after the last beat
    header: View  # out: with that chunk

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, scaling = config, InputScaling(config, parts)
        self._scaling = ContextWord(config, scaling) if config.has_context else scaling
        self._stages = [Lift(config)] if config.lift_units else []
        self.latency = scaling.latency + sum(stage.latency for stage in self._stages) + 1
        self.rest = max(0, config.width - learner_words(config))
        super().__init__(
            {
                "sink": In(stream.Signature(struct_of(beat_fields(config)))),
                "room": In(1),
                "begun": Out(1),
                "last": Out(1),
                "values": Out(value_signature(config)),
                "source": Out(chunk_signature(input_chunk(config))),
                "header": Out(header_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.scaling = scaling = self._scaling
        config, beat, under_way = self._config, self.sink.payload, Signal()
        taken = self.sink.valid & self.sink.ready
        ends = taken & scaling.last
        room = self.room & ~Sweep(m, ends, self.rest).active if self.rest else self.room
        with m.If(taken):
            m.d.sync += under_way.eq(~scaling.last)
        m.d.comb += [
            self.sink.ready.eq(under_way | room),
            self.begun.eq(taken & ~under_way),
            self.last.eq(scaling.last),
            scaling.valid.eq(taken),
            scaling.raw.eq(beat.value),
        ]
        values = scaling.source
        for stage in self._stages:
            m.submodules[type(stage).__name__.lower()] = stage
            wiring.connect(m, values, stage.sink)
            values = stage.source
        wiring.connect(m, values, wiring.flipped(self.values))
        self._pack(m, values)

        context = register(m, read_context(config, beat.value), enable=self.begun)
        held = delay(m, Cat(beat.label, context), self.latency, strobe=ends, spacing=learner_words(config) + self.rest)
        label = held[: len(beat.label)]
        m.d.comb += [
            self.header.kind.eq(_kind_of(config, label)),
            self.header.label.eq(label),
            self.header.context.eq(held[len(label) :]),
        ]
        return m

    def _pack(self, m: Module, values: Values) -> None:
        """Gather values into chunks. Lanes past the row's end are zero."""
        next_lane = Signal(self._config.lanes, init=1)  # one-hot
        chunk = Signal.like(self.source.data, reset_less=True)
        m.d.sync += [
            self.source.valid.eq(values.valid & (values.last | next_lane[-1])),
            self.source.last.eq(values.last),
        ]
        m.d.comb += self.source.data.eq(chunk)
        with m.If(values.valid):
            m.d.sync += next_lane.eq(Mux(values.last, 1, next_lane.rotate_left(1)))
            for lane, held in enumerate(chunk):
                with m.If(next_lane[lane] | next_lane[0]):
                    m.d.sync += held.eq(Mux(next_lane[lane], values.value, 0))


def _kind_of(config: Config, label: Value) -> Value:
    """The one place that reads what a label past the last class stands for."""
    plain = label < config.classes  # LABELLED is 1, and UNLABELLED is 0
    return Mux(label == rewarded_label(config), RowKind.REWARDED, plain) if config.trace_decay else plain
