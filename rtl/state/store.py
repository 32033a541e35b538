"""A memory that holds part of the learned state, which the host can also read and write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.memory import Ram, Write
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.lib.sums import merge
from prizma.spec.layout import PADDING, StoreLayout
from prizma.spec.state import Region, State

HOST_BITS = 32
BLOCK_READ_LATENCY = 3
WRITE_LATENCY = 2  # from a write to the first read that sees it

MakeRam = Callable[[Sequence[int], int, int, Sequence[int]], Ram]
_LANES_PER_GATE = 8  # of the OR that merges the lanes for the host, in one cycle


def host_request(address_bits: int) -> data.StructLayout:
    return data.StructLayout({"read": 1, "write": 1, "address": address_bits, "data": HOST_BITS})


class Store(wiring.Component):
    """Words of one or more regions, side by side under one address.

    A lane of PADDING stays zero. A `latency` of 3 suits block RAM, 1 a small table, and 0 makes a register.
    A `distant` store has registers of its own between it and the host. The owner of a `quiet` one holds `write_data`
    at zero between writes, which saves a multiplexer.
    """

    read_address: Signal  # in: not a row whose write is under way
    read_data: View  # out, `latency` cycles later: a field for each region
    write: Signal  # in: a read sees it from WRITE_LATENCY cycles later
    write_address: Signal  # in, with `write`
    write_data: View  # in, with `write`
    keep: View  # in, with `write`: a bit for each region that it leaves as it is
    host: View  # in, only while the owner is idle: a read or write of one word, at Cat(lane, row)
    host_data: Signal  # out: the word that the host read, `host_latency` cycles later, and otherwise zero

    def __init__(
        self,
        layout: StoreLayout,
        regions: dict[str, Region],
        first_state: State,
        latency: int,
        make_ram: MakeRam,
        *,
        distant: bool,
        quiet: bool,
    ) -> None:
        self.layout, self.latency, self._distant, self._quiet = layout, latency, distant, quiet
        self.lanes = [regions[name].format.bits for name in layout.lane_regions]
        # A register's word stays valid, so the host can get it as late as a block RAM's, with no pipeline of its own.
        self._answer_time = latency if latency or distant else BLOCK_READ_LATENCY
        merge_cycles = 1 + (len(self.lanes) > _LANES_PER_GATE)
        self.host_latency = distant + self._answer_time + distant * merge_cycles
        self._contents = _packed(layout, self.lanes, first_state)
        self._ram = make_ram(self.lanes, layout.depth, min(latency, 2), self._contents) if latency else None
        fields: dict[str, ShapeLike] = {}
        for name, places in layout.places.items():
            shape = shape_of(regions[name].format)
            fields[name] = shape if places.ndim == 1 else data.ArrayLayout(shape, places.shape[1])
        word = data.StructLayout(fields)
        super().__init__(
            {
                "read_address": In(range(layout.depth)),
                "read_data": Out(word),
                "write": In(1),
                "write_address": In(range(layout.depth)),
                "write_data": In(word),
                "keep": In(data.StructLayout(dict.fromkeys(fields, 1))),
                "host": In(host_request(layout.address_bits)),
                "host_data": Out(max(self.lanes)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, layout = Module(), self.layout
        reading, writing = (delay_strobe(m, strobe, self._distant) for strobe in (self.host.read, self.host.write))
        address, word = self.host.address, Mux(self.host.write, self.host.data[: max(self.lanes)], 0)
        if self._distant:
            # These depend on this store's strobes, or synthesis would share them among stores across the whole chip.
            address, word = register(m, address, enable=self.host.read | self.host.write), register(m, word)
        lane, row = address[: layout.lane_bits], address[layout.lane_bits :]

        own = Value.cast(self.write_data) if self._quiet else Mux(writing, 0, Value.cast(self.write_data))
        written = own | Cat(word[:bits] for bits in self.lanes)
        enables = Cat(
            (self.write & ~self.keep[name]) | (writing & (lane == at)) for at, name in enumerate(layout.lane_regions)
        )
        if self._ram:
            read_address = delay(m, Mux(reading, row, self.read_address), self.latency - self._ram.latency)
            write_address = Mux(writing, row, self.write_address)
            write = Write(*(delay(m, each, not layout.set_by_host) for each in (write_address, written, enables)))
            m.d.comb += self.read_data.eq(self._ram(m, read_address, write))
        else:
            held = Signal(len(written), init=sum(self._contents), reset_less=True)
            m.d.comb += self.read_data.eq(held)
            for enable, target, value in zip(enables, self._split(held), self._split(written), strict=True):
                with m.If(enable):
                    m.d.sync += target.eq(value)
        m.d.comb += self.host_data.eq(self._answer(m, reading, lane))
        return m

    def _split(self, word: Value) -> list[Value]:
        ends = np.cumsum(self.lanes).tolist()
        return [word[end - bits : end] for end, bits in zip(ends, self.lanes, strict=True)]

    def _answer(self, m: Module, reading: Value, lane: Value) -> Value:
        """The word in the lane that the host reads, and otherwise zero."""
        early = max(0, self._answer_time - 1)
        reading, lane = delay_strobe(m, reading, early), delay(m, lane, early)
        chosen = delay(m, Cat(reading & (lane == at) for at in range(len(self.lanes))), self._answer_time - early)
        words = [Mux(bit, word, 0) for bit, word in zip(chosen, self._split(Value.cast(self.read_data)), strict=True)]
        if not self._distant:
            return reduce(or_, words)
        groups = merge(m, words, _LANES_PER_GATE)
        return register(m, reduce(or_, groups)) if len(groups) > 1 else groups[0]


def _packed(layout: StoreLayout, lanes: list[int], state: State) -> list[int]:
    """Each row's bits in `state`, or nothing if all are zero."""
    if not any(getattr(state, name).any() for name in layout.places):
        return []
    words = np.column_stack(
        [np.where(places == PADDING, 0, getattr(state, name).ravel()[places]) for name, places in layout.places.items()]
    )
    rows, start = np.zeros(layout.depth, object), 0
    for lane, bits in zip(words.T, lanes, strict=True):
        rows += (lane.astype(object) & (1 << bits) - 1) << start
        start += bits
    return list(rows)
