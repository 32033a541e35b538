"""A memory that holds part of the learned state, with a side door for the host."""

from __future__ import annotations

from typing import Any

import numpy as np
from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format, ceil_log2
from prizma.rtl.pipeline import delay, delay_strobe, ram, register, shape_of

HOST_BITS = 32
BLOCK_READ_LATENCY = 3
WRITE_LATENCY = 2  # from a write to the first read that sees it
HOST_LATENCY = 6
PADDING = -1

Places = NDArray[np.int64]
_LANES_PER_MUX = 8


def host_request(address_bits: int) -> data.StructLayout:
    return data.StructLayout({"read": 1, "write": 1, "address": address_bits, "data": HOST_BITS})


class Store(wiring.Component):
    """Words of one or more regions, side by side under one address.

    `places[name][address]` says which element of the flattened region lives there, or a row of them, one to a
    lane. A lane of PADDING stays zero. Reads take `latency` cycles: 3 in block RAM, 1 otherwise, and 0 for a store
    that is one register. A word must not be read while its write is under way.

    Ports
    -----
    read_address, read_data
    write, write_address, write_data
    host : the lane is in the low address bits. Use it only while the core is idle.
    host_data : the word that the host read, HOST_LATENCY cycles later, and otherwise zero.
    """

    read_address: Signal
    read_data: Any
    write: Signal
    write_address: Signal
    write_data: Any
    host: Any
    host_data: Signal

    def __init__(self, places: dict[str, Places], formats: dict[str, Format], latency: int) -> None:
        self.places, self.latency = places, latency
        self.depth = len(next(iter(places.values())))
        self._shapes = {name: shape_of(formats[name]) for name in places}
        self._lanes = {name: rows.size // self.depth for name, rows in places.items()}
        self.lane_bits = ceil_log2(sum(self._lanes.values()))
        self.address_bits = self.lane_bits + ceil_log2(self.depth)
        word = data.StructLayout(
            {
                name: shape if places[name].ndim == 1 else data.ArrayLayout(shape, self._lanes[name])
                for name, shape in self._shapes.items()
            }
        )
        super().__init__(
            {
                "read_address": In(range(self.depth)),
                "read_data": Out(word),
                "write": In(1),
                "write_address": In(range(self.depth)),
                "write_data": In(word),
                "host": In(host_request(self.address_bits)),
                "host_data": Out(HOST_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        reading, writing = delay_strobe(m, self.host.read, 1), delay_strobe(m, self.host.write, 1)
        # Each store's own enable stops synthesis from merging these into one register that spans the chip.
        request = register(m, self.host, enable=self.host.read | self.host.write)
        lane, host_address = request.address[: self.lane_bits], request.address[self.lane_bits :]

        read_address = Mux(reading, host_address, self.read_address)
        if self.latency == BLOCK_READ_LATENCY:
            read_address = register(m, read_address)
        write_address = register(m, Mux(writing, host_address, self.write_address))
        words: list[Any] = []
        for name, shape in self._shapes.items():
            layout = data.ArrayLayout(shape, self._lanes[name])
            enables = Signal(layout.length)
            m.d.sync += enables.eq(
                Cat(self.write | (writing & (lane == len(words) + at)) for at in range(len(enables)))
            )
            broadcast = request.data[: shape.width].replicate(layout.length)
            written = register(m, Mux(writing, broadcast, Value.cast(self.write_data[name])), layout)
            word = self._storage(m, read_address, write_address, written, enables)
            m.d.comb += self.read_data[name].eq(Value.cast(word))
            words += [word[at].as_unsigned() for at in range(layout.length)]

        lane = delay(m, lane, self.latency)
        near = ceil_log2(_LANES_PER_MUX)
        groups = (Array(words[at : at + _LANES_PER_MUX]) for at in range(0, len(words), _LANES_PER_MUX))
        chosen = Array(register(m, Value.cast(group[lane[:near]])) for group in groups)[register(m, lane[near:])]
        answer = register(m, Mux(delay_strobe(m, reading, self.latency + 1), chosen, 0))
        m.d.comb += self.host_data.eq(delay(m, answer, HOST_LATENCY - 3 - self.latency))
        return m

    def _storage(self, m: Module, read_address: Any, write_address: Any, written: Any, enables: Any) -> Any:
        layout = written.shape()
        if self.latency == 0:
            return register(m, written, enable=enables)
        in_block = self.latency == BLOCK_READ_LATENCY
        write, read = ram(m, layout, self.depth, in_block=in_block, granularity=1)
        m.d.comb += [
            read.addr.eq(read_address),
            write.addr.eq(write_address),
            write.data.eq(written),
            write.en.eq(enables),
        ]
        return register(m, read.data) if in_block else read.data
