"""What a stage's latents add to a bid:  squares += z^2 / 2^precision,  log_det += precision / features."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import shift_right
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import record
from prizma.rtl.lib.sums import adder_tree
from prizma.rtl.recogniser.link import Window, chunks_of, share_layout, share_signature
from prizma.rtl.recogniser.multiplexer import LATENT_TIME, SQUARE_TIME, Schedule, slot_signature
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import MAX_PRECISION, derive


class LatentShare(wiring.Component):
    """Adds to the share of the stage before, which is valid in the window `earlier`, or else to the energy's floor.

    Times count from a token's first slot. The sum is at `source` in `window`.
    """

    slot: Any
    precisions: Any
    sink: Any
    source: Any

    def __init__(self, config: Config, schedule: Schedule, earlier: Window | None) -> None:
        self._config, self._schedule, self._earlier = config, schedule, earlier
        self._term_time = SQUARE_TIME + 2 + ceil_log2(schedule.units)
        self.window = Window(schedule.last_time + self._term_time + 1, chunks_of(config) - schedule.last_time)
        super().__init__(
            {
                "slot": In(slot_signature(config, schedule)),
                "precisions": In(data.ArrayLayout(range(MAX_PRECISION + 1), schedule.units)),
                "sink": In(share_signature(config)),
                "source": Out(share_signature(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, (_, slots, period), slot = self._config, self._schedule, self.slot
        squares, log_dets, table = [], [], patterns(config).log_det.tolist()
        for square, stored in zip(slot.squares, self.precisions, strict=True):
            wait = SQUARE_TIME - LATENT_TIME
            precision, holds = delay(m, stored, wait, stable=period), max(1, period - wait)
            squares.append(register(m, shift_right(m, square, precision, holds)))
            log_dets.append(look_up(m, table, range(table[-1] + 1), delay(m, precision, 1, stable=holds)))
        terms = {"squares": adder_tree(m, squares), "log_det": adder_tree(m, log_dets)}

        start: Any = share_layout(config).const({"squares": derive(config).energy_floor})
        if self._earlier:
            wait, stable = self._term_time - self._earlier.time, self._earlier.holds
            start = delay(m, self.sink.sums, wait, stable=stable, strobe=self.sink.valid, spacing=chunks_of(config))
        adding = delay_strobe(m, slot.first & slot.token.bid, self._term_time)
        number = delay(m, slot.number, self._term_time, stable=period)
        sums = record(share_layout(config), reset_less=True)
        with m.If(adding):
            for name, term in terms.items():
                m.d.sync += sums[name].eq(Mux(number == 0, start[name], sums[name]) + term)
        m.d.comb += [
            self.source.valid.eq(delay_strobe(m, adding & (number == slots - 1), 1)),
            self.source.sums.eq(sums),
        ]
        return m
