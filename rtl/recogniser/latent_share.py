"""What a stage's latents add to a bid:  squares += z^2 / 2^precision,  volume += precision / features."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import shift_right
from prizma.rtl.lib.pipeline import adder_tree, carry, delay_strobe, later, look_up, record, register
from prizma.rtl.recogniser.link import Window, chunks_of, share_layout, share_signature
from prizma.rtl.recogniser.turns import LATENT_TIME, SQUARE_TIME, Rota, turn_signature
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import MAX_PRECISION, derive


class LatentShare(wiring.Component):
    """Adds to the share of the stage before, which is valid in the window `earlier`, or else to the energy's floor.

    Times count from a token's first turn. The sum is at `source` in `window`.
    """

    turn: Any
    precisions: Any
    sink: Any
    source: Any

    def __init__(self, config: Config, rota: Rota, earlier: Window | None) -> None:
        self._config, self._rota, self._earlier = config, rota, earlier
        self._term_time = SQUARE_TIME + 2 + ceil_log2(rota.seats)
        self.window = Window(rota.last_time + self._term_time + 1, chunks_of(config) - rota.last_time)
        super().__init__(
            {
                "turn": In(turn_signature(config, rota)),
                "precisions": In(data.ArrayLayout(range(MAX_PRECISION + 1), rota.seats)),
                "sink": In(share_signature(config)),
                "source": Out(share_signature(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, (_, turns, pace), turn = self._config, self._rota, self.turn
        squares, volumes, table = [], [], patterns(config).volume.tolist()
        for square, stored in zip(turn.squares, self.precisions, strict=True):
            wait = SQUARE_TIME - LATENT_TIME
            precision, holds = later(m, stored, wait, pace), max(1, pace - wait)
            squares.append(register(m, shift_right(m, square, precision, holds)))
            volumes.append(look_up(m, table, range(table[-1] + 1), later(m, precision, 1, holds)))
        terms = {"squares": adder_tree(m, squares), "volume": adder_tree(m, volumes)}

        start: Any = share_layout(config).const({"squares": derive(config).energy_floor})
        if self._earlier:
            time, holds = self._earlier
            start = carry(m, self.sink.valid, self.sink.sums, self._term_time - time, chunks_of(config), holds)
        adding = delay_strobe(m, turn.tick & turn.token.bid, self._term_time)
        number, sums = later(m, turn.number, self._term_time, pace), record(share_layout(config), reset_less=True)
        with m.If(adding):
            for name, term in terms.items():
                m.d.sync += sums[name].eq(Mux(number == 0, start[name], sums[name]) + term)
        m.d.comb += [
            self.source.valid.eq(delay_strobe(m, adding & (number == turns - 1), 1)),
            self.source.sums.eq(sums),
        ]
        return m
