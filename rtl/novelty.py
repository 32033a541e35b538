"""Whether a row is strange: a threshold that keeps itself at a false-alarm rate, and a detector's drift and alarm.

novel = surprise - drift > threshold
threshold += step (novel / false_alarm_rate - 1)        on a calm row that is known to be normal, with step about 1 / n
drift += (surprise - drift) / 512, up to drift_limit    on a row that passes, while few fail
alarm = the last alarm_rows watched rows were all novel
"""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.arithmetic import at_least, bit_length, clamp, saturate
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.records import Valid, job_layout, teaches, valid_signature
from prizma.spec import rule as constants
from prizma.spec.config import MAX_STREAK, Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import derive
from prizma.spec.state import regions

_DRIFT_LATENCY = 2  # to read an expert's drift, and to subtract it


class Novelty(wiring.Component):
    """Works beside the phase detector, in a core that has a false-alarm rate, and amends the results of its jobs."""

    sink: Valid  # in: the gate's jobs. There, a row is novel only if no expert may answer it
    margin: Signal  # in: the setting `novelty_margin`
    candidate: Signal  # in, with a job: the unknown regime's expert that has won the row and finds it usual, or 0
    calm: Signal  # in, a cycle after a job: the threshold is to learn from it
    novel: Signal  # out: in a detector, 3 cycles after a job
    lasting: Signal  # out, until then: if the row is novel, LASTING_ROWS in a row have been
    routed: Valid  # in: the phase detector's jobs
    source: Valid  # out: the same, at once

    def __init__(self, config: Config, parts: Parts) -> None:
        self._rule, self._steps = derive(config), patterns(config).threshold_steps.tolist()
        self._threshold = parts.store("threshold", latency=0)
        if config.detects:
            self._drifts = parts.store("drifts", latency=1)
            self._watch, self._settings = parts.store("watch", latency=0), parts.store("watch_settings", latency=0)
        jobs = valid_signature(job_layout(config))
        super().__init__(
            {
                "sink": In(jobs),
                "margin": In(shape_of(regions(config)["novelty_margin"].format)),
                "candidate": In(range(config.experts)),
                "calm": In(1),
                "novel": Out(1),
                "lasting": Out(1),
                "routed": In(jobs),
                "source": Out(jobs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.threshold = threshold = self._threshold
        rule, given, result = self._rule, self.sink.payload.result, self.source.payload.result
        ready, surprise = _DRIFT_LATENCY * rule.regimes, given.surprise  # the cycle after a job on which that is
        if rule.regimes:
            drift = Mux(register(m, given.novel), 0, self._drifts.read_data.drift[constants.DRIFT_SHIFT :])
            surprise = register(m, saturate(register(m, surprise) - drift, constants.SURPRISE_BITS))
        base = register(m, self.margin + rule.first_threshold)
        limit = register(m, base + threshold.read_data.threshold.shift_right(rule.threshold_shift))
        m.d.sync += self.novel.eq(delay(m, given.novel, ready) | (surprise > limit))
        self._track_threshold(m, delay_strobe(m, self.calm, ready), register(m, surprise - base))

        left = PhaseDetector.latency - ready - 1  # from `novel` to the job that it amends
        m.d.comb += [self.source.valid.eq(self.routed.valid), self.source.payload.eq(self.routed.payload)]
        m.d.comb += result.novel.eq(delay(m, self.novel, left))
        if rule.regimes:
            m.submodules.drifts, m.submodules.watch, m.submodules.settings = self._drifts, self._watch, self._settings
            ticket, judged = self.sink.payload.ticket, ready + 1
            teaching = delay_strobe(m, self.sink.valid & teaches(ticket), judged)
            unvouched = delay(m, ~teaches(ticket) | (ticket.label == constants.WATCHED), judged) & self.novel
            candidate = delay(m, self.candidate, judged)
            self._follow_drift(m, teaching, surprise)
            m.d.comb += result.surprise.eq(delay(m, surprise, left + 1))
            m.d.comb += result.alarm.eq(delay(m, self._count_streak(m, teaching, unvouched), left))
            known = delay(m, Mux(unvouched, candidate, 0), left)
            m.d.comb += result.label.eq(known.any())
            with m.If(known.any()):
                m.d.comb += result.expert.eq(known)
        return m

    def _track_threshold(self, m: Module, calm: Value, excess: Value) -> None:
        """Both come with `novel`. `excess` is the learned part at which this row would just have passed."""
        store, shift = self._threshold, self._rule.threshold_shift
        held = store.read_data
        stage = register(m, bit_length(held.threshold_rows[constants.FIRST_THRESHOLD_SHIFT :]))
        fall, rise = (look_up(m, steps, range(min(steps), max(steps) + 1), stage) for steps in self._steps)
        moved = register(m, held.threshold + Mux(self.novel, rise, fall))
        novel, excess = register(m, self.novel), register(m, excess)
        capped = register(m, Mux(novel & (moved.shift_right(shift) >= excess), excess.shift_left(shift), moved))
        m.d.comb += [
            store.write.eq(delay_strobe(m, calm, 2)),
            store.write_data.threshold.eq(saturate(capped, len(held.threshold))),
            store.write_data.threshold_rows.eq(held.threshold_rows + ~held.threshold_rows[-1]),
        ]

    def _follow_drift(self, m: Module, teaching: Value, surprise: Value) -> None:
        """`teaching` comes with `novel`, and `surprise` a cycle before."""
        drifts, unrest, best = self._drifts, self._watch.read_data.unrest, self.sink.payload.result.expert
        clip = constants.SURPRISE_CLIP
        step = register(m, clamp(surprise, -clip, clip), signed(clip.bit_length() + 1))
        moved = register(m, delay(m, drifts.read_data.drift, _DRIFT_LATENCY) + step)
        limit = self._settings.read_data.drift_limit.shift_left(constants.DRIFT_SHIFT)
        raised = register(m, clamp(unrest + constants.UNREST_PER_NOVEL, 0, constants.MAX_UNREST))
        m.d.comb += [
            drifts.read_address.eq(best),
            drifts.write.eq(delay_strobe(m, teaching & ~self.novel & (unrest == 0), 1)),
            drifts.write_address.eq(delay(m, best, _DRIFT_LATENCY + 2)),
            drifts.write_data.drift.eq(Mux(moved[-1], 0, Mux(moved > limit, limit, moved))),
            self._watch.write.eq(teaching),
            self._watch.write_data.unrest.eq(Mux(self.novel, raised, unrest - unrest.any())),
        ]

    def _count_streak(self, m: Module, teaching: Value, strange: Value) -> Value:
        """Returns the alarm. All three come with `novel`."""
        streak = self._watch.read_data.streak
        longer = register(m, streak + (streak != MAX_STREAK), len(streak))
        m.d.comb += self._watch.write_data.streak.eq(Mux(strange, longer, 0))
        m.d.sync += self.lasting.eq(at_least(longer, constants.LASTING_ROWS))
        enough: Value = register(m, longer >= self._settings.read_data.alarm_rows)
        return teaching & strange & enough
