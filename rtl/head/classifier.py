# amaranth: UnusedElaboratable=no
"""The experts' classifiers, for granularity "domain". Errors reach the hidden layer by feedback of its own.

h = tanh(hidden [x, 1]),  logits = output h
output[label] += step h,  output[rival] -= step h
hidden += step (feedback[label] - feedback[rival]) slope(h) [x, 1]^T

The two layers work on different rows at once.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.head.command import command_layout, reinforces, step_shape
from prizma.rtl.head.feedback import Feedback
from prizma.rtl.head.layers import COMMAND_TIME, HeadLayer, LayerShape
from prizma.rtl.head.neuromodulator import Neuromodulator
from prizma.rtl.head.verdict import HeadVerdict
from prizma.rtl.input.scaling import input_chunk
from prizma.rtl.lib.arithmetic import Tanh, edges_passed
from prizma.rtl.lib.counters import count_up_down
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import Queue, rows_in_flight
from prizma.rtl.lib.row_queue import RowQueue, chunk_signature
from prizma.rtl.lib.sums import adder_tree, times
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.records import job_layout
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import derive

ACTIVITY_SLOTS = 2


class Head(wiring.Component):
    """Answers each routed row with its expert's head.

    Ports
    -----
    rows : some time before their jobs. With settling, each holds every expert's belief in turn.
    routed, job : from the phase detector.
    closes : whether a head stops learning at the greatest age.
    answered, result
    """

    rows: Any
    routed: Signal
    job: Any
    closes: Signal
    answered: Signal
    result: Any
    saturations: Signal
    busy: Signal

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._rule = config, derive(config)
        rule, units = self._rule, config.head_lanes
        half = (1 << rule.hidden_shift) >> 1
        self._modulator = Neuromodulator(config, parts) if rule.traces else None
        self._feedback = feedback = Feedback(config, parts, command_layout(config)) if rule.feedback_learns else None
        self.intake_latency = self._modulator.latency if self._modulator else 0
        # Counted from the hidden layer's `prepare`.
        self.feedback_cycles = COMMAND_TIME - 1 + feedback.cycles if feedback else 0
        hidden = LayerShape(
            "hidden",
            units,
            config.lanes,
            rule.hidden_update_shift,
            half,
            two_bands=False,
            step=signed(constants.LEARNED_STEP_BITS) if feedback else step_shape(config),
            job_lag=Tanh.latency,
            lead=COMMAND_TIME - 3 + feedback.latency if feedback else 0,
        )
        output = LayerShape("output", 1, units, rule.output_update_shift, 0, two_bands=True, step=step_shape(config))
        self.hidden, self.output = HeadLayer(config, parts, hidden), HeadLayer(config, parts, output)
        self._slopes = parts.store("slopes", latency=1)
        logit_bits = len(self.output.sums[0]) - rule.logit_shift
        self.verdict = HeadVerdict(config, parts, logit_bits, self.output.decision.shape())
        self._tanhs = [Tanh(parts) for _ in range(units)]
        self._jobs = Queue(parts, job_layout(config), rows_in_flight(config))
        self._activated_jobs = Queue(parts, job_layout(config), ACTIVITY_SLOTS)
        chunks = max(self.hidden.chunks, config.experts * chunks_of(config) * bool(config.settle_steps))
        self._rows = RowQueue(parts, input_chunk(config), chunks, rows_in_flight(config))
        self._activity = RowQueue(parts, self.output.inputs.shape(), self.output.chunks, ACTIVITY_SLOTS)
        self.activation_latency = self.hidden.latency + Tanh.latency
        super().__init__(
            {
                "rows": In(chunk_signature(input_chunk(config))),
                "routed": In(1),
                "job": In(job_layout(config)),
                "closes": In(1),
                "answered": Out(1),
                "result": Out(self.verdict.result.shape()),
                "saturations": Out(range(units * (config.lanes + 1 + rule.feedback_learns) + 1)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.hidden = hidden = self.hidden
        m.submodules.output = output = self.output
        m.submodules.verdict = verdict = self.verdict
        workers: list[Any] = [hidden, output, *filter(None, [self._feedback])]
        routed, job = self.routed, self.job
        if self._modulator:
            m.submodules.modulator = modulator = self._modulator
            m.d.comb += [modulator.valid.eq(routed), modulator.job.eq(job)]
            routed, job = modulator.credited, modulator.credited_job
        jobs = self._jobs(m, routed, job)
        room = ~count_up_down(m, jobs.valid & jobs.ready, output.pop, ACTIVITY_SLOTS)[-1]
        if self._feedback:
            room = room & ~self._feedback.busy
        m.d.comb += [
            hidden.jobs.valid.eq(jobs.valid & room),
            hidden.jobs.payload.eq(jobs.payload),
            jobs.ready.eq(hidden.jobs.ready & room),
        ]
        self._feed_rows(m)
        self._activate(m)
        self._feed_back(m)

        step = register(m, output.command.head_step)
        against = Mux(register(m, reinforces(output.command)), 0, -step) if self._rule.traces else -step
        m.d.comb += [
            output.steps[0].eq(delay(m, Mux(register(m, output.band[0]), against, step), LAG - 1)),
            verdict.valid.eq(output.summed),
            verdict.label.eq(output.summed_band),
            verdict.logit.eq(output.sums[0].shift_right(self._rule.logit_shift)),
            verdict.closes.eq(register(m, self.closes)),
            verdict.job.eq(output.summed_job),
            self.answered.eq(verdict.answered),
            self.result.eq(verdict.result),
            self.saturations.eq(adder_tree(m, [each.saturations for each in workers])),
            self.busy.eq(reduce(or_, (each.busy for each in workers))),
        ]
        for layer in (hidden, output):
            m.d.comb += [
                layer.decided.eq(verdict.decided),
                layer.decided_slot.eq(verdict.decided_slot),
                layer.decision.eq(verdict.decision),
            ]
        return m

    def _of_job(self, m: Module, value: Any) -> Any:
        """`value` as it was when the hidden layer took its present job."""
        return register(m, value, enable=self.hidden.jobs.valid & self.hidden.jobs.ready)

    def _feed_rows(self, m: Module) -> None:
        """Give the hidden layer its rows, with the bias input after the last feature."""
        config, hidden = self._config, self.hidden
        m.submodules.rows = rows = self._rows
        wiring.connect(m, wiring.flipped(self.rows), rows.sink)
        index = hidden.chunk
        if config.settle_steps:
            index = index + register(m, self._of_job(m, times(hidden.jobs.payload.result.expert, chunks_of(config))))
        m.d.comb += [rows.index.eq(index), rows.pop.eq(hidden.pop), hidden.inputs.eq(rows.data)]
        bias_lane = config.width % config.lanes
        with m.If(delay(m, hidden.chunk == hidden.chunks - 1, LAG)):
            for lane in range(bias_lane, config.lanes):
                m.d.comb += hidden.inputs[lane].eq(self._rule.bias_input if lane == bias_lane else 0)

    def _activate(self, m: Module) -> None:
        """Pass the hidden units' activity to the output layer, and keep its slopes for the update."""
        hidden, output, slopes = self.hidden, self.output, self._slopes
        m.submodules.activity = activity = self._activity
        valid, band = delay_strobe(m, hidden.summed, Tanh.latency), delay(m, hidden.summed_band, Tanh.latency)
        job, last = hidden.summed_job, band == hidden.bands - 1
        for unit, (tanh, total) in enumerate(zip(self._tanhs, hidden.sums, strict=True)):
            value = tanh(m, total.shift_right(self._rule.hidden_shift))
            slope = edges_passed(register(m, abs(value)), constants.SLOPE_EDGES)
            m.d.comb += [activity.sink.data[unit].eq(value), slopes.write_data.head_slope[unit].eq(slope)]
        m.d.comb += [
            activity.sink.valid.eq(valid),
            activity.sink.last.eq(last),
            activity.index.eq(output.chunk),
            activity.pop.eq(output.pop),
            output.inputs.eq(activity.data),
            slopes.write.eq(delay_strobe(m, valid & job.ticket.labelled, 1)),
            slopes.write_address.eq(register(m, Cat(band, job.ticket.slot))),
        ]
        if self._feedback:
            m.d.comb += [
                self._feedback.keep.eq(slopes.write),
                self._feedback.keep_address.eq(slopes.write_address),
                self._feedback.activity.eq(register(m, activity.sink.data)),
            ]
        wiring.connect(m, self._activated_jobs(m, valid & last, job), output.jobs)

    def _feed_back(self, m: Module) -> None:
        """Each hidden unit's step."""
        m.submodules.slopes = slopes = self._slopes
        m.d.comb += slopes.read_address.eq(Cat(self.hidden.band, self.hidden.old_slot))
        changes = self._learned_changes(m, self._feedback) if self._feedback else self._fixed_changes(m)
        units = zip(self.hidden.steps, changes, slopes.read_data.head_slope, strict=True)
        for target, (blocked, change), slope in units:
            step = register(m, Mux(blocked | (slope == constants.FLAT_SLOPE), 0, change))
            m.d.comb += target.eq(register(m, step >> register(m, slope)))

    def _fixed_changes(self, m: Module) -> Iterator[tuple[Any, Any]]:
        """For each unit of a band, whether the label and the rival cancel, and its change if they do not."""
        hidden, units, command = self.hidden, self._config.head_lanes, self.hidden.command
        table = [
            sum(int(sign > 0) << unit for unit, sign in enumerate(signs[band * units : (band + 1) * units]))
            for signs in patterns(self._config).feedback
            for band in range(1 << ceil_log2(hidden.bands))
        ]
        own = look_up(m, table, units, Cat(hidden.band, command.head_label))
        rival = look_up(m, table, units, Cat(hidden.band, command.head_rival))
        if self._rule.traces:
            # A reward has no rival to cancel the label, but the lanes that pad the last band must still stay zero.
            real = [(1 << min(units, self._config.hidden - band * units)) - 1 for band in range(hidden.bands)]
            rival = Mux(register(m, reinforces(command)), own ^ look_up(m, real, units, hidden.band), rival)
        up, down = register(m, command.head_step), register(m, -command.head_step)
        for unit in range(units):
            yield own[unit] == rival[unit], Mux(own[unit], up, down)

    def _learned_changes(self, m: Module, feedback: Feedback) -> list[tuple[Any, Any]]:
        m.submodules.feedback = feedback
        m.d.comb += [
            feedback.start.eq(delay_strobe(m, self.hidden.prepare, COMMAND_TIME - 1)),
            feedback.command.eq(self.hidden.command),
            feedback.old_slot.eq(self.hidden.old_slot),
            feedback.dither.eq(self._of_job(m, self.hidden.jobs.payload.ticket.dither)),
            feedback.band.eq(self.hidden.band),
        ]
        return [(0, change) for change in feedback.changes]
