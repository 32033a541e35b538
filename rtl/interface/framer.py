"""Turns frames of any length into whole rows, and results into answers.

A frame is a label and then a row. A bad one still becomes exactly one row, with no label: so it is answered
in its turn, and changes no state. A filter bank starts a new recording after it, and after a reset.
"""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.interface.ports import ANSWER_LAYOUT, ANSWERS, FRAMES
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.queues import Queue, rows_in_flight
from prizma.rtl.lib.shapes import struct_of
from prizma.rtl.records import result_layout
from prizma.spec.config import Config
from prizma.spec.filters import START
from prizma.spec.frames import NO_LABEL, REWARDED, Fault, RowKind, beat_fields, rewarded_label
from prizma.spec.front_ends import FilterBank


class Framer(wiring.Component):
    """Takes a cycle over each word of a frame, and adds no latency."""

    frames: stream.Interface  # in, from the host
    answers: stream.Interface  # out, to the host: one for each frame
    rows: stream.Interface  # out, to the core
    row_ends: Signal  # in, from the core: its next beat is a row's last
    results: stream.Interface  # in, from the core
    core_idle: Signal  # in, from the core
    learn: Signal  # in, with a frame's last word: while low, every row goes on unlabelled
    hold: Signal  # in: give the core no beat on this cycle
    reset: Signal  # in: abandon the frame that is half received, and start `flushing`
    flushing: Signal  # out, from the cycle after `reset` until the core is idle: every answer is dropped
    bad_frame: Signal  # out, on the cycle after a bad frame's row has ended

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config = config
        self._faults = Queue(parts, range(len(Fault)), rows_in_flight(config))
        super().__init__(
            {
                "frames": In(FRAMES),
                "answers": Out(ANSWERS),
                "rows": Out(stream.Signature(struct_of(beat_fields(config)))),
                "results": In(stream.Signature(result_layout(config))),
                **dict.fromkeys(("row_ends", "core_idle", "learn", "hold", "reset"), In(1)),
                **dict.fromkeys(("flushing", "bad_frame"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, frames, rows = self._config, self.frames, self.rows
        word, last, taken = frames.payload.word, frames.payload.last, frames.valid & frames.ready
        ends, fault = rows.valid & rows.ready & self.row_ends, Signal(range(len(Fault)))
        # From a frame's first word. One that is no class, but not NO_LABEL either, gives an unlabelled row and a fault.
        label, no_label = Signal(range(config.classes)), Signal()
        kind = Signal(range(1 + (RowKind.REWARDED if config.trace_decay else RowKind.LABELLED)))
        learns = kind != RowKind.UNLABELLED
        m.d.comb += rows.payload.label.eq(config.classes)  # how the core's port marks an unlabelled row

        start = self._restart(m, ends & (fault != Fault.NONE)) if isinstance(config.front_end, FilterBank) else 0

        with m.FSM() as fsm:
            with m.State("label"):
                m.d.comb += frames.ready.eq(~self.reset & ~self.flushing)
                m.d.sync += [label.eq(word), no_label.eq(word == NO_LABEL)]
                m.d.sync += kind.eq(Mux(at_least(word, config.classes), RowKind.UNLABELLED, RowKind.LABELLED))
                if config.trace_decay:
                    with m.If(word == REWARDED):
                        m.d.sync += kind.eq(RowKind.REWARDED)
                with m.If(taken & last):
                    m.next = "pad"
                with m.Elif(taken):
                    m.next = "features"
            with m.State("features"):
                flowing = ~self.hold & ~self.reset
                m.d.comb += [
                    frames.ready.eq(rows.ready & flowing),
                    rows.valid.eq(frames.valid & flowing),
                    rows.payload.value.eq(word | start),
                    fault.eq(Mux(last, Mux(learns | no_label, Fault.NONE, Fault.LABEL), Fault.LONG)),
                ]
                with m.If(learns & last & self.learn):
                    marked = Mux(kind == RowKind.REWARDED, rewarded_label(config), label)
                    m.d.comb += rows.payload.label.eq(marked if config.trace_decay else label)
                with m.If(ends & last):
                    m.next = "label"
                with m.Elif(ends):
                    m.next = "skip"
                with m.Elif((taken & last) | self.reset):
                    m.next = "pad"
            with m.State("pad"):  # a short frame: complete its row with zeros
                m.d.comb += [rows.valid.eq(~self.hold), fault.eq(Fault.SHORT)]
                with m.If(ends):
                    m.next = "label"
            with m.State("skip"):  # a long frame: drop the rest
                m.d.comb += frames.ready.eq(~self.reset)
                with m.If((taken & last) | self.reset):
                    m.next = "label"
        m.d.sync += self.flushing.eq(self.reset | (self.flushing & ~(self.core_idle & fsm.ongoing("label"))))
        self._answer(m, delay_strobe(m, ends, 1), register(m, fault))
        return m

    def _restart(self, m: Module, bad: Value) -> Value:
        """What to set in a row's word: START in the first after a break, or the filters would ring on with it."""
        broken = Signal()
        m.d.sync += broken.eq(bad | self.reset | (broken & ~(self.rows.valid & self.rows.ready)))
        return Mux(broken, START, 0)

    def _answer(self, m: Module, ended: Value, fault: Value) -> None:
        faults, results, answer = self._faults(m, ended, fault), self.results, ANSWER_LAYOUT(self.answers.payload)
        m.d.comb += [
            self.bad_frame.eq(ended & (fault != Fault.NONE)),
            self.answers.valid.eq(results.valid & ~self.flushing & ~self.reset),
            results.ready.eq(self.answers.ready | self.flushing),
            faults.ready.eq(results.valid & results.ready),
            answer.fault.eq(faults.payload),
            *(answer[name].eq(results.payload[name]) for name in results.payload.shape().members),
        ]
