# amaranth: UnusedElaboratable=no
"""The whole learner: any front end, the intake, sequencer, recogniser chain, gate, phase detector and head."""

from __future__ import annotations

from collections.abc import Callable

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.gate import Gate
from prizma.rtl.head.classifier import Head
from prizma.rtl.input.filter_bank import Filtering
from prizma.rtl.input.front_end import FrontEnd
from prizma.rtl.input.gradients import GradientsFrontEnd
from prizma.rtl.input.intake import Intake
from prizma.rtl.lib.counters import count_up_down
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe
from prizma.rtl.lib.queues import QUEUE_LATENCY, Queue, rows_in_flight
from prizma.rtl.lib.row_queue import Chunks
from prizma.rtl.lib.shapes import struct_of
from prizma.rtl.lib.sums import count_events
from prizma.rtl.novelty import Novelty
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.recogniser.chain import Chain
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.recogniser.settling import Settling
from prizma.rtl.records import Valid, result_layout, ticket_layout
from prizma.rtl.sampling import Sampling
from prizma.rtl.sequencer import ROW_SLOTS, Sequencer
from prizma.rtl.state.port import StatePort
from prizma.rtl.vendor.primitives import PORTABLE, Primitives
from prizma.spec.config import Config
from prizma.spec.frames import NO_WINDOW, Saturations, beat_fields, result_fields
from prizma.spec.front_ends import FilterBank, Gradients
from prizma.spec.state import COUNTER, State, fresh_state

SILENT_LATENCY = QUEUE_LATENCY + 1  # from the last beat of a frame that ends no window, to its result
_DRAIN_CYCLES = 32  # for the last writes and saturation counts, which trail their tokens
_FRONT_ENDS: dict[str, Callable[[Config, Parts], FrontEnd]] = {
    FilterBank.kind: Filtering,
    Gradients.kind: GradientsFrontEnd,
}


