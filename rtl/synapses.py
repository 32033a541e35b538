"""A tile of synapses. Each lane has a multiplier and keeps its weights in block RAM.

gather:   sums[r] = sum over c of weight[r, c] * columns[c]
scatter:  sums[c] = sum over r of weight[r, c] * rows[r]
learn:    weight[r, c] = saturate(weight[r, c] + floor(rows[r] * columns[c] / 2^shift + dither))

The same multipliers serve the forward pass and the outer product.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from prizma.fixed_point.formats import DITHER_BITS, ceil_log2
from prizma.rtl.arithmetic import overflows, saturate, scale_dither
from prizma.rtl.multiplier import MULTIPLY_LATENCY, multiply
from prizma.rtl.pipeline import adder_tree, count_flags, delay, delay_strobe, look_up, register
from prizma.rtl.state_map import StateMap, tiled
from prizma.rtl.store import BLOCK_READ_LATENCY, PADDING, WRITE_LATENCY, Places

LAG = BLOCK_READ_LATENCY  # operands follow their address by this many cycles
_WRITE_TIME = LAG + MULTIPLY_LATENCY + 1
REUSE_DISTANCE = _WRITE_TIME + WRITE_LATENCY - 1  # from an update to the first access that sees it


class Synapses(wiring.Component):
    """One tile on each cycle, with no stalls.

    `elements` are the region's places, as (expert, row, column), and `pattern` is one expert's first weights.

    Ports
    -----
    address : the tile.
    learn, reset : update the tile, or set it to tile `offset` of the pattern.
    rows, columns, dither : LAG cycles after the address.
    sums : `latency` cycles after the address.
    saturations : a count, some cycles later.
    """

    address: Signal
    offset: Signal
    learn: Signal
    reset: Signal
    rows: Any
    columns: Any
    dither: Signal
    sums: Any
    saturations: Signal

    def __init__(
        self,
        state_map: StateMap,
        name: str,
        elements: Places,
        pattern: NDArray[np.int32],
        *,
        rows: data.ArrayLayout,
        columns: data.ArrayLayout,
        shift: int,
        scatter: bool = False,
    ) -> None:
        self._name, self._shift, self._scatter = name, shift, scatter
        self._store = state_map.store(BLOCK_READ_LATENCY, **{name: tiled(elements, rows.length, columns.length)})
        places = tiled(np.arange(pattern.size).reshape(1, *pattern.shape), rows.length, columns.length)
        self._pattern = np.where(places == PADDING, 0, pattern.ravel()[places])
        self._bits = len(self._store.read_data[name][0])
        summed, kept = (rows, columns) if scatter else (columns, rows)
        self.latency = LAG + MULTIPLY_LATENCY + ceil_log2(summed.length)
        sum_bits = self._bits + summed.size // summed.length + ceil_log2(summed.length)
        super().__init__(
            {
                "address": In(range(self._store.depth)),
                "offset": In(range(len(self._pattern))),
                "learn": In(1),
                "reset": In(1),
                "rows": In(rows),
                "columns": In(columns),
                "dither": In(DITHER_BITS),
                "sums": Out(data.ArrayLayout(signed(sum_bits), kept.length)),
                "saturations": Out(range(rows.length * columns.length + 1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        m.d.comb += store.read_address.eq(self.address)
        weights, width = store.read_data[self._name], len(self.columns)

        learning = delay_strobe(m, self.learn, LAG)
        products = []
        for lane, weight in enumerate(weights):
            row, column = self.rows[lane // width], self.columns[lane % width]
            shared, other = (row, column) if self._scatter else (column, row)
            products.append(multiply(m, Mux(learning, other, weight), shared))
        for index, total in enumerate(self.sums):
            terms = products[index::width] if self._scatter else products[index * width : (index + 1) * width]
            m.d.comb += total.eq(adder_tree(m, terms))

        addend = scale_dither(delay(m, self.dither, MULTIPLY_LATENCY), self._shift)
        exact = [
            register(
                m, (Cat(addend, delay(m, weight, MULTIPLY_LATENCY)).as_signed() + product).shift_right(self._shift)
            )
            for weight, product in zip(weights, products, strict=True)
        ]
        learned, resetting = delay_strobe(m, self.learn, _WRITE_TIME), delay_strobe(m, self.reset, _WRITE_TIME)
        for target, first, value in zip(store.write_data[self._name], self._first_weights(m), exact, strict=True):
            m.d.comb += target.eq(Mux(resetting, first, saturate(value, self._bits)))
        m.d.comb += [
            store.write.eq(learned | resetting),
            store.write_address.eq(delay(m, self.address, _WRITE_TIME)),
            self.saturations.eq(count_flags(m, [overflows(value, self._bits) for value in exact], learned)),
        ]
        return m

    def _first_weights(self, m: Module) -> list[Any]:
        """The pattern has one magnitude, so its table needs only two bits for each lane."""
        size, lanes = int(np.abs(self._pattern).max()), self._pattern.shape[1]
        codes = [
            sum((int(word > 0) | int(word < 0) << 1) << 2 * at for at, word in enumerate(tile))
            for tile in self._pattern
        ]
        code = register(m, look_up(m, codes, 2 * lanes, delay(m, self.offset, _WRITE_TIME - 2)))
        return [Mux(code[2 * at], size, Mux(code[2 * at + 1], -size, 0)) for at in range(lanes)]
