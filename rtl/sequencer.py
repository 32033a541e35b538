# amaranth: UnusedElaboratable=no
"""Turns rows into tokens for the recogniser, and keeps the ring in which their updates wait.

An unlabelled row is one lap of bids, a token for each expert. A row that teaches also releases the update of
`update_delay` such rows ago, so that the chain never waits for the gate's decision:

    probe(old row), bid, bid, ... bid, [gap], learn(old row), [pause]

The gap lets the probe finish before its update starts. The pause lets the update, and the gate's decision, be
written before the next row reads them.
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import DITHER_BITS
from prizma.fixed_point.generator import GENERATOR_BITS, xorshift
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, LOG_FRACTION
from prizma.rtl.lib.arithmetic import coarse_log2, normalise
from prizma.rtl.lib.counters import Sweep, count_up_down, wrap_next
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import Queue
from prizma.rtl.lib.row_queue import Chunks, RowQueue, chunk_signature
from prizma.rtl.lib.shapes import record
from prizma.rtl.lib.sums import times
from prizma.rtl.lib.synapses import LAG, pause_after_update
from prizma.rtl.recogniser.link import Link, chunks_of, input_chunk, link_signature, update_layout
from prizma.rtl.records import Valid, decision_signature, header_layout, teaches, ticket_layout, valid_signature
from prizma.rtl.state.store import BLOCK_READ_LATENCY, WRITE_LATENCY
from prizma.spec.config import Config
from prizma.spec.rule import derive

ROW_SLOTS = 2  # rows that the sequencer can hold, counting the one that it is sending
_LINK_TIME = 1  # tokens leave from registers, this long after the sweeps that make them
_FETCH_TIME = 4  # to read a waiting update, and take the logarithm of its age


class Sequencer(wiring.Component):
    """A row that teaches takes `cycles_per_learned_row` cycles, and any other experts * chunks + `extra_cycles`."""

    rows: Chunks  # in: there is room for ROW_SLOTS rows
    header: View  # in: with a row's last chunk
    released: Signal  # out: a row's slot is free again, `release_time` cycles after a teaching row begins
    source: Link  # out: the start of the chain. A teaching row's last bid is on it from `last_bid_time`
    tickets: Valid  # out: on the cycle after each row begins
    generator: Signal  # out: the random state as it stands with each ticket, before that row has moved it on
    decisions: Valid  # in: the update for each row that teaches, in order
    lap_ends: Signal  # out: the last cycle of a lap of bids, one cycle ahead of the link
    repeats: Signal  # in: with `lap_ends`, keep the row for another lap. Such laps add up to `extra_cycles`
    next_lap: Signal  # in: begin that lap, on the same cycle or later
    busy: Signal  # out: a row is being sent

    fetch_latency = WRITE_LATENCY + _FETCH_TIME  # from a decision until a row may release it

    def __init__(self, config: Config, parts: Parts, probe_distance: int, recovery: int, extra_cycles: int) -> None:
        """The least cycles from a probe to its update, and (`recovery`) between a teaching row's bids and the next."""
        self._config, self._rule = config, derive(config)
        self._chunks = chunks = chunks_of(config)
        bidding = config.experts * chunks + extra_cycles
        self._gap = max(0, probe_distance - chunks - bidding)
        self._pause = max(pause_after_update(chunks), recovery - self._gap - 2 * chunks)
        self.cycles_per_learned_row = bidding + 2 * chunks + self._gap + self._pause
        self.last_bid_time, self.release_time = bidding + 1 + _LINK_TIME, bidding + chunks + 1
        self._cursor, self._generator = parts.store("cursor", latency=0), parts.store("generator", latency=0)
        self._updates = parts.store("pending_updates", latency=1)
        self._old_rows = parts.store("pending_rows", BLOCK_READ_LATENCY)
        self._new_rows = RowQueue(parts, input_chunk(config), chunks, ROW_SLOTS)
        self._headers = Queue(parts, header_layout(config), ROW_SLOTS)
        super().__init__(
            {
                "rows": In(chunk_signature(input_chunk(config))),
                "header": In(header_layout(config)),
                "released": Out(1),
                "source": Out(link_signature(config)),
                "tickets": Out(valid_signature(ticket_layout(config))),
                "generator": Out(GENERATOR_BITS),
                "decisions": In(decision_signature(config, "pending_updates")),
                "lap_ends": Out(1),
                "repeats": In(1),
                "next_lap": In(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.cursor, m.submodules.generator = cursor, generator = self._cursor, self._generator
        rule, ticket = self._rule, self.tickets.payload
        waiting = self._headers(m, self.rows.valid & self.rows.last, self.header)
        teaching, begin, free = teaches(waiting.payload), Signal(), Signal()
        learn, fetched = begin & teaching, delay_strobe(m, self.decisions.valid, self.fetch_latency)
        # With `update_delay` rows undecided, the update that the next would release is not yet known.
        undecided = count_up_down(m, learn, fetched, self._config.update_delay)
        m.d.comb += [begin.eq(free & waiting.valid & ~(teaching & undecided[-1])), waiting.ready.eq(begin)]

        # These registers need no enable: they are up to date long before the next row that teaches can begin.
        slot = cursor.read_data.cursor
        old_slot = register(m, wrap_next(slot, rule.slots))
        drawn = register(m, xorshift(self.generator), GENERATOR_BITS)
        dither = drawn[:DITHER_BITS] & rule.random_mask | rule.fixed_dither
        m.d.comb += [
            cursor.write.eq(delay_strobe(m, learn, 1)),
            cursor.write_data.cursor.eq(old_slot),
            generator.write.eq(cursor.write),
            generator.write_data.generator.eq(drawn),
            self.generator.eq(generator.read_data.generator),
            self.tickets.valid.eq(delay_strobe(m, begin, 1)),
            ticket.eq(register(m, waiting.payload).as_value()),  # A ticket starts with the header.
            ticket.slot.eq(slot),
            ticket.dither.eq(dither),
        ]
        due = register(m, self._fetch(m, old_slot, dither), enable=learn)
        slots = register(m, slot, enable=learn), register(m, old_slot, enable=learn)
        m.d.comb += free.eq(self._issue(m, begin, teaching, due, *slots))
        return m

    def _fetch(self, m: Module, slot: Value, dither: Value) -> View:
        """The update that waits in `slot`, in the form that the link carries."""
        m.submodules.updates = updates = self._updates
        waiting, token = updates.read_data, self.source.token.shape().members
        fields = {name: token[name] for name in ("learn", "reset", "expert", "base")}
        age, due = waiting.pending_age, record(StructLayout({**fields, "update": update_layout(self._config)}))
        noise = waiting.pending_noise.shift_right(LOG_FRACTION - COARSE_LOG_FRACTION) + self._rule.precision_offset
        exponent, mantissa = normalise(m, age, COARSE_LOG_FRACTION, self.fetch_latency)
        log_age = coarse_log2(m, exponent, mantissa, self.fetch_latency)
        m.d.comb += [
            updates.read_address.eq(slot),
            updates.write.eq(self.decisions.valid),
            updates.write_address.eq(self.decisions.payload.slot),
            updates.write_data.eq(self.decisions.payload.update),
            due.learn.eq(register(m, age > 1)),
            due.reset.eq(register(m, age == 1)),
            due.expert.eq(waiting.pending_expert),
            due.base.eq(register(m, times(waiting.pending_expert, self._chunks))),
            due.update.noise.eq(register(m, register(m, noise) + log_age)),
            due.update.age_shift.eq(exponent),
            due.update.dither.eq(dither),
        ]
        return due

    def _issue(self, m: Module, begin: Value, teaching: Value, due: View, slot: Value, old_slot: Value) -> Value:
        """Send a row's tokens. Returns whether the next row may begin on this cycle."""
        experts, chunks = self._config.experts, self._chunks
        bid_next, expert, last_expert = Signal(), Signal(range(experts)), Signal()
        base, learning = Signal.like(self.source.token.base), register(m, teaching, enable=begin)
        probe, bid = Sweep(m, begin & teaching, chunks), Sweep(m, bid_next, chunks)
        lap_begins, bids_end = (begin & ~teaching) | probe.last | self.next_lap, self.lap_ends & ~self.repeats
        m.d.comb += [bid_next.eq(lap_begins | (bid.last & ~last_expert)), self.lap_ends.eq(bid.last & last_expert)]
        with m.If(lap_begins):
            m.d.sync += [expert.eq(0), base.eq(0), last_expert.eq(experts == 1)]
        with m.Elif(bid.last):
            m.d.sync += [expert.eq(expert + 1), base.eq(base + chunks), last_expert.eq(expert == experts - 2)]
        update = Sweep(m, delay_strobe(m, bids_end & learning, self._gap, sparse=True), chunks)
        finished = (bids_end & ~learning) | delay_strobe(m, update.last, self._pause, sparse=True)
        m.d.sync += self.busy.eq(begin | (self.busy & ~finished))

        token = Signal.like(self.source.token)
        m.d.comb += [
            token.bid.eq(bid.active),
            token.probe.eq(probe.active & due.learn),
            token.learn.eq(update.active & due.learn),
            token.reset.eq(update.active & due.reset),
            token.expert.eq(Mux(bid.active, expert, due.expert)),
            token.base.eq(Mux(bid.active, base, due.base)),
            self.source.start.eq(probe.first | bid.first | update.first),
            self.source.token.eq(delay(m, token, _LINK_TIME)),
            self.source.update.eq(due.update),
            self.released.eq(delay_strobe(m, bids_end, 1)),
        ]

        # Bids carry the new row, which the last of them copies into the ring. The other tokens carry the old one.
        m.submodules.new_rows, m.submodules.old_rows = new_rows, old_rows = self._new_rows, self._old_rows
        written = Signal(range(chunks))
        with m.If(old_rows.write):
            m.d.sync += written.eq(wrap_next(written, chunks))
        wiring.connect(m, wiring.flipped(self.rows), new_rows.sink)
        m.d.comb += [
            new_rows.index.eq(bid.index),
            new_rows.pop.eq(bids_end),
            old_rows.read_address.eq(Cat(probe.index | update.index, old_slot)),
            old_rows.write.eq(delay_strobe(m, bid.active & last_expert & learning, LAG)),
            old_rows.write_address.eq(Cat(written, slot)),
            old_rows.write_data.pending_row.eq(new_rows.data),
        ]
        bidding = delay(m, bid.active, LAG)
        for target, new, kept in zip(self.source.errors, new_rows.data, old_rows.read_data.pending_row, strict=True):
            m.d.comb += target.eq(delay(m, Mux(bidding, new, kept), _LINK_TIME))
        return ~self.busy | finished
