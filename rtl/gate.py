"""The winner-take-all gate. The least bid wins, and ties go to the lowest index.

surprise = energy - level
bid = energy + |surprise| / 4 - youth + offset,  with youth about 12 / age octaves for a new expert that has centres
margin = the least bid of any other class - the least bid

Every expert bids for the answer. The experts that may learn a row form its group: those of its class, or the whole
pool if experts stand for domains. They compete a second time, with handicaps, to learn it.

In a detector only normal experts answer. Those of unknown regimes compete for every row that is not known to be normal.
"""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import at_least, overflows
from prizma.rtl.lib.counters import wrap_next
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import Data, delay, delay_strobe, register, subtrahend
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.lib.sums import times
from prizma.rtl.recogniser.energy import Measurement, measurement_signature
from prizma.rtl.recogniser.link import chunks_of
from prizma.rtl.records import Valid, job_layout, teaches, ticket_layout, valid_signature
from prizma.rtl.state.store import Store
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.frames import MARGIN
from prizma.spec.patterns import patterns
from prizma.spec.rule import Role, derive
from prizma.spec.state import ENERGY, SURPRISE

_BID = signed(SURPRISE.bits + 2)
_LONGEST_HOLD = 11  # cycles that a ticket stays after its row. This is enough for the phase detector to need no copy
# The cycles after a measurement on which these are ready.
_RECORD_TIME, _SURPRISE_TIME, _BID_TIME, _RANK_TIME = 1, 2, 3, 4


def contest_layout(config: Config, experts: Store, groups: Store) -> StructLayout:
    """The outcome within the group of a row that teaches."""
    index = range(config.experts)
    winner = {
        "index": index,
        "record": experts.read_data.shape(),
        "energy": shape_of(ENERGY),
        "log_det": measurement_signature(config).members["log_det"].shape,
        "surprise": shape_of(SURPRISE),
        "unusual": 1,
        "young": 1,
    }
    return StructLayout(
        {
            "group": range(groups.layout.depth),
            "group_record": groups.read_data.shape(),
            "has_winner": 1,
            "winner": StructLayout(winner),
            "has_recruit": 1,
            "recruit": index,  # the expert that is on probation
            "challenger": 1,  # the recruit is a challenger, and not a provisional expert
            "vacancy": index,  # the first free expert
            "vacancies": 2,  # in unary, up to two
        }
    )


def job_holds(config: Config) -> int:
    """For how many cycles a job stays at the gate's `source`."""
    return max(1, min(chunks_of(config), _LONGEST_HOLD) - Gate.latency)


