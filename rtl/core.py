# amaranth: UnusedElaboratable=no
"""The whole learner: input scaling, sequencer, recogniser chain, gate, phase detector and head."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.gate import Gate
from prizma.rtl.head.classifier import Head
from prizma.rtl.input.scaling import InputScaling
from prizma.rtl.lib.counters import count_up_down
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe
from prizma.rtl.lib.queues import Queue, rows_in_flight
from prizma.rtl.lib.shapes import struct_of
from prizma.rtl.lib.sums import adder_tree, count_events
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.recogniser.centring import Centring
from prizma.rtl.recogniser.energy import Energy
from prizma.rtl.recogniser.error_neurons import ErrorNeurons
from prizma.rtl.recogniser.settling import Settling
from prizma.rtl.records import ticket_layout
from prizma.rtl.sequencer import ROW_SLOTS, Sequencer
from prizma.rtl.state.port import StatePort
from prizma.rtl.vendor.primitives import PORTABLE, Primitives
from prizma.spec.config import Config
from prizma.spec.frames import Saturations, beat_fields, result_fields
from prizma.spec.layout import stages
from prizma.spec.state import COUNTER, State, fresh_state

_SETTLE_CYCLES = 32  # for the last writes and saturation counts, which trail their tokens


class Core(wiring.Component):
    """Answers every row, in order, and learns from those that have a label.

    Ports
    -----
    rows : one word on each beat. The label counts on a row's last beat: `frames.Labels` says what it means.
    row_ends : the next beat is a row's last.
    results : one for each row.
    idle : every row has been answered and learned, and its result taken.
    settled : the state may be read or written, if no beat comes meanwhile. Half a row or a waiting result is no bar.
    state_request, state_valid, state_data : see `StatePort`; `state_map` gives the addresses.
    recruited : an expert has been.
    saturations, clear_counts : counts since either that or a reset, which stop at their greatest value.
    """

    rows: Any
    row_ends: Signal
    results: Any
    idle: Signal
    settled: Signal
    state_request: Any
    state_valid: Signal
    state_data: Signal
    recruited: Signal
    saturations: Any
    clear_counts: Signal

    def __init__(self, config: Config, primitives: Primitives = PORTABLE, state: State | None = None) -> None:
        """The core powers up with `state`, or else with `fresh_state`."""
        self.config = config
        self.parts = parts = Parts(config, primitives, state or fresh_state(config))
        self.state_map = parts.state_map
        self.scaling, self._centring = InputScaling(config, parts), Centring(config, parts)
        self._stages: list[ErrorNeurons] = []
        for stage in range(len(stages(config))):
            earlier = self._stages[-1].window if self._stages else None
            self._stages.append(ErrorNeurons(config, parts, stage, earlier))
        self._energy = Energy(config, parts, self._stages[-1].window)
        self._detector = detector = PhaseDetector(config, parts)
        self._gate = Gate(config, parts, detector.experts, detector.groups)
        probe_distance = max(stage.probe_distance for stage in self._stages)
        self._settling = Settling(config, parts) if config.settle_steps else None
        self._chain: list[Any] = [*filter(None, [self._settling]), self._centring, *self._stages]
        chain = sum(each.latency for each in self._chain)
        self.sequencer = Sequencer(config, parts, probe_distance, Gate.latency + detector.recovery, chain + LAG + 1)
        self.head = Head(config, parts) if config.hidden else None
        self._tickets = Queue(parts, ticket_layout(config), rows_in_flight(config))
        self._results = Queue(parts, struct_of(result_fields(config)), rows_in_flight(config))
        self._state_port = StatePort(parts)
        parts.spill_multipliers()
        self.routing_latency = chain + self._energy.latency + Gate.latency + detector.latency
        self.state_latency = self._state_port.latency
        self.settling_cycles = 1 << ceil_log2(self.routing_latency + _SETTLE_CYCLES)
        super().__init__(
            {
                "rows": In(stream.Signature(struct_of(beat_fields(config)))),
                "row_ends": Out(1),
                "results": Out(stream.Signature(struct_of(result_fields(config)))),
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

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.scaling = scaling = self.scaling
        m.submodules.sequencer = sequencer = self.sequencer
        m.submodules.centring, m.submodules.energy = self._centring, self._energy
        for number, stage in enumerate(self._stages):
            m.submodules[f"stage_{number}"] = stage
        m.submodules.gate = gate = self._gate
        m.submodules.detector = detector = self._detector
        m.submodules.state_port = state_port = self._state_port

        wiring.connect(m, wiring.flipped(self.rows), scaling.sink)
        if self.config.has_context:
            m.d.comb += sequencer.context.eq(scaling.context)
        head_rows = [self.head.rows] if self.head else []
        wiring.connect(m, scaling.source, sequencer.rows, *([] if self._settling else head_rows))
        if self._settling:
            m.submodules.settling = settling = self._settling
            wiring.connect(m, self._stages[-1].source, settling.returned)
            wiring.connect(m, settling.beliefs, *head_rows)
            m.d.comb += [settling.ticket_valid.eq(sequencer.ticket_valid), settling.ticket.eq(sequencer.ticket)]
        chain: list[Any] = [sequencer, *self._chain, self._energy]
        for upstream, downstream in pairwise(chain):
            wiring.connect(m, upstream.source, downstream.sink)
        shares = [stage.share_sink for stage in self._stages[1:]] + [self._energy.share]
        for stage, downstream in zip(self._stages, shares, strict=True):
            wiring.connect(m, stage.share_source, downstream)
        wiring.connect(m, self._energy.source, gate.measurements)
        wiring.connect(m, self._tickets(m, sequencer.ticket_valid, sequencer.ticket), gate.tickets)
        m.d.comb += [
            sequencer.label.eq(scaling.label),
            detector.closed.eq(gate.closed),
            detector.gate_job.eq(gate.job),
            detector.contest.eq(gate.contest),
            sequencer.decided.eq(detector.routed & detector.job.ticket.labelled),
            sequencer.decided_slot.eq(detector.job.ticket.slot),
            sequencer.decision.eq(detector.decision),
            state_port.request.eq(self.state_request),
            self.state_valid.eq(state_port.valid),
            self.state_data.eq(state_port.data),
            self.row_ends.eq(scaling.last),
            self.recruited.eq(detector.recruited),
        ]
        clipped = {
            "front_end": scaling.saturations,
            "recogniser": adder_tree(m, [stage.saturations for stage in self._stages]),
        }

        busy: Any
        answered, result, busy = detector.routed, detector.job.result, sequencer.busy
        if self.head:
            m.submodules.head = head = self.head
            m.d.comb += [
                head.routed.eq(detector.routed),
                head.job.eq(detector.job),
                head.closes.eq(detector.consolidates),
            ]
            answered, result, busy, clipped["head"] = head.answered, head.result, busy | head.busy, head.saturations
        wiring.connect(m, self._results(m, answered, result), wiring.flipped(self.results))
        for name, more in clipped.items():
            m.d.comb += self.saturations[name].eq(count_events(m, more, self.clear_counts, COUNTER.bits))
        self._track_rows(m, answered, busy)
        return m

    def _track_rows(self, m: Module, answered: Any, busy: Any) -> None:
        scaling, depth, beat = self.scaling, rows_in_flight(self.config), self.rows.valid & self.rows.ready
        in_flight = count_up_down(m, scaling.begun, self.results.valid & self.results.ready, depth)
        queued = count_up_down(m, scaling.begun, self.sequencer.released, ROW_SLOTS)
        unanswered = count_up_down(m, delay_strobe(m, beat & scaling.last, 1), delay_strobe(m, answered, 1), depth)
        quiet, working = Signal(range(self.settling_cycles + 1), init=self.settling_cycles), Signal()
        m.d.sync += [working.eq(beat | unanswered[0] | busy), quiet.eq(Mux(working, 0, quiet + ~quiet[-1]))]
        m.d.comb += [
            scaling.room.eq(~in_flight[-1] & ~queued[-1]),
            self.settled.eq(quiet[-1] & ~working),
            self.idle.eq(self.settled & ~in_flight[0]),
        ]
