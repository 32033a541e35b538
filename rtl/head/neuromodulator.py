"""What late rewards are worth to a waiting update, which serves as its row's eligibility trace.

modulator = reward - baseline,  baseline += modulator / 64
credit = sum over k of decay^(k-1) modulator(k rows after the update's own)
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import saturate
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.sums import adder_tree, times
from prizma.rtl.records import job_layout
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import BASELINE_SHIFT, CREDIT, CREDIT_SHIFT


class Neuromodulator(wiring.Component):
    """Passes each job on after `latency` cycles, with the credit of the update that it releases in its ticket."""

    valid: Signal
    job: Any
    credited: Signal
    credited_job: Any

    def __init__(self, config: Config, parts: Parts) -> None:
        self._weights = patterns(config).trace[::-1].tolist()
        self._baseline = parts.store("baseline", latency=0)
        self._recent = parts.store("modulators", latency=0)
        self.latency = 5 + ceil_log2(sum(map(bool, self._weights)))
        job = job_layout(config)
        super().__init__({"valid": In(1), "job": In(job), "credited": Out(1), "credited_job": Out(job)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.baseline, m.submodules.recent = baselines, store = self._baseline, self._recent
        job, baseline, recent = register(m, self.job), baselines.read_data.baseline, store.read_data.modulator
        modulator = register(m, Mux(job.ticket.rewarded, job.ticket.reward - baseline.shift_right(BASELINE_SHIFT), 0))
        learns = delay_strobe(m, self.valid & self.job.ticket.labelled, 2)
        terms = [register(m, times(each, weight)) for each, weight in zip(recent, self._weights, strict=True) if weight]
        credit = register(m, saturate(adder_tree(m, terms).shift_right(CREDIT_SHIFT), CREDIT.bits))
        m.d.comb += [
            baselines.write.eq(learns),
            baselines.write_data.baseline.eq(baseline + modulator),
            store.write.eq(learns),
            store.write_data.eq(Cat(modulator, recent)),
            self.credited.eq(delay_strobe(m, self.valid, self.latency)),
            self.credited_job.eq(delay(m, job, self.latency - 1)),
            self.credited_job.ticket.credit.eq(credit),
        ]
        return m