class Gate(wiring.Component):
    """Reads the `experts` and `groups` stores, which the phase detector owns and writes."""

    measurements: Measurement  # in: at least a token's length apart
    tickets: stream.Interface  # in: each is there before its row's measurements
    offset: Signal  # in: added to an expert's bid. It comes 2 cycles after the measurement, and holds as long
    source: Valid  # out: `latency` cycles after a row's last measurement, its job, with the best bid's result
    contest: View  # out: from then until the measurements of the next row that teaches, or in a detector of any row
    novelty_margin: Signal  # out: a setting
    margin: Signal  # out: `margin_lag` cycles after a job, for a token's length. Zero with a head or in a detector

    latency = _RANK_TIME + 1
    margin_lag = 1

    def __init__(self, config: Config, parts: Parts, experts: Store, groups: Store) -> None:
        self._rule, self._experts, self._groups = derive(config), experts, groups
        self._absences = parts.store("absences", latency=1) if self._rule.group_size > 1 else None
        self._settings = parts.store("gate_settings", latency=0)
        self._holds, self._youth = chunks_of(config), patterns(config).youth.tolist()
        self._ticket_holds = min(self._holds, _LONGEST_HOLD)
        super().__init__(
            {
                "measurements": In(measurement_signature(config)),
                "tickets": In(stream.Signature(ticket_layout(config))),
                "offset": In(_BID),
                "source": Out(valid_signature(job_layout(config))),
                "contest": Out(contest_layout(config, experts, groups)),
                "novelty_margin": Out(self._settings.read_data.novelty_margin.shape()),
                "margin": Out(MARGIN.bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.settings = settings = self._settings
        rule, holds, ticket = self._rule, self._holds, self.tickets.payload

        # Whose measurement this is. It holds for a token's length, and so do the records that it selects.
        index, group, member = (
            Signal(range(each), init=each - 1) for each in (rule.experts, rule.groups, rule.group_size)
        )
        with m.If(self.measurements.soon):
            m.d.sync += [index.eq(wrap_next(index, rule.experts)), member.eq(wrap_next(member, rule.group_size))]
            with m.If(member == rule.group_size - 1):
                m.d.sync += group.eq(wrap_next(group, rule.groups))
        valid = delay_strobe(m, self.measurements.soon, 1)
        last = valid & (index == rule.experts - 1)
        competes = valid & teaches(ticket) & (group == ticket.label if rule.groups > 1 else 1)
        unknown = group == constants.WATCHED if rule.regimes else Const(0)  # It is an unknown regime's expert.
        if rule.regimes:
            competes |= valid & ~teaches(ticket) & unknown
        m.d.comb += [
            self.novelty_margin.eq(settings.read_data.novelty_margin),
            self.tickets.ready.eq(delay_strobe(m, last, self._ticket_holds - 1)),
            self._experts.read_address.eq(index),
            self._groups.read_address.eq(group),
            self.source.valid.eq(delay_strobe(m, last, self.latency)),
            self.source.payload.ticket.eq(delay(m, ticket, self.latency, stable=self._ticket_holds)),
        ]

        record, group_record, energy = self._experts.read_data, self._groups.read_data, self.measurements.energy
        level = record.level[constants.LEVEL_SHIFT :]
        surprise = register(m, delay(m, energy, _RECORD_TIME, stable=holds) - level, shape_of(SURPRISE))
        usual = register(m, times(record.spread[constants.LEVEL_SHIFT :], constants.NOVELTY_SPREADS))
        young = ~at_least(record.age, rule.young_rows) & (record.role <= Role.ACTIVE)
        normal: Value = record.role > Role.CHALLENGER
        if rule.regimes:  # Unknown regimes come and go, so such an expert is young only while it learns row after row.
            its_index, teaching, stranger = (register(m, each) for each in (index, teaches(ticket), unknown))
            young &= ~stranger | (teaching & (its_index == group_record.last_winner))
            normal &= ~stranger | (record.role == Role.APPROVED)
        young = register(m, young)

        size = Mux(surprise[-1], ~surprise[:-1], surprise[:-1])  # One short if it is negative, which saves an adder.
        bid = delay(m, energy, _SURPRISE_TIME, stable=holds) + size[constants.SURPRISE_SHIFT :]
        if credits := self._youth:
            bits = ceil_log2(len(credits))
            age = Mux(at_least(record.age, len(credits)), len(credits), record.age[:bits])
            bid = bid - look_up(m, [*credits, 0], range(credits[0] + 1), age)
        bid = register(m, bid + self.offset, _BID)
        unusual = subtrahend(m, Cat(usual + settings.read_data.novelty_margin, 0).as_signed())
        beyond = delay(m, surprise, 1, stable=max(1, holds - 1)) + ~unusual  # surprise - unusual - 1

        def when_ranked(value: Data, time: int = 0, stable: int = holds) -> Data:
            """`value`, which is ready at `time`, on the cycle of the comparisons."""
            return delay(m, value, _RANK_TIME - time, stable=max(1, stable))

        entrant = Signal.like(self.contest.winner)
        m.d.comb += [
            entrant.index.eq(when_ranked(index)),
            entrant.record.eq(when_ranked(record, _RECORD_TIME)),
            entrant.energy.eq(when_ranked(energy)),
            entrant.log_det.eq(when_ranked(self.measurements.log_det)),
            entrant.surprise.eq(when_ranked(surprise, _SURPRISE_TIME, holds - 1)),
            entrant.unusual.eq(register(m, ~beyond[-1])),
            entrant.young.eq(when_ranked(young, _SURPRISE_TIME)),
        ]
        its_group, group_record = when_ranked(group), when_ranked(group_record, _RECORD_TIME)
        competing = delay_strobe(m, competes, _RANK_TIME)
        first_expert = delay_strobe(m, valid & (index == 0), _RANK_TIME)
        may_answer = delay_strobe(m, valid, _RECORD_TIME) & normal
        may_answer = delay_strobe(m, may_answer, _RANK_TIME - _RECORD_TIME)
        self._answer(m, first_expert, may_answer, entrant, when_ranked(bid, _BID_TIME, holds - 2), its_group)
        with m.If(competing):
            m.d.sync += [self.contest.group.eq(its_group), self.contest.group_record.eq(group_record)]
        first: Value = Const(1)  # An expert that is alone in its group wins whatever its bid.
        if self._absences:
            first = delay(m, member == 0, _RANK_TIME)
            handicap = self._handicap(m, self._absences, index, competes & ~unknown)
            bid = register(
                m, bid + (Mux(delay(m, unknown, _BID_TIME), 0, handicap) if rule.regimes else handicap), _BID
            )
        # With the sign flipped and age on top, an unsigned comparison puts the young first.
        self._compete(m, competing, first, entrant, Cat(bid[:-1], ~bid[-1], ~entrant.young))
        return m

    def _handicap(self, m: Module, absences: Store, index: Value, competes: Value) -> Value:
        """Update how long the expert has been losing, and return what counts against its bid, at _BID_TIME."""
        m.submodules.absences = absences
        group_record, absence, holds = self._groups.read_data, absences.read_data.absence, self._holds
        refund, most = constants.ABSENCE_REFUND, constants.MAX_ABSENCE
        returned = register(m, delay(m, index, _RECORD_TIME, stable=holds) == group_record.last_winner)
        shorter = register(m, Mux(absence < refund, 0, absence - refund), len(absence))
        longer = register(m, Mux(absence >= most, most, absence + 1), len(absence))
        role = delay(m, self._experts.read_data.role, 1, stable=holds)
        absence = Mux(role < Role.CHALLENGER, 0, Mux(returned, shorter, longer))
        m.d.comb += [
            absences.read_address.eq(index),
            absences.write.eq(delay_strobe(m, competes, _SURPRISE_TIME)),
            absences.write_address.eq(delay(m, index, _SURPRISE_TIME, stable=holds)),
            absences.write_data.absence.eq(absence),
        ]
        on_trial = delay(m, group_record.balance, 1, stable=holds).shift_right(constants.BALANCE_SHIFT)
        return register(m, Mux(role == Role.CHALLENGER, on_trial, absence << constants.ABSENCE_SHIFT))

    def _answer(self, m: Module, first: Value, eligible: Value, entrant: View, bid: Value, group: Value) -> None:
        """Keep the result of the least eligible bid since `first`. With none, the row is novel and the rest is zero."""
        result = self.source.payload.result
        found, wins, best = Signal(), Signal(), Signal.like(result, reset_less=True)
        least = subtrahend(m, bid, enable=wins)
        alone, behind = first | ~found, bid - least
        m.d.comb += wins.eq(eligible & (alone | behind[-1]))
        with m.If(wins):
            m.d.sync += [found.eq(1), best.label.eq(group), best.expert.eq(entrant.index)]
            # A learned threshold comes after the gate.
            m.d.sync += [
                best.surprise.eq(entrant.surprise),
                best.novel.eq(entrant.unusual & (not self._rule.threshold_shift)),
            ]
        with m.Elif(first):
            m.d.sync += [found.eq(0), best.eq(0), best.novel.eq(1)]
        m.d.comb += result.eq(best)
        if not (self._rule.hidden or self._rule.regimes):
            other = group != best.label if self._rule.group_size > 1 else Const(1)
            self._track_margin(m, first | (eligible & alone), eligible, other, behind)

    def _track_margin(self, m: Module, starts: Value, eligible: Value, other: Value, behind: Value) -> None:
        """Follow the margin from how far each bid lies `behind` the best before it, perhaps of some `other` class.

        It `starts` at a row's first expert, and again at the first that is eligible. After that:

            the bid leads, for the same class     margin -= behind
            it leads, for another class           margin = 0, and a cycle later the same
            it trails, for another class          margin = min(margin, behind)

        One narrow subtractor does all three, which is far smaller than keeping a second bid.
        """
        margin, overtakes = Signal(MARGIN.bits, reset_less=True), eligible & other & behind[-1] & ~starts
        near = subtrahend(m, behind[: MARGIN.bits + 1].as_signed())
        far, leads = register(m, overflows(behind, len(near))), register(m, behind[-1])
        started, counts, rival = register(m, starts), register(m, eligible), register(m, other)
        left = margin - near
        saturates = started | (leads & (far | left[MARGIN.bits]))
        with m.If(overtakes | (started & ~counts)):
            m.d.sync += margin.eq(0)
        with m.Elif(counts & (started | leads | (rival & ~far & ~left[-1]))):
            m.d.sync += margin.eq(Mux(saturates, MARGIN.highest, Mux(leads, left, near)))
        m.d.comb += self.margin.eq(margin)

    def _compete(self, m: Module, valid: Value, first: Value, entrant: View, rank: Value) -> None:
        """Keep the entrant of least rank since `first`, and note the group's recruit and its free experts."""
        contest, role, least = self.contest, entrant.record.role, Signal(len(rank), reset_less=True)
        with m.If(valid & first):
            m.d.sync += [contest.has_winner.eq(0), contest.has_recruit.eq(0), contest.vacancies.eq(0)]
        with m.If(valid & (role < Role.CHALLENGER)):
            m.d.sync += contest.vacancies.eq(Cat(1, contest.vacancies[0] & ~first))
            with m.If(first | ~contest.vacancies[0]):
                m.d.sync += contest.vacancy.eq(entrant.index)
        with m.Elif(valid & (role != Role.APPROVED) if self._rule.regimes else valid):
            with m.If((role <= Role.PROVISIONAL) & (self._rule.probation_rows > 0)):
                m.d.sync += [contest.has_recruit.eq(1), contest.recruit.eq(entrant.index)]
                m.d.sync += contest.challenger.eq(role == Role.CHALLENGER)
            m.d.sync += contest.has_winner.eq(1)
            with m.If(first | ~contest.has_winner | (rank < least)):
                m.d.sync += [least.eq(rank), contest.winner.eq(entrant)]