class Core(wiring.Component):
    """Answers every row, in order, and learns from those that have a label or a reward."""

    rows: stream.Interface  # in: a word on each beat. A row's last has its label: see `frames.rewarded_label`
    row_ends: Signal  # out: the next beat is a row's last
    results: stream.Interface  # out: one for each row
    idle: Signal  # out: every row has been answered and learned, and its result taken
    settled: Signal  # out: the same for whole rows, though one may be half in and results may wait to be taken
    state_request: data.View  # in: read or write a word, while `settled` and no beat comes. `state_map` has addresses
    state_valid: Signal  # out: `state_latency` cycles after a read
    state_data: Signal  # out: the word read
    recruited: Signal  # out: one cycle for each expert that is recruited
    saturations: data.View  # out: counts of clipped values, which stop at their greatest
    clear_counts: Signal  # in: set them to zero, as a reset does

    def __init__(self, config: Config, primitives: Primitives = PORTABLE, state: State | None = None) -> None:
        """The core powers up with `state`, or else with `fresh_state`."""
        self.config = config
        self.parts = parts = Parts(config, primitives, state or fresh_state(config))
        self.state_map = parts.state_map
        self.front_end = _FRONT_ENDS[config.front_end.kind](config, parts) if config.front_end else None
        silent_frames = self.front_end.silent_frames if self.front_end else 0
        self._wholes = Queue(parts, 1, rows_in_flight(config)) if silent_frames else None
        self.intake, self._detector = Intake(config, parts), (detector := PhaseDetector(config, parts))
        self._chain = chain = Chain(config, parts, Gate.latency + detector.recovery)
        self._gate = Gate(config, parts, detector.experts, detector.groups)
        self._novelty = Novelty(config, parts) if config.false_alarm_rate else None
        self._sampling = Sampling(config, parts) if config.samples else None
        self.sequencer = Sequencer(config, parts, chain.spacing)
        self.head = Head(config, parts, config.experts if chain.settling else 1) if config.hidden else None
        self._tickets = Queue(parts, ticket_layout(config), rows_in_flight(config))
        self._results = Queue(parts, struct_of(result_fields(config)), rows_in_flight(config))
        self._state_port = StatePort(parts)
        parts.spill_multipliers()
        self.routing_latency = chain.latency + Gate.latency + detector.latency
        self.state_latency = self._state_port.latency
        # The sequencer is busy until a fold's last lap has begun.
        self._quiet_cycles = 1 << ceil_log2(self.routing_latency - chain.spacing.drain + _DRAIN_CYCLES)
        super().__init__(
            {
                "rows": In(stream.Signature(struct_of(beat_fields(config)))),
                "row_ends": Out(1),
                "results": Out(stream.Signature(result_layout(config))),
                "idle": Out(1),
                "settled": Out(1),
                "state_request": In(self._state_port.request.shape()),
                "state_valid": Out(1),
                "state_data": Out(self._state_port.data.shape()),
                "recruited": Out(1),
                "saturations": Out(data.StructLayout(dict.fromkeys(Saturations._fields, COUNTER.bits))),
                "clear_counts": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.intake, m.submodules.sequencer = intake, sequencer = self.intake, self.sequencer
        measurements, in_recogniser = self._chain(m, sequencer.source)
        m.submodules.gate, m.submodules.detector = gate, detector = self._gate, self._detector
        m.submodules.state_port = state_port = self._state_port
        tickets = self._add_sampling(m, self._sampling) if self._sampling else sequencer.tickets
        settling, centres = self._chain.settling, self._chain.centres
        head_rows = self._join_settling(m, settling, tickets) if settling else intake.source
        if centres:
            m.d.comb += [centres.begun.eq(sequencer.tickets.valid), sequencer.hold.eq(centres.busy)]

        wiring.connect(m, intake.source, sequencer.rows)
        wiring.connect(m, measurements, gate.measurements)
        wiring.connect(m, self._tickets(m, tickets.valid, tickets.payload), gate.tickets)
        wiring.connect(m, gate.source, detector.sink, *[self._novelty.sink] if self._novelty else [])
        jobs = self._add_novelty(m, self._novelty) if self._novelty else detector.source
        wiring.connect(m, detector.decisions, sequencer.decisions)
        m.d.comb += [
            sequencer.header.eq(intake.header),
            detector.contest.eq(gate.contest),
            state_port.request.eq(self.state_request),
            self.state_valid.eq(state_port.valid),
            self.state_data.eq(state_port.data),
            self.recruited.eq(detector.recruited),
        ]
        clipped: dict[str, Value] = {"front_end": intake.values.saturations, "recogniser": in_recogniser}
        busy: Value = sequencer.busy
        in_flight = self._admit_rows(m)
        if front_end := self.front_end:
            busy, clipped["front_end"] = busy | front_end.busy, clipped["front_end"] + front_end.clipped

        margin = delay(m, gate.margin, detector.latency - gate.margin_lag, stable=chunks_of(self.config))
        answered, result = jobs.valid, Cat(jobs.payload.result, margin)
        if head := self.head:
            m.submodules.head = head
            wiring.connect(m, head_rows, head.rows)
            wiring.connect(m, jobs, head.jobs)
            m.d.comb += head.closes.eq(detector.consolidates)
            answered, result = head.results.valid, Cat(head.results.payload)
            busy, clipped["head"] = busy | head.busy, head.saturations
        self._give_results(m, self._results(m, answered, result))
        for name, more in clipped.items():
            m.d.comb += self.saturations[name].eq(count_events(m, more, self.clear_counts, COUNTER.bits))
        self._settle(m, answered, busy, in_flight)
        return m

    def _add_sampling(self, m: Module, sampling: Sampling) -> Valid:
        """Returns the tickets, with their seeds."""
        m.submodules.sampling, gate = sampling, self._gate
        wiring.connect(m, self.intake.values, sampling.values)
        wiring.connect(m, self.sequencer.tickets, sampling.sink)
        m.d.comb += [sampling.generator.eq(self.sequencer.generator), sampling.soon.eq(gate.measurements.soon)]
        m.d.comb += [sampling.seed.eq(gate.tickets.payload.seed), gate.offset.eq(sampling.jitter)]
        return sampling.source

    def _add_novelty(self, m: Module, novelty: Novelty) -> Valid:
        """Returns the phase detector's jobs, judged by the learned threshold."""
        m.submodules.novelty, detector, contest = novelty, self._detector, self._gate.contest
        wiring.connect(m, detector.source, novelty.routed)
        m.d.comb += [
            novelty.margin.eq(self._gate.novelty_margin),
            novelty.candidate.eq(Mux(contest.has_winner & ~contest.winner.unusual, contest.winner.index, 0)),
            novelty.calm.eq(detector.calm),
            detector.novel.eq(novelty.novel),
            detector.lasting.eq(novelty.lasting),
        ]
        return novelty.source

    def _join_settling(self, m: Module, settling: Settling, tickets: Valid) -> Chunks:
        """Returns the beliefs, which a head classifies in place of the rows."""
        sequencer = self.sequencer
        wiring.connect(m, tickets, settling.tickets)
        m.d.comb += settling.lap_ends.eq(sequencer.lap_ends)
        m.d.comb += [sequencer.repeats.eq(settling.repeats), sequencer.next_lap.eq(settling.next_lap)]
        return settling.beliefs

    def _admit_rows(self, m: Module) -> Value:
        """A row begins only if every queue has room for it, so no result holds it up. Returns whether any is in."""
        intake, rows, begun = self.intake, self.rows, Signal()
        in_flight = count_up_down(m, begun, self.results.valid & self.results.ready, rows_in_flight(self.config))
        queued = count_up_down(m, intake.begun, self.sequencer.released, ROW_SLOTS)
        if front_end := self.front_end:
            m.submodules.front_end, under_way = front_end, Signal()
            admitted = under_way | ~in_flight[-1]
            with m.If(rows.valid & rows.ready):
                m.d.comb += begun.eq(~under_way)
                m.d.sync += under_way.eq(~front_end.last)
            wiring.connect(m, front_end.source, intake.sink)
            m.d.comb += [
                front_end.sink.payload.eq(rows.payload),
                front_end.sink.valid.eq(rows.valid & admitted),
                rows.ready.eq(front_end.sink.ready & admitted),
                self.row_ends.eq(front_end.last),
                intake.room.eq(~queued[-1]),
            ]
        else:
            wiring.connect(m, wiring.flipped(rows), intake.sink)
            m.d.comb += [begun.eq(intake.begun), self.row_ends.eq(intake.last)]
            m.d.comb += intake.room.eq(~(in_flight[-1] | queued[-1]))
        return in_flight[0]

    def _give_results(self, m: Module, learned: stream.Interface) -> None:
        """A frame that gives the learner no row has its result made here, in its turn."""
        results, rows = self.results, self.rows
        valid: Value = learned.valid
        whole: Value = Const(1)
        if self.front_end and self._wholes:
            ended = delay_strobe(m, rows.valid & rows.ready & self.row_ends, SILENT_LATENCY - QUEUE_LATENCY)
            frames = self._wholes(m, ended, delay(m, self.front_end.whole, SILENT_LATENCY - QUEUE_LATENCY))
            valid, whole = frames.valid & (learned.valid | ~frames.payload), frames.payload
            m.d.comb += frames.ready.eq(results.valid & results.ready)
        m.d.comb += [results.valid.eq(valid), learned.ready.eq(results.ready & whole)]
        for name, _ in learned.payload.shape():
            m.d.comb += results.payload[name].eq(Mux(whole, learned.payload[name], NO_WINDOW * (name == "label")))

    def _settle(self, m: Module, answered: Value, busy: Value, in_flight: Value) -> None:
        """Wait for the chain to drain before `settled` rises."""
        intake, depth = self.intake, rows_in_flight(self.config)
        taken = intake.sink.valid & intake.sink.ready
        beat = taken | self.rows.valid & self.rows.ready if self.front_end else taken
        unanswered = count_up_down(m, delay_strobe(m, taken & intake.last, 1), delay_strobe(m, answered, 1), depth)
        quiet, working = Signal(range(self._quiet_cycles + 1), init=self._quiet_cycles), Signal()
        m.d.sync += [working.eq(beat | unanswered[0] | busy), quiet.eq(Mux(working, 0, quiet + ~quiet[-1]))]
        m.d.comb += [self.settled.eq(quiet[-1] & ~working), self.idle.eq(self.settled & ~in_flight)]
