"""Turns frames of any length into whole rows, and results into answers.

A frame is a label and then a row. A bad one still becomes exactly one row, with no label: so it is answered
in its turn, and changes no state.
"""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.interface.ports import ANSWERS, FRAMES
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.queues import Queue, rows_in_flight
from prizma.rtl.lib.shapes import shape_of, struct_of
from prizma.spec.config import Config
from prizma.spec.frames import ANSWER, NO_LABEL, REWARDED, Fault, beat_fields, result_fields, rewarded_label

ANSWER_LAYOUT = data.FlexibleLayout(
    ANSWERS.members["payload"].shape,
    {name: data.Field(shape_of(each.format), each.offset) for name, each in ANSWER.items()},
)


class Framer(wiring.Component):
    """Takes a cycle over each word of a frame, and adds no latency.

    Ports
    -----
    frames, answers : the outside.
    rows, row_ends, results, core_idle : the core.
    learn : pass labels on.
    hold : give the core no beat.
    reset, flushing : abandon half a frame, and drop every answer until the core is idle.
    bad_frame : one has ended.
    """

    frames: Any
    answers: Any
    rows: Any
    row_ends: Signal
    results: Any
    core_idle: Signal
    learn: Signal
    hold: Signal
    reset: Signal
    flushing: Signal
    bad_frame: Signal

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._classes = config, config.classes
        self._faults = Queue(parts, range(len(Fault)), rows_in_flight(config))
        super().__init__(
            {
                "frames": In(FRAMES),
                "answers": Out(ANSWERS),
                "rows": Out(stream.Signature(struct_of(beat_fields(config)))),
                "results": In(stream.Signature(struct_of(result_fields(config)))),
                **dict.fromkeys(("row_ends", "core_idle", "learn", "hold", "reset"), In(1)),
                **dict.fromkeys(("flushing", "bad_frame"), Out(1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        frames, rows, (word, last) = self.frames, self.rows, (self.frames.payload.word, self.frames.payload.last)
        label, known, absent, fault = Signal.like(rows.payload.label), Signal(), Signal(), Signal(range(len(Fault)))
        taken, ends = frames.valid & frames.ready, rows.valid & rows.ready & self.row_ends
        m.d.comb += rows.payload.label.eq(self._classes)

        with m.FSM() as fsm:
            with m.State("label"):
                m.d.comb += frames.ready.eq(~self.reset & ~self.flushing)
                m.d.sync += [label.eq(word), known.eq(~at_least(word, self._classes)), absent.eq(word == NO_LABEL)]
                if self._config.trace_decay:
                    with m.If(word == REWARDED):
                        m.d.sync += [label.eq(rewarded_label(self._config)), known.eq(1)]
                with m.If(taken & last):
                    m.next = "pad"
                with m.Elif(taken):
                    m.next = "features"
            with m.State("features"):
                flowing = ~self.hold & ~self.reset
                m.d.comb += [
                    frames.ready.eq(rows.ready & flowing),
                    rows.valid.eq(frames.valid & flowing),
                    rows.payload.value.eq(word),
                    fault.eq(Mux(last, Mux(known | absent, Fault.NONE, Fault.LABEL), Fault.LONG)),
                ]
                with m.If(known & last & self.learn):
                    m.d.comb += rows.payload.label.eq(label)
                with m.If(ends & last):
                    m.next = "label"
                with m.Elif(ends):
                    m.next = "skip"
                with m.Elif((taken & last) | self.reset):
                    m.next = "pad"
            with m.State("pad"):
                m.d.comb += [rows.valid.eq(~self.hold), fault.eq(Fault.SHORT)]
                with m.If(ends):
                    m.next = "label"
            with m.State("skip"):
                m.d.comb += frames.ready.eq(~self.reset)
                with m.If((taken & last) | self.reset):
                    m.next = "label"
        m.d.sync += self.flushing.eq(self.reset | (self.flushing & ~(self.core_idle & fsm.ongoing("label"))))
        self._answer(m, delay_strobe(m, ends, 1), register(m, fault))
        return m

    def _answer(self, m: Module, ended: Any, fault: Any) -> None:
        faults, results, answer = self._faults(m, ended, fault), self.results, ANSWER_LAYOUT(self.answers.payload)
        m.d.comb += [
            self.bad_frame.eq(ended & (fault != Fault.NONE)),
            self.answers.valid.eq(results.valid & ~self.flushing & ~self.reset),
            results.ready.eq(self.answers.ready | self.flushing),
            faults.ready.eq(results.valid & results.ready),
            answer.fault.eq(faults.payload),
            *(answer[name].eq(results.payload[name]) for name in results.payload.shape().members),
        ]
