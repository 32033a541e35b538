"""Settling. An expert's latents are the workspace that its modules share, and its prediction is their broadcast.

broadcast = belief - e_last(belief)
belief = clamp(x, broadcast - limit, broadcast + limit) +- noise,  with a limit of 0 in a missing module

A row takes one lap of the recogniser for each step, on the same lanes, and then a last one to bid.
"""

from __future__ import annotations

import numpy as np
from amaranth import Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout, View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.generator import GENERATOR_BITS, xorshift
from prizma.rtl.lib.arithmetic import clamp, saturate
from prizma.rtl.lib.counters import Sweep, count_from
from prizma.rtl.lib.memory import Ram, Write, look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.row_queue import Chunks, chunk_signature
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import Link, chunks_of, input_chunk, link_signature
from prizma.rtl.records import Valid, ticket_layout, valid_signature
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import derive
from prizma.spec.state import Words

_RAM_LATENCY = 2
_BROADCAST_TIME = LAG + 1  # Times count from a chunk's cycle of its token at `sink`.
_NOISE_LATENCY = 2  # to add the noise to a target, and saturate the sum


class Settling(wiring.Component):
    """Sits at the start of the chain, and puts each expert's belief in place of the row from the second lap on."""

    sink: Link  # in: from the sequencer
    source: Link  # out: `latency` cycles later. Tokens stay bids only on a row's last lap
    returned: Link  # in: the end of the chain, `chain_latency` cycles after `source`
    tickets: Valid  # in: before each row's first lap
    lap_ends: Signal  # in: from the sequencer, on the cycle before a lap's last at `sink`
    repeats: Signal  # out: the row has another lap to go
    next_lap: Signal  # out: it may begin, since each expert's errors will be back in time
    beliefs: Chunks  # out: those that bid, expert after expert, as one long row

    def __init__(self, config: Config, parts: Parts, chain_latency: int, drain: int = 0) -> None:
        """A folded chain takes no tokens for `drain` cycles after a lap of bids."""
        self._config, self._rule, self._chunks = config, derive(config), chunks_of(config)
        link, lap_cycles = link_signature(config), config.experts * self._chunks
        self._beliefs = parts.ram([input_chunk(config).size], max(2, lap_cycles), _RAM_LATENCY)
        self._errors = parts.ram([link.members["errors"].shape.size], max(2, lap_cycles), _RAM_LATENCY)
        self._target_time = _BROADCAST_TIME + 1 + bool(config.outlier_limit)
        self.latency = self._target_time + _NOISE_LATENCY - LAG
        stored_time = self.latency + chain_latency + LAG + 1  # when a chunk's errors are back, and in the RAM
        self._gap = max(drain, stored_time - lap_cycles)
        self.extra_cycles = config.settle_steps * (lap_cycles + self._gap)
        super().__init__(
            {
                "sink": In(link),
                "source": Out(link),
                "returned": In(link),
                "tickets": In(valid_signature(ticket_layout(config))),
                "lap_ends": In(1),
                "repeats": Out(1),
                "next_lap": Out(1),
                "beliefs": Out(chunk_signature(input_chunk(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, sink, source, returned = self._config, self.sink, self.source, self.returned
        lap, last_lap = Signal(range(config.settle_steps + 1)), Signal()
        with m.If(self.lap_ends):
            m.d.sync += [lap.eq(Mux(last_lap, 0, lap + 1)), last_lap.eq(lap == config.settle_steps - 1)]
        marked = Signal.like(sink.token)
        start, token = delay_burst(m, sink.start, marked, self.latency, self._chunks)
        arriving, leaving, returning = (Sweep(m, each, self._chunks) for each in (sink.start, start, returned.start))
        m.d.comb += [
            self.repeats.eq(~last_lap),
            self.next_lap.eq(delay_strobe(m, self.lap_ends & ~last_lap, self._gap, sparse=True)),
            marked.eq(sink.token),
            marked.bid.eq(sink.token.bid & register(m, last_lap)),
            source.start.eq(start),
            source.token.eq(token),
            source.update.eq(delay(m, sink.update, self.latency)),
            self.beliefs.valid.eq(delay_strobe(m, leaving.active & token.bid, LAG)),
            self.beliefs.last.eq(delay(m, leaving.last & (token.expert == config.experts - 1), LAG)),
        ]

        def address(sweep: Sweep, walked: View, cycles: int) -> Value:
            return delay(m, count_from(m, len(walked.base), (sweep.first, walked.base)), cycles)

        wanted = address(arriving, sink.token, LAG - _RAM_LATENCY)

        def lap_before(ram: Ram, sweep: Sweep, walked: View, values: View) -> View:
            """Every token is stored. A row's first lap uses none of it, and overwrites what came before."""
            write = Write(address(sweep, walked, LAG), values, delay_strobe(m, sweep.active, LAG))
            return View(values.shape(), ram(m, wanted, write))

        beliefs = lap_before(self._beliefs, leaving, token, self.beliefs.data)
        errors = lap_before(self._errors, returning, returned.token, returned.errors)
        arriving_lap, bidding = register(m, lap), arriving.active & sink.token.bid
        moves = delay(m, bidding & arriving_lap.any(), self._target_time + 1)
        lap_begins = bidding & arriving.first & (sink.token.expert == 0)
        for lane, (absent, noise) in enumerate(self._disturbances(m, arriving_lap, lap_begins, arriving.index)):
            value = register(m, sink.errors[lane][: config.input_bits].as_signed())
            target = self._target(m, value, register(m, beliefs[lane] - errors[lane]), absent)
            moved = saturate(register(m, target + noise), config.input_bits)
            belief = register(m, Mux(moves, moved, delay(m, value, self._target_time + 1 - _BROADCAST_TIME)))
            m.d.comb += [source.errors[lane].eq(belief), self.beliefs.data[lane].eq(belief)]
        return m

    def _target(self, m: Module, value: Value, broadcast: Value, absent: Value) -> Value:
        """The belief before its noise, at `_target_time`."""
        if limit := self._rule.outlier_limit:
            distance, broadcast = register(m, value - broadcast), register(m, broadcast)
            return register(m, broadcast + Mux(absent, 0, clamp(distance, -limit, limit)))
        return register(m, Mux(absent, broadcast, value))

    def _disturbances(self, m: Module, lap: Value, lap_begins: Value, chunk: Value) -> list[tuple[Value, Value]]:
        """For each lane, whether its module is missing, a cycle before `_target_time`, and its noise at that time."""
        config, fixed, wait = self._config, patterns(self._config), self._target_time - 2
        ticket = register(m, self.tickets.payload, enable=self.tickets.valid)

        def for_each_lane(words: Words, bits: int) -> View:
            """One word for each feature, and zero past the last, on the cycle after its chunk."""
            layout = ArrayLayout(bits, config.lanes)
            chunks = np.pad(words, (0, -len(words) % config.lanes)).reshape(-1, config.lanes)
            table = [layout.const(each).as_bits() for each in chunks.tolist()]
            return View(layout, look_up(m, table, layout.size, chunk))

        absences: list[Value] = [Const(0)] * config.lanes
        noises = absences.copy()
        if config.modules > 1:
            missing = register(m, ticket.context.missing, enable=lap_begins)
            modules = for_each_lane(1 << fixed.modules, config.modules)
            absences = [delay(m, (module & missing).any(), wait) for module in iter(modules)]
        if config.langevin_noise:
            draw = Signal(GENERATOR_BITS)
            with m.If(lap_begins):
                m.d.sync += draw.eq(Mux(lap == 0, ticket.seed, xorshift(draw)))
            size = delay(m, look_up(m, [0, *fixed.noise_sizes.tolist()], signed(config.input_fraction + 2), lap), wait)
            for lane, taps in enumerate(for_each_lane(fixed.noise_taps, GENERATOR_BITS)):
                used, negative = (delay(m, each, wait) for each in (taps.any(), (taps & draw).xor()))
                noises[lane] = register(m, Mux(used, Mux(negative, -size, size), 0))
        return list(zip(absences, noises, strict=True))
