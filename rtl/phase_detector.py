"""Decides what a labelled row does to the pool: learn, wait, recruit, drop a recruit, or consolidate.

A one-sided CUSUM of the winner's surprise detects a change of phase when it reaches its threshold.

cusum = clamp(cusum + (clip(surprise) - spread / 2 - slack) / patience, 0, threshold)
balance += 7 if the recruit won, else -1
level += (energy - level) / n,  spread += (|clip(surprise)| - spread) / n,  with n about age / 8

At most one expert's record changes on a row. A row with a missing module can teach a head, and nothing else.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.gate import contest_layout, job_holds
from prizma.rtl.lib.arithmetic import at_least, clamp, edges_passed
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import record, shape_of
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.records import job_layout
from prizma.rtl.state.store import WRITE_LATENCY
from prizma.spec import rule as constants
from prizma.spec.config import LEAST_MEMORY_SHIFT, Config
from prizma.spec.rule import HeadAction, Role, derive
from prizma.spec.state import regions

_VERDICT_TIME = 4


class PhaseDetector(wiring.Component):
    """Passes each row on after `latency` cycles. A labelled row's changes can be read `recovery` cycles after it.

    The contest holds still throughout, so the registers here need no enables.

    Ports
    -----
    closed, gate_job, contest : from the gate.
    routed, job : the row, with the expert that is to answer it.
    decision : for a labelled row, the update to queue for its recogniser.
    recruited : the row has been given to a new recruit.
    consolidates : whether experts ever stop learning.
    """

    closed: Signal
    gate_job: Any
    contest: Any
    routed: Signal
    job: Any
    decision: Any
    recruited: Signal
    consolidates: Signal

    latency = _VERDICT_TIME + 1
    recovery = _VERDICT_TIME + WRITE_LATENCY

    def __init__(self, config: Config, parts: Parts) -> None:
        self._rule = derive(config)
        self.experts = parts.store("experts", latency=1)
        self.groups = parts.store("groups", latency=1)
        self._settings = parts.store("detector_settings", latency=0)
        self._job_holds, self._shortest_row = job_holds(config), config.experts * chunks_of(config)
        names = "pending_expert", "pending_age", "pending_noise"
        super().__init__(
            {
                "closed": In(1),
                "gate_job": In(job_layout(config)),
                "contest": In(contest_layout(config, self.experts, self.groups)),
                "routed": Out(1),
                "job": Out(job_layout(config)),
                "decision": Out(data.StructLayout({name: shape_of(regions(config)[name].format) for name in names})),
                "recruited": Out(1),
                "consolidates": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.experts, m.submodules.groups = experts, groups = self.experts, self.groups
        m.submodules.settings = self._settings
        rule, contest, winner, settings = self._rule, self.contest, self.contest.winner, self._settings.read_data
        m.d.sync += self.consolidates.eq(settings.mastery_rows.any())
        clipped = clamp(winner.surprise, -constants.SURPRISE_CLIP, constants.SURPRISE_CLIP)
        clipped = register(m, clipped, signed(constants.SURPRISE_CLIP.bit_length() + 1))
        learned = self._learned_record(m, clipped)
        verdict = register(m, self._verdict(m, clipped))

        job = delay(
            m, self.gate_job, self.latency, stable=self._job_holds, strobe=self.closed, spacing=self._shortest_row
        )
        deciding = delay_strobe(m, self.closed & self.gate_job.ticket.labelled, _VERDICT_TIME)
        expert = Mux(verdict.recruits, verdict.target, winner.index)
        m.d.comb += [
            groups.write.eq(deciding),
            groups.write_address.eq(contest.group),
            groups.write_data.eq(verdict.group_record),
            groups.write_data.last_winner.eq(expert),
            experts.write.eq(deciding),
            experts.write_address.eq(verdict.target),
        ]
        fresh = verdict.recruits | verdict.drops
        with m.If(fresh):
            m.d.comb += experts.write_data.age.eq(verdict.recruits)
        with m.Else():
            m.d.comb += experts.write_data.eq(learned)
        m.d.comb += [experts.keep[name].eq(~fresh & ~verdict.grows) for name in ("age", "level", "spread")]
        m.d.comb += experts.write_data.role.eq(verdict.role)

        shifts = range(rule.oldest_age.bit_length())
        oldest = register(m, Cat(at_least(settings.memory_shift, bit) | (bit <= LEAST_MEMORY_SHIFT) for bit in shifts))
        too_old = learned.age[len(oldest) :].any() | (learned.age[: len(oldest)] & ~oldest).any()
        age = Mux(too_old, oldest, learned.age)
        noise = learned.level[constants.LEVEL_SHIFT :] - winner.log_det
        m.d.sync += [
            self.decision.pending_expert.eq(expert),
            self.decision.pending_age.eq(Mux(verdict.grows, age, verdict.recruits)),
            self.decision.pending_noise.eq(Mux(verdict.grows, noise, 0)),
            self.recruited.eq(deciding & verdict.recruits),
        ]
        full, head_action = register(m, verdict.full), register(m, verdict.head_action)
        m.d.comb += self.job.eq(job)
        with m.If(job.ticket.labelled):
            m.d.comb += [self.job.result.full.eq(full), self.job.head_action.eq(head_action)]
            if rule.hidden:
                m.d.comb += self.job.result.expert.eq(self.decision.pending_expert)
        m.d.comb += self.routed.eq(delay_strobe(m, self.closed, self.latency))
        return m

    def _learned_record(self, m: Module, clipped: Any) -> Any:
        """The winner's record if it learns this row, 4 cycles after the contest."""
        winner, learned = self.contest.winner, Signal.like(self.contest.winner.record)
        old = winner.record
        edges = [1 << constants.LEVEL_WARM_UP + shift for shift in range(constants.LEVEL_SHIFT)]
        shift = register(m, edges_passed(old.age, edges))
        for name, sample in (("level", winner.energy), ("spread", abs(clipped)[:-1])):
            distance = register(m, sample.shift_left(constants.LEVEL_SHIFT) - old[name], signed(len(old[name]) + 1))
            m.d.comb += learned[name].eq(register(m, old[name] + register(m, distance >> shift), old[name].shape()))
        m.d.comb += learned.age.eq(register(m, old.age + (old.age != constants.MAX_AGE)))
        return learned

    def _verdict(self, m: Module, clipped: Any) -> Any:
        """What happens, 3 cycles after the contest."""
        rule, contest, winner = self._rule, self.contest, self.contest.winner
        before, role, challenger = contest.group_record, winner.record.role, contest.challenger
        settings, threshold = self._settings.read_data, self._settings.read_data.alarm_threshold

        slack = register(m, winner.record.spread[constants.LEVEL_SHIFT + 1 :] + settings.alarm_slack)
        if rule.patience_shift:
            mastered = register(m, at_least(role, Role.CONSOLIDATED))
            clipped, slack = (Mux(mastered, each.shift_right(rule.patience_shift), each) for each in (clipped, slack))
        unclamped = register(m, before.cusum + clipped - slack)
        reached = unclamped >= threshold
        cusum = register(m, Mux(unclamped[-1], 0, Mux(reached, threshold, unclamped)), before.cusum.shape())
        # The CUSUM never falls below zero, and so it has reached a threshold of zero.
        changed = register(m, reached | (threshold == 0))
        in_doubt = register(m, winner.novel | (unclamped >= threshold[1:]) | (threshold[1:] == 0))

        won = register(m, contest.has_recruit & (winner.index == contest.recruit))
        served = register(m, Mux(challenger, *(at_least(winner.record.age, k * rule.probation_rows) for k in (2, 1))))
        moved = register(m, before.balance + Mux(won, constants.BALANCE_PER_WIN, -1))
        limit = constants.BALANCE_LIMIT
        balance = register(m, Mux(challenger | moved[-1], clamp(moved, -limit, limit), 0), before.balance.shape())
        fails = register(m, (moved <= -limit) | (won & served & challenger & (moved <= constants.CHALLENGE_MARGIN)))
        mature = register(m, (role == Role.ACTIVE) & (winner.record.age >= settings.mastery_rows) & self.consolidates)

        flags = {name: 1 for name in ("recruits", "drops", "grows", "full")}
        fields = {"target": len(winner.index), "role": len(role), "head_action": len(self.job.head_action)}
        verdict = record(data.StructLayout({**flags, **fields, "group_record": before.shape()}))
        after, may_learn = verdict.group_record, Signal()
        m.d.comb += [after.eq(before), verdict.target.eq(winner.index), verdict.role.eq(role)]

        def recruit(expert: Any, as_role: Role) -> None:
            m.d.comb += [verdict.recruits.eq(1), verdict.target.eq(expert), verdict.role.eq(as_role)]
            m.d.comb += [after.cusum.eq(0), after.balance.eq(0), verdict.head_action.eq(HeadAction.RESET)]

        first_role = Role.PROVISIONAL if rule.probation_rows else Role.ACTIVE
        may_challenge = mature & contest.vacancies[1] & ~before.settled & rule.load_balancing
        ticket = self.gate_job.ticket
        partial = rule.module_mask and register(m, ticket.missing.any(), enable=self.closed & ticket.labelled)
        with m.If(~contest.has_winner):
            recruit(contest.vacancy, Role.ACTIVE)
        if rule.module_mask:
            with m.Elif(partial), m.If(~winner.novel & (role != Role.FROZEN)):
                m.d.comb += verdict.head_action.eq(HeadAction.LEARN)
        with m.Elif(winner.young):
            m.d.comb += may_learn.eq(1)
        with m.Elif(changed & Mux(contest.has_recruit, challenger, contest.vacancies[0])):
            recruit(Mux(contest.has_recruit, contest.recruit, contest.vacancy), first_role)
        with m.Elif(~contest.has_recruit & may_challenge):
            recruit(contest.vacancy, Role.CHALLENGER)
        with m.Else():
            m.d.comb += [after.cusum.eq(cusum), may_learn.eq(won | ~(in_doubt & rule.plasticity_window))]
            with m.If(contest.has_recruit):
                m.d.comb += after.balance.eq(balance)
                with m.If(fails):
                    m.d.comb += [verdict.drops.eq(1), verdict.target.eq(contest.recruit), verdict.role.eq(Role.ERASED)]
                    m.d.comb += [after.settled.eq(challenger), may_learn.eq(0)]
                with m.Elif(won & served):
                    m.d.comb += verdict.role.eq(Role.ACTIVE)
            with m.Else():
                m.d.comb += verdict.full.eq(changed)
                with m.If(mature):
                    m.d.comb += [verdict.role.eq(Role.CONSOLIDATED), after.settled.eq(0)]
        with m.If(may_learn & (role != Role.FROZEN)):
            m.d.comb += [verdict.grows.eq(verdict.role != Role.CONSOLIDATED), verdict.head_action.eq(HeadAction.LEARN)]
        return verdict
