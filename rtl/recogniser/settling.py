"""Settling. An expert's latents are the workspace that its modules share, and its prediction is their broadcast.

broadcast = belief - e_last(belief)
belief = clamp(x, broadcast - limit, broadcast + limit) +- noise,  with a limit of 0 in a missing module

A row takes one lap of the recogniser for each step, on the same lanes, and then a last one to bid.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.generator import GENERATOR_BITS, xorshift
from prizma.rtl.input.scaling import input_chunk
from prizma.rtl.lib.arithmetic import clamp, saturate
from prizma.rtl.lib.counters import Sweep, count_from
from prizma.rtl.lib.memory import Ram, Write, look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.row_queue import chunk_signature
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import chunks_of, link_signature
from prizma.rtl.records import ticket_layout
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import derive


class Settling(wiring.Component):
    """Sits at the start of the chain, and puts each expert's belief in place of the row from the second lap on.

    Ports
    -----
    sink, source : `latency` cycles apart.
    returned : the end of the chain. A token's next lap must start over LAG cycles after it arrives there.
    ticket_valid, ticket : before a row's first lap.
    beliefs : those that bid, expert after expert, as one long row.
    """

    sink: Any
    source: Any
    returned: Any
    ticket_valid: Signal
    ticket: Any
    beliefs: Any

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._rule, self._chunks = config, derive(config), chunks_of(config)
        link, depth = link_signature(config), max(2, config.experts * self._chunks)
        self._beliefs = parts.ram([input_chunk(config).size], depth, 2)
        self._errors = parts.ram([link.members["errors"].shape.size], depth, 2)
        self._target_time = LAG + 2 + bool(config.outlier_limit)
        self.latency = self._target_time + 2 - LAG
        super().__init__(
            {
                "sink": In(link),
                "source": Out(link),
                "returned": In(link),
                "ticket_valid": In(1),
                "ticket": In(ticket_layout(config)),
                "beliefs": Out(chunk_signature(input_chunk(config))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, sink, source, returned = self._config, self.sink, self.source, self.returned
        start, token = delay_burst(m, sink.start, sink.token, self.latency, self._chunks)
        arriving, leaving, returning = (Sweep(m, each, self._chunks) for each in (sink.start, start, returned.start))
        m.d.comb += [
            source.start.eq(start),
            source.token.eq(token),
            source.update.eq(delay(m, sink.update, self.latency)),
            self.beliefs.valid.eq(delay_strobe(m, leaving.active & token.bid, LAG)),
            self.beliefs.last.eq(delay(m, leaving.last & (token.expert == config.experts - 1), LAG)),
        ]

        def address(sweep: Sweep, walked: Any, cycles: int) -> Any:
            return delay(m, count_from(m, len(walked.base), (sweep.first, walked.base)), cycles)

        wanted = address(arriving, sink.token, LAG - 2)

        def last_lap(ram: Ram, sweep: Sweep, walked: Any, values: Any) -> Any:
            write = Write(address(sweep, walked, LAG), values, delay_strobe(m, sweep.active & walked.settle, LAG))
            return values.shape()(ram(m, wanted, write))

        beliefs = last_lap(self._beliefs, leaving, token, self.beliefs.data)
        errors = last_lap(self._errors, returning, returned.token, returned.errors)
        moves, absences, noises = self._follow_laps(m, arriving)
        for lane, (absent, noise) in enumerate(zip(absences, noises, strict=True)):
            value = register(m, sink.errors[lane][: config.input_bits].as_signed())
            target = self._target(m, value, register(m, beliefs[lane] - errors[lane]), absent)
            moved = saturate(register(m, target + noise), config.input_bits)
            belief = register(m, Mux(moves, moved, delay(m, value, self.latency - 2)))
            m.d.comb += [source.errors[lane].eq(belief), self.beliefs.data[lane].eq(belief)]
        return m

    def _target(self, m: Module, value: Any, broadcast: Any, absent: Any) -> Any:
        if limit := self._rule.outlier_limit:
            distance, broadcast = register(m, value - broadcast), register(m, broadcast)
            return register(m, broadcast + Mux(absent, 0, clamp(distance, -limit, limit)))
        return register(m, Mux(absent, broadcast, value))

    def _follow_laps(self, m: Module, sweep: Sweep) -> tuple[Any, list[Any], list[Any]]:
        """Whether the beliefs move, and for each lane whether its module is missing, and its noise."""
        config, fixed, token = self._config, patterns(self._config), self.sink.token
        of_row, ticket = sweep.active & (token.settle | token.bid), register(m, self.ticket, enable=self.ticket_valid)
        lap_begins = of_row & sweep.first & (token.expert == 0)
        lap, draw = Signal(range(config.settle_steps + 1), init=config.settle_steps), Signal(GENERATOR_BITS)
        row_begins = lap == config.settle_steps
        with m.If(lap_begins):
            m.d.sync += lap.eq(Mux(row_begins, 0, lap + 1))
        moves = delay(m, register(m, of_row) & lap.any(), self._target_time)

        def for_each_lane(words: Any, bits: int) -> Any:
            """One word for each feature, and zero past the last, on the cycle after its chunk."""
            layout = data.ArrayLayout(bits, config.lanes)
            chunks = np.pad(words, (0, -len(words) % config.lanes)).reshape(-1, config.lanes)
            return layout(
                look_up(m, [layout.const(each).as_bits() for each in chunks.tolist()], layout.size, sweep.index)
            )

        absences: list[Any] = [0] * config.lanes
        noises: list[Any] = [0] * config.lanes
        if config.modules > 1:
            missing = register(m, ticket.missing, enable=lap_begins)
            modules = for_each_lane(1 << fixed.modules, config.modules)
            absences = [delay(m, (module & missing).any(), self._target_time - 2) for module in modules]
        if config.langevin_noise:
            with m.If(lap_begins):
                m.d.sync += draw.eq(Mux(row_begins, ticket.seed, xorshift(draw)))
            sizes = [0, *fixed.noise_sizes.tolist()]
            size = delay(m, look_up(m, sizes, signed(config.input_fraction + 2), lap), self._target_time - 3)
            for lane, taps in enumerate(for_each_lane(fixed.noise_taps, GENERATOR_BITS)):
                used, negative = (delay(m, each, self._target_time - 2) for each in (taps.any(), (taps & draw).xor()))
                noises[lane] = register(m, Mux(used, Mux(negative, -size, size), 0))
        return moves, absences, noises
