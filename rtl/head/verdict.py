"""From a head's logits to its answer, and to the update that the row queues.

margin = the greatest logit - the second greatest
error = sigmoid(logit of the best rival - logit of the label)
step = error / 2^(anneal(age) + head_rate_shift)
"""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.rtl.head.command import Teacher, Verdict
from prizma.rtl.lib.arithmetic import Tanh, edges_passed
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.lib.shapes import struct_of
from prizma.rtl.records import Valid, decision_signature, job_layout, teaches, valid_signature
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.frames import MARGIN, result_fields
from prizma.spec.rule import HeadAction


class HeadVerdict(wiring.Component):
    """Rows that teach must be at least `latency` cycles apart."""

    logits: Valid  # in: one for each class, in order, each with its `label` and its row's `job`
    closes: Signal  # in: a setting: a head stops learning at the greatest age
    results: Valid  # out: `answer_latency` cycles after a row's last logit
    decisions: Valid  # out: `latency` cycles after it, if the row teaches

    answer_latency = 2
    latency = answer_latency + Tanh.latency + 3  # with a cycle each for the margin, the error and the step

    def __init__(self, config: Config, parts: Parts, teacher: Teacher, logit_bits: int) -> None:
        self._classes, self._teacher, job = config.classes, teacher, job_layout(config)
        self._heads = parts.store("heads", latency=1)
        self._settings, self._tanh = parts.store("head_settings", latency=0), Tanh(parts)
        logit = StructLayout({"label": range(config.classes), "logit": signed(logit_bits), "job": job})
        super().__init__(
            {
                "logits": In(valid_signature(logit)),
                "closes": In(1),
                "results": Out(valid_signature(struct_of(result_fields(config)))),
                "decisions": Out(decision_signature(config, "output_commands")),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        given, valid = self.logits.payload, delay_strobe(m, self.logits.valid, 1)
        label, logit, job = register(m, given.label), register(m, given.logit), register(m, given.job)
        own = register(m, given.label == given.job.ticket.label)
        first_rival = register(m, given.label == (given.job.ticket.label == 0))
        first = register(m, given.label == 0)
        best, best_logit = _running_best(m, valid, first, label, logit)
        lead = (best_logit - _runner_up(m, valid, first, logit, best_logit))[:-1]
        rival, rival_logit = _running_best(m, valid & ~own, first_rival, label, logit)
        own_logit = register(m, logit, enable=valid & own)
        last = valid & (label == self._classes - 1)
        learns = last & teaches(job.ticket)
        m.d.comb += [
            self.results.valid.eq(delay_strobe(m, last, 1)),
            self.results.payload.eq(register(m, job.result)),
            self.results.payload.label.eq(best),
            self.results.payload.margin.eq(Mux(lead[MARGIN.bits :].any(), MARGIN.highest, lead)),
        ]

        job, whole = register(m, job, enable=learns), delay_strobe(m, learns, 1)
        rival, error = register(m, rival, enable=whole), Signal(constants.ERROR_FRACTION, reset_less=True)
        conflicts = error > constants.CONFLICT_ERROR
        by_label = Verdict(job.head_action, job.ticket.label, rival, rival_logit - own_logit, conflicts)
        verdict = self._teacher.judge(m, by_label, job, best, best_logit, whole)
        margin = register(m, verdict.margin.shift_right(constants.MARGIN_SHIFT))
        m.d.sync += error.eq(self._tanh(m, margin) + (1 << constants.ERROR_FRACTION - 1))
        m.d.comb += self.decisions.valid.eq(delay_strobe(m, whole, self.latency - self.answer_latency))
        self._queue_update(m, job, verdict, error)
        return m

    def _queue_update(self, m: Module, job: View, verdict: Verdict, error: Value) -> None:
        """Also ages the head, or reawakens it if its labels keep conflicting. A reset writes a record of zeros."""
        m.submodules.heads = heads = self._heads
        m.submodules.settings = self._settings
        settings, age, conflict = self._settings.read_data, heads.read_data.head_age, heads.read_data.conflict
        anneal = register(m, register(m, edges_passed(age, constants.ANNEAL_AGES)) + settings.head_rate_shift)
        aged = register(m, age == constants.MAX_AGE)
        older = register(m, age + (age != constants.MAX_AGE), len(age))
        worse, better = register(m, conflict + 1), register(m, Mux(conflict == 0, 0, conflict - 1), len(conflict))
        conflict, learning = register(m, Mux(verdict.conflicts, worse, better)), job.head_action == HeadAction.LEARN
        update = {
            "head_action": Mux(aged & learning & self.closes, HeadAction.NONE, verdict.action),
            "head_expert": job.result.expert,
            "head_label": verdict.label,
            "head_rival": verdict.rival,
            "head_step": register(m, error.shift_left(constants.MAX_ANNEAL) >> anneal),
            "head_anneal": anneal,
        }
        queued = self.decisions.payload
        m.d.comb += [
            heads.read_address.eq(job.result.expert),
            heads.write.eq(self.decisions.valid & (job.head_action != HeadAction.NONE)),
            heads.write_address.eq(job.result.expert),
            queued.slot.eq(job.ticket.slot),
            *(queued.update[name].eq(update[name]) for name in queued.update.shape().members),
        ]
        with m.If(learning):
            below_limit = conflict < settings.conflict_limit
            m.d.comb += [
                heads.write_data.conflict.eq(Mux(below_limit, conflict, 0)),
                heads.write_data.head_age.eq(Mux(below_limit | (settings.conflict_limit == 0), older, 0)),
            ]


def _running_best(m: Module, valid: Value, first: Value, label: Value, logit: Value) -> tuple[Value, Value]:
    """The first label with the greatest logit since `first`, and that logit."""
    best, greatest = Signal.like(label, reset_less=True), Signal.like(logit, reset_less=True)
    with m.If(valid & (first | (logit > greatest))):
        m.d.sync += [best.eq(label), greatest.eq(logit)]
    return best, greatest


def _runner_up(m: Module, valid: Value, first: Value, logit: Value, greatest: Value) -> Value:
    """The second greatest logit since `first`, given the `greatest` before this one."""
    second = Signal.like(logit, reset_less=True)
    with m.If(valid & first):
        m.d.sync += second.eq(-(1 << len(logit) - 1))
    with m.Elif(valid & (logit > second)):
        m.d.sync += second.eq(Mux(logit > greatest, greatest, logit))
    return second
