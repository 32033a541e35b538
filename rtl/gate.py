"""The winner-take-all gate. The least bid wins, and ties go to the lowest index.

surprise = energy - level
bid = energy + |surprise| / 4 + jitter

Every expert bids for the answer. Those of a labelled row's group also compete to learn it, with a handicap.
With a temperature, the jitter makes the winner a sample from the softmax of the negated bids.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.generator import GENERATOR_BITS, xorshift
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.counters import wrap_next
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.lib.sums import times
from prizma.rtl.recogniser.energy import measurement_signature
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.records import job_layout, ticket_layout
from prizma.rtl.state.store import Store
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import Role, derive
from prizma.spec.state import ENERGY, SURPRISE

_BID = signed(SURPRISE.bits + 2)
_LONGEST_HOLD = 11  # of a ticket: enough for the phase detector to need no copy of a job


def contest_layout(config: Config, experts: Store, groups: Store) -> data.StructLayout:
    """The outcome within a labelled row's group."""
    index = range(config.experts)
    winner = {
        "index": index,
        "record": experts.read_data.shape(),
        "energy": shape_of(ENERGY),
        "log_det": measurement_signature(config).members["log_det"].shape,
        "surprise": shape_of(SURPRISE),
        "novel": 1,
        "young": 1,
    }
    return data.StructLayout(
        {
            "group": range(groups.layout.depth),
            "group_record": groups.read_data.shape(),
            "has_winner": 1,
            "winner": data.StructLayout(winner),
            "has_recruit": 1,
            "recruit": index,
            "challenger": 1,  # whether the recruit is one
            "vacancy": index,
            "vacancies": 2,  # in unary, up to two
        }
    )


def job_holds(config: Config) -> int:
    return max(1, min(chunks_of(config), _LONGEST_HOLD) - Gate.latency)


