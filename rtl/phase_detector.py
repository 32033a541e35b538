"""Decides what a row does to the pool of experts: learn, wait, recruit, drop a recruit, or consolidate.

cusum = clamp(cusum + (clip(surprise) - spread / 2 - slack) / patience, 0, threshold)
balance += 7 if the recruit won, else -1
level += (energy - level) / n,  spread += (|clip(surprise)| - spread) / n,  with n about age / 8

The CUSUM (cumulative sum) reaches its threshold when surprise lasts, which marks a new domain.
At most one expert's record changes on a row.
A detector's watched row can teach only an unknown regime's expert, and only if it is novel.
"""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.rtl.gate import contest_layout, job_holds
from prizma.rtl.lib.arithmetic import at_least, clamp, edges_passed
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import record
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.records import Valid, decision_signature, job_layout, teaches, valid_signature
from prizma.rtl.state.store import WRITE_LATENCY
from prizma.spec import rule as constants
from prizma.spec.config import LEAST_MEMORY_SHIFT, Config
from prizma.spec.rule import HeadAction, Role, derive

_DECISION_TIME = 4  # after a job: the decision and the winner's new record are ready


class PhaseDetector(wiring.Component):
    """Owns the `experts` and `groups` stores. What a row changes in them can be read `recovery` cycles after it."""

    sink: Valid  # in: the gate's jobs
    contest: View  # in: it holds until the decision, so the registers here need no enables
    calm: Signal  # out, a cycle after a job: the row is whole and not watched, and in a regime that is known
    novel: Signal  # in, 3 cycles after a job: a detector has found the row novel
    lasting: Signal  # in, with `novel`: and enough rows before it
    source: Valid  # out: each job after `latency` cycles, with the expert that is to answer it
    decisions: Valid  # out: with the job of a row that teaches, the update to queue for its recogniser
    recruited: Signal  # out: with such a job, the row has been given to a new recruit
    consolidates: Signal  # out: a setting: experts stop learning once they have mastered their rows

    latency = _DECISION_TIME + 1
    recovery = _DECISION_TIME + WRITE_LATENCY

    def __init__(self, config: Config, parts: Parts) -> None:
        self._rule = derive(config)
        self.experts = parts.store("experts", latency=1)
        self.groups = parts.store("groups", latency=1)
        self._settings = parts.store("detector_settings", latency=0)
        self._job_holds, self._shortest_row = job_holds(config), config.experts * chunks_of(config)
        jobs = valid_signature(job_layout(config))
        super().__init__(
            {
                "sink": In(jobs),
                "contest": In(contest_layout(config, self.experts, self.groups)),
                "calm": Out(1),
                "novel": In(1),
                "lasting": In(1),
                "source": Out(jobs),
                "decisions": Out(decision_signature(config, "pending_updates")),
                "recruited": Out(1),
                "consolidates": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.experts, m.submodules.groups = experts, groups = self.experts, self.groups
        m.submodules.settings = self._settings
        rule, contest, winner, settings = self._rule, self.contest, self.contest.winner, self._settings.read_data
        m.d.sync += self.consolidates.eq(settings.mastery_rows.any())
        clipped = clamp(winner.surprise, -constants.SURPRISE_CLIP, constants.SURPRISE_CLIP)
        clipped = register(m, clipped, signed(constants.SURPRISE_CLIP.bit_length() + 1))
        learned = self._learned_record(m, clipped)
        teaching = self.sink.valid & teaches(self.sink.payload.ticket)
        outcome, deciding = register(m, self._decide(m, clipped, teaching)), delay_strobe(m, teaching, _DECISION_TIME)
        expert = last_winner = Mux(outcome.recruits, outcome.target, winner.index)
        if rule.regimes:
            expert = Mux(outcome.unclaimed, 0, expert)
            last_winner = Mux(self._watched & ~(outcome.recruits | outcome.grows), 0, expert)
        if rule.threshold_shift:
            quiet = contest.group_record.cusum < settings.alarm_threshold[2:]
            vouched = teaching & ~self._watched & ~self.sink.payload.ticket.context.missing.any()
            m.d.sync += self.calm.eq(vouched & contest.has_winner & ~winner.young & quiet)
        m.d.comb += [
            groups.write.eq(deciding),
            groups.write_address.eq(contest.group),
            groups.write_data.eq(outcome.group_record),
            groups.write_data.last_winner.eq(last_winner),
            experts.write.eq(deciding & ~outcome.unclaimed if rule.regimes else deciding),
            experts.write_address.eq(outcome.target),
        ]
        fresh = outcome.recruits | outcome.drops
        with m.If(fresh):
            m.d.comb += experts.write_data.age.eq(outcome.recruits)
            m.d.comb += experts.write_data.level.eq(rule.first_level << constants.LEVEL_SHIFT)
        with m.Else():
            m.d.comb += experts.write_data.eq(learned)
        unchanged = ~(fresh | outcome.grows)
        m.d.comb += [experts.keep[name].eq(unchanged) for name in ("age", "level", "spread")]
        m.d.comb += experts.write_data.role.eq(outcome.role)

        # The age that sets a recogniser's rates is capped, by a setting, so that they stop falling.
        shifts = range(rule.oldest_age.bit_length())
        oldest = register(m, Cat(at_least(settings.memory_shift, bit) | (bit <= LEAST_MEMORY_SHIFT) for bit in shifts))
        too_old = learned.age[len(oldest) :].any() | (learned.age[: len(oldest)] & ~oldest).any()
        age = Mux(too_old, oldest, learned.age)
        noise = learned.level[constants.LEVEL_SHIFT :] - winner.log_det
        update, routed, spacing = self.decisions.payload.update, self.source.payload, self._shortest_row
        m.d.sync += [
            update.pending_expert.eq(expert),
            update.pending_age.eq(Mux(outcome.grows, age, outcome.recruits)),
            update.pending_noise.eq(Mux(outcome.grows, noise, 0)),
            self.recruited.eq(deciding & outcome.recruits),
        ]
        job = delay(m, self.sink.payload, self.latency, stable=self._job_holds, strobe=self.sink.valid, spacing=spacing)
        full, head_action = register(m, outcome.full), register(m, outcome.head_action)
        m.d.comb += [
            routed.eq(job),
            self.source.valid.eq(delay_strobe(m, self.sink.valid, self.latency)),
            self.decisions.valid.eq(self.source.valid & teaches(job.ticket)),
            self.decisions.payload.slot.eq(job.ticket.slot),
        ]
        with m.If(teaches(job.ticket)):
            m.d.comb += [routed.result.full.eq(full), routed.head_action.eq(head_action)]
            if rule.hidden:
                m.d.comb += routed.result.expert.eq(update.pending_expert)
        return m

    @property
    def _watched(self) -> Value:
        return self.contest.group == constants.WATCHED if self._rule.regimes else Const(0)

    def _learned_record(self, m: Module, clipped: Value) -> View:
        """The winner's record if it learns this row, at _DECISION_TIME."""
        winner, learned = self.contest.winner, record(self.experts.read_data.shape())
        old = winner.record
        edges = [1 << self._rule.level_warm_up + shift for shift in range(constants.LEVEL_SHIFT)]
        shift = register(m, edges_passed(old.age, edges))
        for name, sample in (("level", winner.energy), ("spread", abs(clipped)[:-1])):
            # sample - old, in a form that inverts only the sample, which is the shorter. On an iCE40 that saves cells.
            inverted = ~Cat(sample.shift_left(constants.LEVEL_SHIFT), 0).as_signed()
            distance = register(m, ~(old[name] + inverted), signed(len(old[name]) + 1))
            m.d.comb += learned[name].eq(register(m, old[name] + register(m, distance >> shift), old[name].shape()))
        m.d.comb += learned.age.eq(register(m, old.age + (old.age != constants.MAX_AGE)))
        return learned

    def _decide(self, m: Module, clipped: Value, teaching: Value) -> View:
        """What happens, on the cycle before _DECISION_TIME. `target` is the expert whose record changes."""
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
        may_recruit = ~self._watched | self.lasting
        changed = register(m, reached | (threshold == 0)) & may_recruit
        rising = (unclamped >= threshold[1:]) | (threshold[1:] == 0)
        # A row that is known to be normal waits only for a recruit that can come.
        vouched = ~self._watched & rule.regimes
        in_doubt = register(m, Mux(vouched, rising & contest.vacancies[0], rising | winner.unusual))
        far = at_least(winner.surprise, constants.STRAY_SURPRISE) & at_least(winner.record.age, constants.STRAY_AGE)
        stray = register(m, far & (before.cusum < threshold[1:]))

        # A recruit on probation is judged by its balance of wins. A challenger serves twice as long.
        won = register(m, contest.has_recruit & (winner.index == contest.recruit))
        served = register(m, Mux(challenger, *(at_least(winner.record.age, k * rule.probation_rows) for k in (2, 1))))
        moved = register(m, before.balance + Mux(won, constants.BALANCE_PER_WIN, -1))
        limit = constants.BALANCE_LIMIT
        balance = register(m, Mux(challenger | moved[-1], clamp(moved, -limit, limit), 0), before.balance.shape())
        due = won & served
        fails = register(m, (moved <= -limit) | (due & challenger & (moved <= constants.CHALLENGE_MARGIN)))
        mature = register(m, (role == Role.ACTIVE) & (winner.record.age >= settings.mastery_rows) & self.consolidates)

        flags = {name: 1 for name in ("recruits", "drops", "grows", "full", "unclaimed")}
        fields = {"target": len(winner.index), "role": len(role), "head_action": range(len(HeadAction))}
        outcome = record(StructLayout({**flags, **fields, "group_record": before.shape()}))
        after, may_learn = outcome.group_record, Signal()
        m.d.comb += [after.eq(before), outcome.target.eq(winner.index), outcome.role.eq(role)]

        def recruit(expert: Value, as_role: Role) -> None:
            m.d.comb += [outcome.recruits.eq(1), outcome.target.eq(expert), outcome.role.eq(as_role)]
            m.d.comb += [after.cusum.eq(0), after.balance.eq(0), outcome.head_action.eq(HeadAction.RESET)]

        first_role = Role.PROVISIONAL if rule.probation_rows else Role.ACTIVE
        # One vacancy is kept back from challengers, for a domain yet to come.
        may_challenge = mature & contest.vacancies[1] & ~before.settled & rule.load_balancing
        missing = register(m, self.sink.payload.ticket.context.missing, enable=teaching)
        with m.If(self._watched & ~self.novel):
            m.d.comb += [outcome.unclaimed.eq(1), after.cusum.eq(0)]
        if rule.regimes:  # Only here can a group be without both a winner and a vacancy.
            with m.Elif(~contest.has_winner & ~(may_recruit & contest.vacancies[0])):
                m.d.comb += [outcome.unclaimed.eq(1), outcome.full.eq(may_recruit)]
        with m.Elif(~contest.has_winner):
            recruit(contest.vacancy, Role.ACTIVE)
        if len(missing):  # A row with absent features can teach a head, and nothing else.
            with m.Elif(missing.any()), m.If(~winner.unusual & (role != Role.FROZEN)):
                m.d.comb += outcome.head_action.eq(HeadAction.LEARN)
        if rule.wide_range:  # A faulty reading comes through at full size, and waits until the CUSUM says it lasts.
            with m.Elif(stray):
                m.d.comb += after.cusum.eq(cusum)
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
                    m.d.comb += [outcome.drops.eq(1), outcome.target.eq(contest.recruit), outcome.role.eq(Role.ERASED)]
                    m.d.comb += [after.settled.eq(challenger), may_learn.eq(0)]
                with m.Elif(due):
                    m.d.comb += outcome.role.eq(Role.ACTIVE)
            with m.Else():
                m.d.comb += outcome.full.eq(changed)
                with m.If(mature):
                    m.d.comb += [outcome.role.eq(Role.CONSOLIDATED), after.settled.eq(0)]
        with m.If(may_learn & (role != Role.FROZEN)):
            m.d.comb += [
                outcome.grows.eq(~at_least(outcome.role, Role.CONSOLIDATED)),
                outcome.head_action.eq(HeadAction.LEARN),
            ]
        return outcome
