# amaranth: UnusedElaboratable=no
"""The experts' heads: a classifier with one hidden layer for each, in configs whose experts stand for domains.

h = tanh(hidden [x, 1]),  logits = output h
output[label] += step h,  output[rival] += rival's step h
hidden += change slope(h) [x, 1]^T,  with each unit's change from the feedback

The two layers work on different rows at once.
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from prizma.rtl.head.command import STEP, Teacher
from prizma.rtl.head.feedback import FixedFeedback, LearnedFeedback
from prizma.rtl.head.layers import HeadLayer, LayerShape
from prizma.rtl.head.neuromodulator import Neuromodulator
from prizma.rtl.head.verdict import HeadVerdict
from prizma.rtl.lib.arithmetic import Tanh
from prizma.rtl.lib.counters import count_up_down
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import Queue, rows_in_flight
from prizma.rtl.lib.row_queue import Chunks, RowQueue, chunk_signature
from prizma.rtl.lib.shapes import struct_of
from prizma.rtl.lib.sums import adder_tree, times
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import chunks_of, input_chunk
from prizma.rtl.records import Valid, job_layout, teaches, valid_signature
from prizma.spec.config import Config
from prizma.spec.frames import result_fields
from prizma.spec.rule import derive

ACTIVITY_SLOTS = 2  # rows that can wait between the layers


class Head(wiring.Component):
    """Answers each routed row with its expert's head. At most `rows_in_flight` rows may be unanswered."""

    rows: Chunks  # in: some time before their jobs. With `versions` above 1, each holds a version for each expert
    jobs: Valid  # in: from the phase detector
    closes: Signal  # in: a setting: a head stops learning at the greatest age
    results: Valid  # out: one for each job, in order
    saturations: Signal  # out: how many weights were clipped, some cycles ago
    busy: Signal  # out: a layer or the feedback is at work

    def __init__(self, config: Config, parts: Parts, versions: int = 1) -> None:
        self._config, self._rule, self._versions = config, derive(config), versions
        rule, units, job = self._rule, config.head_lanes, job_layout(config)
        self.teacher = teacher = Neuromodulator(config, parts) if rule.traces else Teacher()
        self.feedback = feedback = (LearnedFeedback if rule.feedback_learns else FixedFeedback)(config, parts)
        half, steps = (1 << rule.hidden_shift) >> 1, feedback.steps.shape()
        hidden = LayerShape("hidden", steps, rule.hidden_update_shift, half, job_lag=Tanh.latency, lead=feedback.lead)
        output = LayerShape("output", ArrayLayout(STEP, 1), rule.output_update_shift, two_bands=True)
        self.hidden, self.output = (HeadLayer(config, parts, teacher, shape) for shape in (hidden, output))
        self.verdict = HeadVerdict(config, parts, teacher, len(self.output.sums.payload.units[0]) - rule.logit_shift)
        self._tanhs = [Tanh(parts) for _ in range(units)]
        self._jobs, self._activated_jobs = Queue(parts, job, rows_in_flight(config)), Queue(parts, job, ACTIVITY_SLOTS)
        chunks = max(self.hidden.chunks, versions * chunks_of(config))
        self._rows = RowQueue(parts, input_chunk(config), chunks, rows_in_flight(config))
        self._activity = RowQueue(parts, self.output.inputs.shape(), self.output.chunks, ACTIVITY_SLOTS)
        self.activation_latency = self.hidden.latency + Tanh.latency
        super().__init__(
            {
                "rows": In(chunk_signature(input_chunk(config))),
                "jobs": In(valid_signature(job)),
                "closes": In(1),
                "results": Out(valid_signature(struct_of(result_fields(config)))),
                "saturations": Out(range(units * (config.lanes + 1) + feedback.synapses + 1)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.hidden, m.submodules.output = hidden, output = self.hidden, self.output
        m.submodules.verdict, m.submodules.feedback = verdict, feedback = self.verdict, self.feedback
        routed = self.teacher.annotate(m, wiring.flipped(self.jobs))
        jobs = self._jobs(m, routed.valid, routed.payload)
        room = ~(count_up_down(m, jobs.valid & jobs.ready, output.pop, ACTIVITY_SLOTS)[-1] | feedback.busy)
        self._feed_rows(m)
        self._activate(m)
        wiring.connect(m, verdict.decisions, hidden.decisions, output.decisions)
        wiring.connect(m, verdict.results, wiring.flipped(self.results))
        command, sums, workers = output.command, output.sums.payload, (hidden, output, feedback)
        m.d.comb += [
            hidden.jobs.valid.eq(jobs.valid & room),
            hidden.jobs.payload.eq(jobs.payload),
            jobs.ready.eq(hidden.jobs.ready & room),
            feedback.prepare.eq(hidden.prepare),
            feedback.command.eq(hidden.command),
            feedback.band.eq(hidden.band),
            hidden.steps.eq(feedback.steps),
            output.steps[0].eq(delay(m, Mux(output.band[0], command.rival_step, command.step), LAG)),
            verdict.logits.valid.eq(output.sums.valid),
            verdict.logits.payload.label.eq(sums.band),
            verdict.logits.payload.logit.eq(sums.units[0].shift_right(self._rule.logit_shift)),
            verdict.logits.payload.job.eq(sums.job),
            verdict.closes.eq(register(m, self.closes)),
            self.saturations.eq(adder_tree(m, [each.saturations for each in workers if len(each.saturations)])),
            self.busy.eq(Cat(each.busy for each in workers).any()),
        ]
        return m

    def _feed_rows(self, m: Module) -> None:
        """Give the hidden layer its rows, with the bias input after the last feature."""
        config, hidden = self._config, self.hidden
        m.submodules.rows = rows = self._rows
        wiring.connect(m, wiring.flipped(self.rows), rows.sink)
        index: Value = hidden.chunk
        if self._versions > 1:
            index += register(m, times(hidden.job.result.expert, chunks_of(config)))
        m.d.comb += [rows.index.eq(index), rows.pop.eq(hidden.pop), hidden.inputs.eq(rows.data)]
        bias_lane = config.width % config.lanes
        with m.If(delay(m, hidden.chunk == hidden.chunks - 1, LAG)):
            for lane in range(bias_lane, config.lanes):
                m.d.comb += hidden.inputs[lane].eq(self._rule.bias_input if lane == bias_lane else 0)

    def _activate(self, m: Module) -> None:
        """Pass the hidden units' activity to the output layer, and to the feedback to keep for the row's update."""
        m.submodules.activity = activity = self._activity
        sums, output, kept = self.hidden.sums.payload, self.output, self.feedback.activity
        valid, band = delay_strobe(m, self.hidden.sums.valid, Tanh.latency), delay(m, sums.band, Tanh.latency)
        for target, tanh, total in zip(activity.sink.data, self._tanhs, sums.units, strict=True):
            m.d.comb += target.eq(tanh(m, total.shift_right(self._rule.hidden_shift)))
        m.d.comb += [
            activity.sink.valid.eq(valid),
            activity.sink.last.eq(band == self.hidden.bands - 1),
            activity.index.eq(output.chunk),
            activity.pop.eq(output.pop),
            output.inputs.eq(activity.data),
            kept.valid.eq(valid & teaches(sums.job.ticket)),
            kept.payload.eq(Cat(band, sums.job.ticket.slot, activity.sink.data)),
        ]
        wiring.connect(m, self._activated_jobs(m, valid & activity.sink.last, sums.job), output.jobs)
