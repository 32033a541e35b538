"""From a head's logits to its answer, and to the update that a labelled row queues.

error = sigmoid(logit of the best rival - logit of the label),  or sigmoid(logit of the answer) for a rewarded row
step = error / 2^(anneal(age) + head_rate_shift)
"""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.arithmetic import Tanh, edges_passed
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe, register
from prizma.rtl.records import job_layout
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.rule import HeadAction, derive


class HeadVerdict(wiring.Component):
    """Answers `answer_latency` cycles after a row's last logit, and decides `latency` cycles after it.

    Labelled rows must be at least `latency` cycles apart.

    Ports
    -----
    valid, label, logit, job : one logit for each class, in order.
    closes : whether a head stops learning at the greatest age.
    answered, result
    decided, decided_slot, decision
    """

    valid: Signal
    label: Signal
    logit: Signal
    job: Any
    closes: Signal
    answered: Signal
    result: Any
    decided: Signal
    decided_slot: Signal
    decision: Any

    answer_latency = 2
    latency = Tanh.latency + 5

    def __init__(self, config: Config, parts: Parts, logit_bits: int, command: data.Layout) -> None:
        self._rule, job = derive(config), job_layout(config)
        self._heads = parts.store("heads", latency=1)
        self._settings, self._tanh = parts.store("head_settings", latency=0), Tanh(parts)
        super().__init__(
            {
                "valid": In(1),
                "label": In(range(config.classes)),
                "logit": In(signed(logit_bits)),
                "job": In(job),
                "closes": In(1),
                "answered": Out(1),
                "result": Out(job["result"].shape),
                "decided": Out(1),
                "decided_slot": Out(range(self._rule.slots)),
                "decision": Out(command),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        valid, label, logit = delay_strobe(m, self.valid, 1), register(m, self.label), register(m, self.logit)
        job, own = register(m, self.job), register(m, self.label == self.job.ticket.label)
        first_rival = register(m, self.label == (self.job.ticket.label == 0))
        best, best_logit = _running_best(m, valid, register(m, self.label == 0), label, logit)
        rival, rival_logit = _running_best(m, valid & ~own, first_rival, label, logit)
        own_logit = register(m, logit, enable=valid & own)

        last = valid & (label == self._rule.classes - 1)
        m.d.comb += [
            self.answered.eq(delay_strobe(m, last, 1)),
            self.result.eq(register(m, job.result)),
            self.result.label.eq(best),
        ]
        learns = last & job.ticket.labelled
        margin = rival_logit - own_logit
        if self._rule.traces:
            rewarded = register(m, job.ticket.rewarded, enable=learns)
            margin, rival = Mux(rewarded, best_logit, margin), Mux(rewarded, best == 0, rival)
        margin = register(m, margin.shift_right(constants.MARGIN_SHIFT))
        error = register(m, self._tanh(m, margin) + (1 << constants.ERROR_FRACTION - 1), constants.ERROR_FRACTION)
        m.d.comb += [
            self.decided.eq(delay_strobe(m, learns, self.latency - 1)),
            self.decision.head_rival.eq(register(m, rival, enable=delay_strobe(m, learns, 1))),
        ]
        self._decide(m, register(m, job, enable=learns), learns, error)
        return m

    def _decide(self, m: Module, job: Any, learns: Any, error: Any) -> None:
        m.submodules.heads = heads = self._heads
        m.submodules.settings = self._settings
        settings, record = self._settings.read_data, heads.read_data
        age, conflict = record.head_age, record.conflict
        anneal = register(m, register(m, edges_passed(age, constants.ANNEAL_AGES)) + settings.head_rate_shift)
        aged = register(m, age == constants.MAX_AGE)
        older = register(m, age + (age != constants.MAX_AGE), len(age))
        worse, better = register(m, conflict + 1), register(m, Mux(conflict == 0, 0, conflict - 1), len(conflict))
        conflicts = error > constants.CONFLICT_ERROR
        if self._rule.traces:
            conflicts = Mux(job.ticket.rewarded, job.ticket.reward < 0, conflicts)
        conflict = register(m, Mux(conflicts, worse, better))
        closed = aged & (job.head_action == HeadAction.LEARN) & self.closes
        m.d.comb += [
            heads.read_address.eq(job.result.expert),
            heads.write.eq(self.decided & (job.head_action != HeadAction.NONE)),
            heads.write_address.eq(job.result.expert),
            self.decided_slot.eq(job.ticket.slot),
            self.decision.head_action.eq(Mux(closed, HeadAction.NONE, job.head_action)),
            self.decision.head_expert.eq(job.result.expert),
            self.decision.head_label.eq(job.ticket.label),
            self.decision.head_step.eq(register(m, error.shift_left(constants.MAX_ANNEAL) >> anneal)),
        ]
        with m.If(job.head_action == HeadAction.LEARN):
            below_limit = conflict < settings.conflict_limit
            m.d.comb += [
                heads.write_data.conflict.eq(Mux(below_limit, conflict, 0)),
                heads.write_data.head_age.eq(Mux(below_limit | (settings.conflict_limit == 0), older, 0)),
            ]
        if self._rule.traces:
            answer = register(m, self.result.label, enable=delay_strobe(m, learns, 1))
            m.d.comb += self.decision.head_anneal.eq(anneal)
            with m.If(job.ticket.rewarded):
                m.d.comb += self.decision.head_label.eq(answer)
                with m.If((job.head_action == HeadAction.LEARN) & ~closed):
                    m.d.comb += self.decision.head_action.eq(HeadAction.REINFORCE)


def _running_best(m: Module, valid: Any, first: Any, label: Any, logit: Any) -> tuple[Any, Any]:
    """The first label with the greatest logit since `first`, and that logit."""
    best, greatest = Signal.like(label, reset_less=True), Signal.like(logit, reset_less=True)
    with m.If(valid & (first | (logit > greatest))):
        m.d.sync += [best.eq(label), greatest.eq(logit)]
    return best, greatest
