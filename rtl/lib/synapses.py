"""A tile of synapses. Each lane has a multiplier and keeps its weights in block RAM.

gather:   sums[r] = sum over c of weight[r, c] * columns[c]
scatter:  sums[c] = sum over r of weight[r, c] * rows[r]
learn:    weight[r, c] = saturate(weight[r, c] + floor(rows[r] * columns[c] / 2^shift + dither))

The same multipliers serve the forward pass and the outer product.
"""

from __future__ import annotations

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from prizma.fixed_point.formats import DITHER_BITS, ceil_log2
from prizma.rtl.lib.arithmetic import limit_of, overflows, scale_dither
from prizma.rtl.lib.counters import count_from
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.sums import adder_tree, count_flags
from prizma.rtl.state.store import BLOCK_READ_LATENCY, WRITE_LATENCY
from prizma.spec.layout import PADDING, tiled

# In cycles from the one on which a tile is addressed:
LAG = BLOCK_READ_LATENCY  # its weights arrive, and so must the operands that meet them
DITHER_LAG = LAG + MULTIPLY_LATENCY  # its products arrive
_WRITE_TIME = DITHER_LAG + 1
_REUSE_DISTANCE = _WRITE_TIME + WRITE_LATENCY - 1  # it may be addressed again, and gives its updated weights
_PATTERN_LATENCY = 3  # a cycle each for the pattern's address, its table and the gate after it


def pause_after_update(cycles_until_reuse: int) -> int:
    """The idle cycles that must follow an update, whose first tile could be reused `cycles_until_reuse` after it.

    An update reads its weights late, as its products arrive, which spares a delay line in every lane.
    """
    return max(MULTIPLY_LATENCY, _REUSE_DISTANCE - cycles_until_reuse)


class Synapses(wiring.Component):
    """Walks through runs of `run` tiles, one tile on each cycle, with no stalls.

    `store` names the store of the weights, and `pattern` is one expert's first weights.
    Outside updates, the operand that meets the weights has `signal_bits` bits.
    """

    first: Signal  # in: a run's first cycle
    base: Signal  # in, throughout a run: the address of its first tile
    pattern_base: Signal  # in, likewise: for a reset, the first tile of `pattern` to copy
    learn: Signal  # in, likewise: update the tiles. `pause_after_update` must follow
    reset: Signal  # in, likewise: set the tiles to the pattern. The same pause must follow
    rows: View  # in, LAG cycles after their tile
    columns: View  # in, likewise
    dither: Signal  # in, DITHER_LAG cycles after
    sums: View  # out, `latency` cycles after
    saturations: Signal  # out, some cycles late: how many weights saturated

    def __init__(
        self,
        parts: Parts,
        store: str,
        pattern: NDArray[np.int32],
        *,
        rows: data.ArrayLayout,
        columns: data.ArrayLayout,
        run: int,
        shift: int,
        signal_bits: int,
        scatter: bool = False,
    ) -> None:
        self._run, self._shift, self._scatter = run, shift, scatter
        self._store = parts.store(store, BLOCK_READ_LATENCY, quiet=True)
        (self._region,) = self._store.layout.places
        places = tiled(np.arange(pattern.size).reshape(1, *pattern.shape), rows.length, columns.length)
        self._pattern = np.where(places == PADDING, 0, pattern.ravel()[places])
        self._bits = self._store.lanes[0]
        summed, kept = (rows, columns) if scatter else (columns, rows)
        shared_bits, other_bits = summed.size // summed.length, kept.size // kept.length
        self._multipliers = [parts.multiplier(max(other_bits, self._bits), shared_bits) for _ in self._store.lanes]
        self._forward_bits, self._update_bits = self._bits + signal_bits, other_bits + shared_bits
        self.latency = LAG + MULTIPLY_LATENCY + ceil_log2(summed.length)
        super().__init__(
            {
                "first": In(1),
                "base": In(range(self._store.layout.depth)),
                "pattern_base": In(range(len(self._pattern))),
                "learn": In(1),
                "reset": In(1),
                "rows": In(rows),
                "columns": In(columns),
                "dither": In(DITHER_BITS),
                "sums": Out(data.ArrayLayout(signed(self._forward_bits + ceil_log2(summed.length)), kept.length)),
                "saturations": Out(range(rows.length * columns.length + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        weights, width = store.read_data[self._region], len(self.columns)
        late = self._start(m, self.first & self.learn, self.base, MULTIPLY_LATENCY)
        m.d.comb += [
            store.read_address.eq(count_from(m, len(self.base), (self.first & ~self.learn, self.base), late)),
            store.write_address.eq(count_from(m, len(self.base), self._start(m, self.first, self.base, _WRITE_TIME))),
        ]

        learning = delay_strobe(m, self.learn, LAG)
        products = []
        for lane, (multiply, weight) in enumerate(zip(self._multipliers, weights, strict=True)):
            row, column = self.rows[lane // width], self.columns[lane % width]
            shared, other = (row, column) if self._scatter else (column, row)
            products.append(multiply(m, Mux(learning, other, weight), shared))
        forward = [product[: self._forward_bits].as_signed() for product in products]
        for index, total in enumerate(self.sums):
            terms = forward[index::width] if self._scatter else forward[index * width : (index + 1) * width]
            m.d.comb += total.eq(adder_tree(m, terms))

        addend = scale_dither(self.dither, self._shift)
        sums = (
            Cat(addend, weight).as_signed() + product[: self._update_bits].as_signed()
            for weight, product in zip(weights, products, strict=True)
        )
        self._write(m, [register(m, each.shift_right(self._shift)) for each in sums])
        return m

    def _start(self, m: Module, first: Value, base: Value, cycles: int) -> tuple[Value, Value]:
        return delay_strobe(m, first, cycles), delay(m, base, cycles, stable=self._run)

    def _write(self, m: Module, exact: list[Value]) -> None:
        """One multiplexer forces a word to its limit, its first weight or an idle zero, so each bit costs one LUT."""
        learned, resetting = delay_strobe(m, self.learn, _WRITE_TIME), delay_strobe(m, self.reset, _WRITE_TIME)
        clipped = [overflows(value, self._bits) for value in exact]
        words = zip(self._store.write_data[self._region], exact, clipped, self._first_weights(m), strict=True)
        for target, value, overflowed, first in words:
            m.d.comb += target.eq(Mux(overflowed | ~learned, Mux(learned, limit_of(value, self._bits), first), value))
        m.d.comb += [self._store.write.eq(learned | resetting), self.saturations.eq(count_flags(m, clipped, learned))]

    def _first_weights(self, m: Module) -> list[Value]:
        """Zeros except in a reset. The pattern has one magnitude, so its table needs only two bits for each lane."""
        size, lanes = int(np.abs(self._pattern).max()), self._pattern.shape[1]
        codes = [
            sum((int(word > 0) | int(word < 0) << 1) << 2 * at for at, word in enumerate(tile))
            for tile in self._pattern
        ]
        start = self._start(m, self.first, self.pattern_base, _WRITE_TIME - _PATTERN_LATENCY)
        code = look_up(m, codes, 2 * lanes, register(m, count_from(m, len(self.pattern_base), start)))
        code = register(m, Mux(delay_strobe(m, self.reset, _WRITE_TIME - 1), code, 0))
        return [Mux(code[2 * at], size, 0) | Mux(code[2 * at + 1], -size, 0) for at in range(lanes)]