class Gate(wiring.Component):
    """Takes a measurement on any cycle, and closes a row `latency` cycles after its last one.

    It reads the `experts` and `groups` stores, which the phase detector owns and writes.

    Ports
    -----
    measurements, tickets : a row's ticket comes before its measurements.
    closed, job : the row's result, if the best bid is to answer it. It holds for `job_holds` cycles.
    contest : from `closed` until the next labelled row's measurements.
    """

    measurements: Any
    tickets: Any
    closed: Signal
    job: Any
    contest: Any

    latency = 5

    def __init__(self, config: Config, parts: Parts, experts: Store, groups: Store) -> None:
        self._rule, self._experts, self._groups = derive(config), experts, groups
        self._absences = parts.store("absences", latency=1) if self._rule.group_size > 1 else None
        self._settings = parts.store("gate_settings", latency=0)
        self._jitters = patterns(config).jitter.tolist() if config.gate_temperature else None
        self._holds = chunks_of(config)
        self._ticket_holds = min(self._holds, _LONGEST_HOLD)
        super().__init__(
            {
                "measurements": In(measurement_signature(config)),
                "tickets": In(stream.Signature(ticket_layout(config))),
                "closed": Out(1),
                "job": Out(job_layout(config)),
                "contest": Out(contest_layout(config, experts, groups)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.settings = settings = self._settings
        rule, holds, ticket = self._rule, self._holds, self.tickets.payload

        # Cycle 0: whose measurement this is. It holds until the next, and so do the records that it selects.
        index, group, member = (
            Signal(range(each), init=each - 1) for each in (rule.experts, rule.groups, rule.group_size)
        )
        with m.If(self.measurements.soon):
            m.d.sync += [index.eq(wrap_next(index, rule.experts)), member.eq(wrap_next(member, rule.group_size))]
            with m.If(member == rule.group_size - 1):
                m.d.sync += group.eq(wrap_next(group, rule.groups))
        valid = delay_strobe(m, self.measurements.soon, 1)
        last = valid & (index == rule.experts - 1)
        competes = valid & ticket.labelled & (group == ticket.label if rule.groups > 1 else 1)
        m.d.comb += [
            self.tickets.ready.eq(delay_strobe(m, last, self._ticket_holds - 1)),
            self._experts.read_address.eq(index),
            self._groups.read_address.eq(group),
            self.closed.eq(delay_strobe(m, last, self.latency)),
            self.job.ticket.eq(delay(m, ticket, self.latency, stable=self._ticket_holds)),
        ]

        # Cycle 1: its records.
        record, group_record, energy = self._experts.read_data, self._groups.read_data, self.measurements.energy
        level = record.level[constants.LEVEL_SHIFT :]
        surprise = register(m, delay(m, energy, 1, stable=holds) - level, shape_of(SURPRISE))
        usual = register(m, times(record.spread[constants.LEVEL_SHIFT :], constants.NOVELTY_SPREADS))
        young = register(m, ~at_least(record.age, rule.young_rows) & (record.role <= Role.ACTIVE))

        # Cycle 2: the bid.
        size = Mux(surprise[-1], ~surprise[:-1], surprise[:-1])
        bid = delay(m, energy, 2, stable=holds) + size[constants.SURPRISE_SHIFT :]
        bid = register(m, bid + self._jitter(m, self._jitters, valid, index) if self._jitters else bid, _BID)
        unusual = register(m, usual + settings.read_data.novelty_margin)
        briefly = max(1, holds - 1)

        # Cycle 4: the comparisons.
        entrant = Signal.like(self.contest.winner)
        m.d.comb += [
            entrant.index.eq(delay(m, index, 4, stable=holds)),
            entrant.record.eq(delay(m, record, 3, stable=holds)),
            entrant.energy.eq(delay(m, energy, 4, stable=holds)),
            entrant.log_det.eq(delay(m, self.measurements.log_det, 4, stable=holds)),
            entrant.surprise.eq(delay(m, surprise, 2, stable=briefly)),
            entrant.novel.eq(register(m, delay(m, surprise, 1, stable=briefly) > unusual)),
            entrant.young.eq(delay(m, young, 2, stable=holds)),
        ]
        its_group, group_record = delay(m, group, 4, stable=holds), delay(m, group_record, 3, stable=holds)
        competing = delay_strobe(m, competes, 4)
        eligible = delay_strobe(m, delay_strobe(m, valid, 1) & (record.role > Role.CHALLENGER), 3)
        best_bid = delay(m, bid, 1, stable=max(1, holds - 2))
        self._answer(m, delay_strobe(m, valid & (index == 0), 4), eligible, entrant, best_bid, its_group)
        with m.If(competing):
            m.d.sync += [self.contest.group.eq(its_group), self.contest.group_record.eq(group_record)]
        first: Any = Const(1)
        if self._absences:
            first, bid = (
                delay(m, member == 0, 4),
                register(m, bid + self._handicap(m, self._absences, index, competes), _BID),
            )
        # With the sign flipped and age on top, an unsigned comparison puts the young first.
        self._compete(m, competing, first, entrant, Cat(bid[:-1], ~bid[-1], ~entrant.young))
        return m

    def _jitter(self, m: Module, table: list[int], valid: Any, index: Any) -> Any:
        """A fresh draw for each expert, on cycle 2."""
        draw = Signal(GENERATOR_BITS, reset_less=True)
        with m.If(valid):
            m.d.sync += draw.eq(xorshift(Mux(index == 0, ~self.tickets.payload.seed, draw)))
        return look_up(m, table, signed(max(map(abs, table)).bit_length() + 1), draw[-constants.JITTER_BITS :])

    def _handicap(self, m: Module, absences: Store, index: Any, competes: Any) -> Any:
        """What counts against an expert within its group, on cycle 3."""
        m.submodules.absences = absences
        group_record, absence = self._groups.read_data, absences.read_data.absence
        returned = register(m, delay(m, index, 1, stable=self._holds) == group_record.last_winner)
        shorter = register(
            m, Mux(absence < constants.ABSENCE_REFUND, 0, absence - constants.ABSENCE_REFUND), len(absence)
        )
        longer = register(m, Mux(absence >= constants.MAX_ABSENCE, constants.MAX_ABSENCE, absence + 1), len(absence))
        role, balance = (
            delay(m, each, 1, stable=self._holds) for each in (self._experts.read_data.role, group_record.balance)
        )
        absence = Mux(role < Role.CHALLENGER, 0, Mux(returned, shorter, longer))
        m.d.comb += [
            absences.read_address.eq(index),
            absences.write.eq(delay_strobe(m, competes, 2)),
            absences.write_address.eq(delay(m, index, 2, stable=self._holds)),
            absences.write_data.absence.eq(absence),
        ]
        on_trial = balance.shift_right(constants.BALANCE_SHIFT)
        return register(m, Mux(role == Role.CHALLENGER, on_trial, absence << constants.ABSENCE_SHIFT))

    def _answer(self, m: Module, first: Any, eligible: Any, entrant: Any, bid: Any, group: Any) -> None:
        found, least, best = Signal(), Signal(_BID, reset_less=True), Signal.like(self.job.result, reset_less=True)
        with m.If(eligible & (first | ~found | (bid < least))):
            m.d.sync += [found.eq(1), least.eq(bid), best.label.eq(group), best.expert.eq(entrant.index)]
            m.d.sync += [best.surprise.eq(entrant.surprise), best.novel.eq(entrant.novel)]
        with m.Elif(first):
            m.d.sync += [found.eq(0), best.eq(0), best.novel.eq(1)]
        m.d.comb += self.job.result.eq(best)

    def _compete(self, m: Module, valid: Any, first: Any, entrant: Any, rank: Any) -> None:
        contest, role, least = self.contest, entrant.record.role, Signal(len(rank), reset_less=True)
        with m.If(valid & first):
            m.d.sync += [contest.has_winner.eq(0), contest.has_recruit.eq(0), contest.vacancies.eq(0)]
        with m.If(valid & (role < Role.CHALLENGER)):
            m.d.sync += contest.vacancies.eq(Cat(1, contest.vacancies[0] & ~first))
            with m.If(first | ~contest.vacancies[0]):
                m.d.sync += contest.vacancy.eq(entrant.index)
        with m.Elif(valid):
            with m.If((role <= Role.PROVISIONAL) & (self._rule.probation_rows > 0)):
                m.d.sync += [contest.has_recruit.eq(1), contest.recruit.eq(entrant.index)]
                m.d.sync += contest.challenger.eq(role == Role.CHALLENGER)
            m.d.sync += contest.has_winner.eq(1)
            with m.If(first | ~contest.has_winner | (rank < least)):
                m.d.sync += [least.eq(rank), contest.winner.eq(entrant)]
