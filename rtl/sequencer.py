# amaranth: UnusedElaboratable=no
"""Turns rows into tokens for the recogniser, and keeps the ring in which their updates wait.

A row is one lap of bids, a token for each expert. A row that teaches also releases an update: that of `update_delay`
such rows ago, so that the chain need not wait for the gate's decision, or with no delay its own. `order.py` says when
each token goes.
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import DITHER_BITS
from prizma.fixed_point.generator import GENERATOR_BITS, xorshift
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, LOG_FRACTION
from prizma.rtl.lib.arithmetic import at_least, coarse_log2, normalise
from prizma.rtl.lib.counters import Sweep, wrap_next
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import Queue
from prizma.rtl.lib.row_queue import Chunks, RowQueue, chunk_signature
from prizma.rtl.lib.shapes import record
from prizma.rtl.lib.sums import times
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.order import Cues, InTurn, Spacing, order_for
from prizma.rtl.recogniser.link import Link, chunks_of, input_chunk, link_signature, update_layout
from prizma.rtl.records import Valid, decision_signature, header_layout, teaches, ticket_layout, valid_signature
from prizma.rtl.state.store import BLOCK_READ_LATENCY, WRITE_LATENCY
from prizma.spec.config import Config
from prizma.spec.rule import COIN_BIT, LEAST_OLDEST_AGE, PRIOR_ROWS, derive

ROW_SLOTS = 2  # rows that the sequencer can hold, counting the one that it is sending
_LINK_TIME = 1  # tokens leave from registers, this long after the sweeps that make them
_FETCH_TIME = 4  # to read a waiting update, and take the logarithm of its age


class Sequencer(wiring.Component):
    """A row that teaches takes at least `cycles_per_learned_row` cycles. `order` has the parts of that time."""

    rows: Chunks  # in: there is room for ROW_SLOTS rows
    header: View  # in: with a row's last chunk
    hold: Signal  # in: no row begins on this cycle. One that has begun goes on, and so does its update
    released: Signal  # out: a row's slot is free again, `release_time` cycles after a teaching row begins
    source: Link  # out: the start of the chain. A teaching row's last bid is on it from `last_bid_time`
    tickets: Valid  # out: on the cycle after each row begins
    generator: Signal  # out: the random state as it stands with each ticket, before that row has moved it on
    decisions: Valid  # in: the update for each row that teaches, in order
    lap_ends: Signal  # out: the last cycle of a lap of bids, one cycle ahead of the link
    repeats: Signal  # in: with `lap_ends`, keep the row for another lap. Such laps add up to `extra_cycles`
    next_lap: Signal  # in: begin that lap, on the same cycle or later
    busy: Signal  # out: a row or its update is still to be sent

    fetch_latency = WRITE_LATENCY + _FETCH_TIME  # from a decision until a row may release it

    def __init__(self, config: Config, parts: Parts, spacing: Spacing) -> None:
        self._config, self._rule = config, derive(config)
        self._chunks = chunks = chunks_of(config)
        self.order = order = order_for(config, spacing)
        self.cycles_per_learned_row = order.bidding + order.drain + order.updating
        self.release_time = order.bids_time + order.bidding + 1
        self.last_bid_time = self.release_time - chunks + _LINK_TIME
        self._cursor, self._generator = parts.store("cursor", latency=0), parts.store("generator", latency=0)
        self._updates = parts.store("pending_updates", latency=1)
        self._old_rows = parts.store("pending_rows", BLOCK_READ_LATENCY)
        self._new_rows = RowQueue(parts, input_chunk(config), chunks, ROW_SLOTS)
        self._headers = Queue(parts, header_layout(config), ROW_SLOTS)
        super().__init__(
            {
                "rows": In(chunk_signature(input_chunk(config))),
                "header": In(header_layout(config)),
                "hold": In(1),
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
        teaching, bids_end = teaches(waiting.payload), self.lap_ends & ~self.repeats
        decided = delay_strobe(m, self.decisions.valid, self.fetch_latency)
        cues = self.order(m, waiting.valid & ~self.hold, teaching, bids_end, decided)
        begin, learn = cues.begin, cues.begin & teaching
        m.d.comb += [waiting.ready.eq(begin), self.busy.eq(cues.busy)]

        # These registers need no enable: they are up to date long before the next row that teaches can begin.
        slot = cursor.read_data.cursor
        old_slot = register(m, wrap_next(slot, rule.slots))
        drawn = register(m, xorshift(self.generator), GENERATOR_BITS)
        m.d.comb += [
            cursor.write.eq(delay_strobe(m, learn, 1)),
            cursor.write_data.cursor.eq(old_slot),
            generator.write.eq(cursor.write),
            generator.write_data.generator.eq(drawn),
            self.generator.eq(generator.read_data.generator),
            self.tickets.valid.eq(delay_strobe(m, begin, 1)),
            ticket.eq(register(m, waiting.payload).as_value()),  # A ticket starts with the header.
            ticket.slot.eq(slot),
            ticket.dither.eq(self._dither(drawn)),
        ]
        # An update that follows its row's bids is fetched once the cursor and the generator have moved on.
        due_slot, draw = (slot, self.generator) if isinstance(self.order, InTurn) else (old_slot, drawn)
        due = register(m, self._fetch(m, due_slot, draw), enable=cues.fetch)
        slots = register(m, slot, enable=learn), register(m, due_slot, enable=cues.fetch)
        self._issue(m, cues, bids_end, register(m, teaching, enable=begin), due, *slots)
        return m

    def _dither(self, draw: Value) -> Value:
        return draw[:DITHER_BITS] & self._rule.random_mask | self._rule.fixed_dither

    def _fetch(self, m: Module, slot: Value, draw: Value) -> View:
        """The update that waits in `slot`, in the form that the link carries."""
        m.submodules.updates = updates = self._updates
        waiting, token = updates.read_data, self.source.token.shape().members
        fields = {name: token[name] for name in ("learn", "reset", "expert", "base")}
        age, due = waiting.pending_age, record(StructLayout({**fields, "update": update_layout(self._config)}))
        exponent, log_age = self._logarithm(m, age)
        if self._rule.lattice:
            stopped = Cat(age[bit] | ~age[bit + 1] for bit in range(len(age) - 1)).all()  # All its bits are ones.
            m.d.comb += due.update.leaks.eq(register(m, stopped & at_least(age, LEAST_OLDEST_AGE)))
            m.d.comb += due.update.log_rows.eq(self._logarithm(m, register(m, age + PRIOR_ROWS))[1])
        else:
            noise = waiting.pending_noise.shift_right(LOG_FRACTION - COARSE_LOG_FRACTION) + self._rule.precision_offset
            m.d.comb += due.update.noise.eq(register(m, register(m, noise) + log_age))
        m.d.comb += [
            updates.read_address.eq(slot),
            updates.write.eq(self.decisions.valid),
            updates.write_address.eq(self.decisions.payload.slot),
            updates.write_data.eq(self.decisions.payload.update),
            due.learn.eq(register(m, age > 1)),
            due.reset.eq(register(m, age == 1)),
            due.expert.eq(waiting.pending_expert),
            due.base.eq(register(m, times(waiting.pending_expert, self._chunks))),
            due.update.age_shift.eq(exponent),
            due.update.dither.eq(self._dither(draw)),
            due.update.coin.eq(draw[COIN_BIT]),
        ]
        return due

    def _logarithm(self, m: Module, value: Value) -> tuple[Value, Value]:
        """Its whole part after a cycle, and the coarse log2 after two."""
        exponent, mantissa = normalise(m, value, COARSE_LOG_FRACTION, self.fetch_latency)
        return exponent, coarse_log2(m, exponent, mantissa, self.fetch_latency)

    def _issue(
        self, m: Module, cues: Cues, bids_end: Value, learning: Value, due: View, slot: Value, old_slot: Value
    ) -> None:
        """Send the tokens. A row that is `learning` goes into `slot`, and the update's row comes from `old_slot`."""
        experts, chunks = self._config.experts, self._chunks
        bid_next, expert, last_expert = Signal(), Signal(range(experts)), Signal()
        base, lap_begins = Signal.like(self.source.token.base), cues.bids | self.next_lap
        probe, bid, update = cues.probe, Sweep(m, bid_next, chunks), cues.learn
        m.d.comb += [bid_next.eq(lap_begins | (bid.last & ~last_expert)), self.lap_ends.eq(bid.last & last_expert)]
        with m.If(lap_begins):
            m.d.sync += [expert.eq(0), base.eq(0), last_expert.eq(experts == 1)]
        with m.Elif(bid.last):
            m.d.sync += [expert.eq(expert + 1), base.eq(base + chunks), last_expert.eq(expert == experts - 2)]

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
