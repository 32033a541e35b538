# amaranth: UnusedElaboratable=no
"""The whole learner: front end, sequencer, recogniser chain, gate, phase detector and head."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.config import Config
from prizma.fixed_point.formats import ceil_log2
from prizma.frames import Saturations, beat_fields, result_fields
from prizma.rtl.centring import Centring
from prizma.rtl.energy import Energy
from prizma.rtl.error_neurons import ErrorNeurons
from prizma.rtl.front_end import FrontEnd
from prizma.rtl.gate import Gate
from prizma.rtl.head import Head
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.pipeline import adder_tree, register, struct_of
from prizma.rtl.queues import queue, rows_in_flight, tally
from prizma.rtl.sequencer import ROW_SLOTS, Sequencer
from prizma.rtl.state_map import StateMap, StatePort
from prizma.state import COUNTER

_SETTLE_CYCLES = 32  # for the last writes and saturation counts, which trail their tokens


class Core(wiring.Component):
    """Answers every row, in order, and learns from those that have a label.

    Ports
    -----
    rows : one feature on each beat. A label of `classes` or more, on a row's last beat, marks it unlabelled.
    results : one for each row.
    idle : every row has been answered and learned, so the state may be read or written.
    state_request, state_valid, state_data : see `StatePort`; `state_map` gives the addresses.
    saturations : counts since reset, which stop at their greatest value.
    """

    rows: Any
    results: Any
    idle: Signal
    state_request: Any
    state_valid: Signal
    state_data: Signal
    saturations: Any

    def __init__(self, config: Config) -> None:
        self.config = config
        self.state_map = state_map = StateMap(config)
        self.front_end = FrontEnd(config, state_map)
        self._centring, self._energy = Centring(config, state_map), Energy(config)
        firsts = range(0, config.latents, config.stage_latents)
        self._stages = [ErrorNeurons(config, state_map, slice(at, at + config.stage_latents)) for at in firsts]
        self._detector = detector = PhaseDetector(config, state_map)
        self._gate = Gate(config, state_map, detector.experts, detector.groups)
        probe_distance = max(stage.probe_distance for stage in self._stages)
        self.sequencer = Sequencer(config, state_map, probe_distance, Gate.latency + detector.recovery)
        self.head = Head(config, state_map) if config.hidden else None
        self._state_port = StatePort(state_map)
        chain = Centring.latency + sum(stage.latency for stage in self._stages) + self._energy.latency
        self.routing_latency = chain + Gate.latency + detector.latency
        super().__init__(
            {
                "rows": In(stream.Signature(struct_of(beat_fields(config)))),
                "results": Out(stream.Signature(struct_of(result_fields(config)))),
                "idle": Out(1),
                "state_request": In(self._state_port.request.shape()),
                "state_valid": Out(1),
                "state_data": Out(self._state_port.data.shape()),
                "saturations": Out(data.StructLayout(dict.fromkeys(Saturations._fields, COUNTER.bits))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.front_end = front_end = self.front_end
        m.submodules.sequencer = sequencer = self.sequencer
        m.submodules.centring, m.submodules.energy = self._centring, self._energy
        for number, stage in enumerate(self._stages):
            m.submodules[f"stage_{number}"] = stage
        m.submodules.gate = gate = self._gate
        m.submodules.detector = detector = self._detector
        m.submodules.state_port = state_port = self._state_port
        depth = rows_in_flight(self.config)

        wiring.connect(m, wiring.flipped(self.rows), front_end.sink)
        row_sinks = [sequencer.rows, self.head.rows] if self.head else [sequencer.rows]
        wiring.connect(m, front_end.source, *row_sinks)
        chain: list[Any] = [sequencer, self._centring, *self._stages, self._energy]
        for upstream, downstream in pairwise(chain):
            wiring.connect(m, upstream.source, downstream.sink)
        wiring.connect(m, self._energy.source, gate.measurements)
        wiring.connect(m, queue(m, sequencer.ticket_valid, sequencer.ticket, depth), gate.tickets)
        m.d.comb += [
            sequencer.label.eq(front_end.label),
            detector.closed.eq(gate.closed),
            detector.gate_job.eq(gate.job),
            detector.contest.eq(gate.contest),
            sequencer.decided.eq(detector.routed & detector.job.ticket.labelled),
            sequencer.decided_slot.eq(detector.job.ticket.slot),
            sequencer.decision.eq(detector.decision),
            state_port.request.eq(self.state_request),
            self.state_valid.eq(state_port.valid),
            self.state_data.eq(state_port.data),
        ]
        _count(m, self.saturations.front_end, front_end.saturations)
        _count(m, self.saturations.recogniser, adder_tree(m, [stage.saturations for stage in self._stages]))

        busy: Any
        answered, result, busy = detector.routed, detector.job.result, sequencer.busy
        if self.head:
            m.submodules.head = head = self.head
            m.d.comb += [head.routed.eq(detector.routed), head.job.eq(detector.job)]
            _count(m, self.saturations.head, head.saturations)
            answered, result, busy = head.answered, head.result, busy | head.busy
        wiring.connect(m, queue(m, answered, result, depth), wiring.flipped(self.results))

        in_flight = tally(m, front_end.begun, self.results.valid & self.results.ready, depth)
        queued = tally(m, front_end.begun, sequencer.released, ROW_SLOTS)
        m.d.comb += front_end.room.eq(~in_flight[-1] & ~queued[-1])
        quiet = Signal(ceil_log2(self.routing_latency + _SETTLE_CYCLES) + 1)
        m.d.sync += quiet.eq(Mux(register(m, in_flight[0] | busy), 0, quiet + ~quiet[-1]))
        m.d.comb += self.idle.eq(quiet[-1] & ~in_flight[0])
        return m


def _count(m: Module, counter: Any, more: Any) -> None:
    """Add `more` on every cycle. The carry out sticks, and holds the count at its greatest value."""
    total = Signal(len(counter) + 1)
    m.d.sync += total.eq((total[:-1] + register(m, more)) | (total[-1] << len(counter)))
    m.d.comb += counter.eq(total[:-1] | total[-1].replicate(len(counter)))
