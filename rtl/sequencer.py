# amaranth: UnusedElaboratable=no
"""Turns rows into tokens for the recogniser.

An unlabelled row is one bid for each expert. A labelled row also releases the update of `update_delay` labelled
rows ago, so that the chain never waits for the gate:

    probe(old row), bid, bid, ... bid, [gap], learn(old row), [pause]

With settling, a lap of settle tokens for each step comes before the bids.
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import DITHER_BITS
from prizma.fixed_point.generator import xorshift
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, LOG_FRACTION
from prizma.rtl.input.scaling import input_chunk
from prizma.rtl.lib.arithmetic import coarse_log2, normalise
from prizma.rtl.lib.counters import Sweep, count_up_down, wrap_next
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import Queue
from prizma.rtl.lib.row_queue import RowQueue, chunk_signature
from prizma.rtl.lib.shapes import record, shape_of
from prizma.rtl.lib.sums import times
from prizma.rtl.lib.synapses import LAG, pause_after_update
from prizma.rtl.recogniser.link import chunks_of, link_signature, update_layout
from prizma.rtl.records import context_fields, context_port, ticket_layout
from prizma.rtl.state.store import BLOCK_READ_LATENCY, WRITE_LATENCY
from prizma.spec.config import Config
from prizma.spec.frames import label_format
from prizma.spec.rule import derive

ROW_SLOTS = 2


class Sequencer(wiring.Component):
    """A labelled row takes `cycles_per_learned_row` cycles, and an unlabelled one experts * chunks, plus its laps.

    Ports
    -----
    rows, label, context : from the input scaling. There is room for ROW_SLOTS rows, and `released` frees one.
    source : the start of the chain.
    ticket_valid, ticket : for the gate, as each row starts.
    decided, decided_slot, decision : the update that the gate queues for a labelled row.
    """

    rows: Any
    label: Signal
    context: Any
    released: Signal
    source: Any
    ticket_valid: Signal
    ticket: Any
    decided: Signal
    decided_slot: Signal
    decision: Any
    busy: Signal

    fetch_latency = WRITE_LATENCY + 4  # from the gate's decision until the update drawn from it has settled

    def __init__(self, config: Config, parts: Parts, probe_distance: int, gate_recovery: int, least_lap: int) -> None:
        self._config, self._rule = config, derive(config)
        self._chunks = chunks = chunks_of(config)
        self._lap_gap = max(0, least_lap - config.experts * chunks)
        bidding = config.settle_steps * (config.experts * chunks + self._lap_gap) + config.experts * chunks
        self._gap = max(0, probe_distance - chunks - bidding)
        self._pause = max(pause_after_update(chunks), gate_recovery - self._gap - 2 * chunks)
        self.cycles_per_learned_row = bidding + 2 * chunks + self._gap + self._pause
        self.last_bid_time, self.release_time = bidding + 2, bidding + chunks + 1
        self._cursor, self._generator = parts.store("cursor", latency=0), parts.store("generator", latency=0)
        self._updates = parts.store("pending_updates", latency=1)
        self._old_rows = parts.store("pending_rows", BLOCK_READ_LATENCY)
        self._new_rows = RowQueue(parts, input_chunk(config), chunks, ROW_SLOTS)
        arrival = data.StructLayout({**context_fields(config), "labelled": 1, "label": range(config.classes)})
        self._arrivals = Queue(parts, arrival, ROW_SLOTS)
        super().__init__(
            {
                "rows": In(chunk_signature(input_chunk(config))),
                "label": In(shape_of(label_format(config))),
                **context_port(config, In),
                "released": Out(1),
                "source": Out(link_signature(config)),
                "ticket_valid": Out(1),
                "ticket": Out(ticket_layout(config)),
                "decided": In(1),
                "decided_slot": In(range(self._rule.slots)),
                "decision": In(self._updates.write_data.shape()),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.cursor, m.submodules.generator = cursor, generator = self._cursor, self._generator
        config, rule = self._config, self._rule
        teaches, context = self.label < config.classes, [self.context] if config.has_context else []
        if rule.traces:
            teaches |= self.context.rewarded
        waiting = self._arrivals(m, self.rows.valid & self.rows.last, Cat(*context, teaches, self.label))
        labelled = waiting.payload.labelled

        begin, free = Signal(), Signal()
        learn = begin & labelled
        undecided = count_up_down(m, learn, delay_strobe(m, self.decided, self.fetch_latency), config.update_delay)
        m.d.comb += [begin.eq(free & waiting.valid & ~(labelled & undecided[-1])), waiting.ready.eq(begin)]

        # The next values settle long before the next labelled row can begin.
        slot = cursor.read_data.cursor
        old_slot = register(m, wrap_next(slot, rule.slots))
        drawn = register(m, xorshift(generator.read_data.generator), generator.read_data.generator.shape())
        dither = drawn[:DITHER_BITS] & rule.random_mask | rule.fixed_dither
        m.d.comb += [
            cursor.write.eq(delay_strobe(m, learn, 1)),
            cursor.write_data.cursor.eq(old_slot),
            generator.write.eq(cursor.write),
            generator.write_data.generator.eq(drawn),
            self.ticket_valid.eq(delay_strobe(m, begin, 1)),
            self.ticket.labelled.eq(register(m, labelled)),
            self.ticket.label.eq(register(m, waiting.payload.label)),
            self.ticket.slot.eq(slot),
            self.ticket.dither.eq(dither),
        ]
        for name in context_fields(config):
            value = register(m, waiting.payload[name])
            m.d.comb += self.ticket[name].eq(value ^ generator.read_data.generator if name == "seed" else value)
        old = {name: register(m, value, enable=learn) for name, value in self._fetch(m, old_slot, dither).items()}
        slots = register(m, slot, enable=learn), register(m, old_slot, enable=learn)
        m.d.comb += free.eq(self._issue(m, begin, labelled, old, *slots))
        return m

    def _fetch(self, m: Module, slot: Any, dither: Any) -> dict[str, Any]:
        """The update that waits in `slot`, in the form that the link carries."""
        m.submodules.updates = updates = self._updates
        m.d.comb += [
            updates.read_address.eq(slot),
            updates.write.eq(self.decided),
            updates.write_address.eq(self.decided_slot),
            updates.write_data.eq(self.decision),
        ]
        waiting = updates.read_data
        age, update = waiting.pending_age, record(update_layout(self._config))
        noise = waiting.pending_noise.shift_right(LOG_FRACTION - COARSE_LOG_FRACTION) + self._rule.precision_offset
        exponent, mantissa = normalise(m, age, COARSE_LOG_FRACTION, self.fetch_latency)
        m.d.comb += [
            update.noise.eq(register(m, register(m, noise) + coarse_log2(m, exponent, mantissa, self.fetch_latency))),
            update.age_shift.eq(exponent),
            update.dither.eq(dither),
        ]
        return {
            "learn": register(m, age > 1),
            "reset": register(m, age == 1),
            "expert": waiting.pending_expert,
            "base": register(m, times(waiting.pending_expert, self._chunks)),
            "update": update,
        }

    def _issue(self, m: Module, begin: Any, labelled: Any, old: dict[str, Any], slot: Any, old_slot: Any) -> Any:
        """Send a row's tokens. Returns whether the next row may begin on this cycle."""
        config, chunks = self._config, self._chunks
        bid_next, expert, last_expert = Signal(), Signal(range(config.experts)), Signal()
        base, learning = Signal.like(self.source.token.base), register(m, labelled, enable=begin)
        probe, bid = Sweep(m, begin & labelled, chunks), Sweep(m, bid_next, chunks)
        bids_begin, bids_end = (begin & ~labelled) | probe.last, bid.last & last_expert
        bidding_lap = bid.active
        if config.settle_steps:
            bids_begin, bids_end, last_lap = self._count_laps(m, bids_begin, bids_end)
            bidding_lap = bid.active & last_lap
        m.d.comb += bid_next.eq(bids_begin | (bid.last & ~last_expert))
        with m.If(bids_begin):
            m.d.sync += [expert.eq(0), base.eq(0), last_expert.eq(config.experts == 1)]
        with m.Elif(bid.last):
            m.d.sync += [expert.eq(expert + 1), base.eq(base + chunks), last_expert.eq(expert == config.experts - 2)]
        update = Sweep(m, delay_strobe(m, bids_end & learning, self._gap, sparse=True), chunks)
        finished = (bids_end & ~learning) | delay_strobe(m, update.last, self._pause, sparse=True)
        m.d.sync += self.busy.eq(begin | (self.busy & ~finished))

        # The link runs one cycle behind the sweeps, so that it comes straight from registers.
        token = Signal.like(self.source.token)
        m.d.comb += [
            token.bid.eq(bidding_lap),
            token.probe.eq(probe.active & old["learn"]),
            token.learn.eq(update.active & old["learn"]),
            token.reset.eq(update.active & old["reset"]),
            token.expert.eq(Mux(bid.active, expert, old["expert"])),
            token.base.eq(Mux(bid.active, base, old["base"])),
        ]
        if config.settle_steps:
            m.d.comb += token.settle.eq(bid.active & ~last_lap)
        m.d.comb += [
            self.source.start.eq(probe.first | bid.first | update.first),
            self.source.token.eq(register(m, token)),
            self.source.update.eq(old["update"]),
            self.released.eq(delay_strobe(m, bids_end, 1)),
        ]

        m.submodules.new_rows = new_rows = self._new_rows
        m.submodules.old_rows = old_rows = self._old_rows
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
            m.d.comb += target.eq(register(m, Mux(bidding, new, kept)))
        return ~self.busy | finished

    def _count_laps(self, m: Module, first_begins: Any, lap_ends: Any) -> tuple[Any, Any, Any]:
        """When any lap begins, when the last one ends, and whether this is the last."""
        steps, last_lap = self._config.settle_steps, Signal()
        lap, next_begins = Signal(range(steps + 1)), delay_strobe(m, lap_ends & ~last_lap, self._lap_gap, sparse=True)
        with m.If(first_begins):
            m.d.sync += [lap.eq(0), last_lap.eq(0)]
        with m.Elif(next_begins):
            m.d.sync += [lap.eq(lap + 1), last_lap.eq(lap == steps - 1)]
        return first_begins | next_begins, lap_ends & last_lap, last_lap
