"""Eligibility traces: learning from rewards that come late. A head's waiting update serves as its row's trace.

modulator = reward - baseline,  baseline += modulator / 64
credit = sum over k of decay^(k-1) modulator(k rows after the update's own)
step = rate (credit - tanh(the answer's logit / 2)) / 8,  for the answer in place of a label, and with no rival
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.head.command import Teacher, Verdict
from prizma.rtl.lib.arithmetic import saturate
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.sums import adder_tree, times
from prizma.rtl.records import Valid, job_layout, teaches, valid_signature
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.frames import RowKind
from prizma.spec.patterns import patterns
from prizma.spec.rule import BASELINE_SHIFT, HeadAction

_MODULATOR_TIME = 2  # after a job
_CREDIT_LATENCY = 3  # to store the modulator, weigh it, and saturate the sum, besides the adder tree


class Neuromodulator(Teacher, wiring.Component):
    """Teaches by rewards as well as labels."""

    sink: Valid  # in: jobs. Those that teach are at least `latency` cycles apart
    source: Valid  # out: each after `latency` cycles, with the credit of the update that it releases in its ticket

    lead = 1

    def __init__(self, config: Config, parts: Parts) -> None:
        self._weights = patterns(config).trace[::-1].tolist()
        self._baseline = parts.store("baseline", latency=0)
        self._recent = parts.store("modulators", latency=0)
        self.latency = _MODULATOR_TIME + _CREDIT_LATENCY + ceil_log2(sum(map(bool, self._weights)))
        jobs = valid_signature(job_layout(config))
        super().__init__({"sink": In(jobs), "source": Out(jobs)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.baseline, m.submodules.recent = baselines, store = self._baseline, self._recent
        job, baseline, recent = register(m, self.sink.payload), baselines.read_data.baseline, store.read_data.modulator
        surplus = job.ticket.context.low_byte.as_signed() - baseline.shift_right(BASELINE_SHIFT)
        modulator = register(m, Mux(job.ticket.kind == RowKind.REWARDED, surplus, 0))
        learns = delay_strobe(m, self.sink.valid & teaches(self.sink.payload.ticket), _MODULATOR_TIME)
        terms = [register(m, times(each, weight)) for each, weight in zip(recent, self._weights, strict=True) if weight]
        credit = register(m, saturate(adder_tree(m, terms).shift_right(constants.CREDIT_SHIFT), constants.CREDIT.bits))
        m.d.comb += [
            baselines.write.eq(learns),
            baselines.write_data.baseline.eq(baseline + modulator),
            store.write.eq(learns),
            store.write_data.eq(Cat(modulator, recent)),
            self.source.valid.eq(delay_strobe(m, self.sink.valid, self.latency)),
            self.source.payload.eq(delay(m, job, self.latency - 1)),
            self.source.payload.ticket.credit.eq(credit),
        ]
        return m

    def annotate(self, m: Module, jobs: Valid) -> Valid:
        m.submodules.neuromodulator = self
        wiring.connect(m, jobs, self.sink)
        return self.source

    def judge(self, m: Module, by_label: Verdict, job: View, answer: Value, logit: Value, whole: Value) -> Verdict:
        """A rewarded row's error is only what the head expects of its answer, until the credit is known."""
        answer, punished = register(m, answer, enable=whole), job.ticket.context.low_byte[-1]
        action = Mux(by_label.action == HeadAction.LEARN, HeadAction.REINFORCE, by_label.action)
        by_reward, rewarded = Verdict(action, answer, answer == 0, logit, punished), job.ticket.kind == RowKind.REWARDED
        return Verdict(*(Mux(rewarded, *pair) for pair in zip(by_reward, by_label, strict=True)))

    def steps(self, m: Module, early: View, stored: View, ticket: View) -> tuple[Value, Value, Value]:
        reinforces = stored.head_action == HeadAction.REINFORCE
        wanted = register(m, ticket.credit + (1 << constants.ERROR_FRACTION - 1)).shift_left(constants.MAX_ANNEAL)
        error = register(m, wanted >> early.head_anneal) - stored.head_step
        step = register(m, Mux(reinforces, error.shift_right(constants.REINFORCE_SHIFT), stored.head_step))
        return step, Mux(reinforces, 0, -step), reinforces
