"""Memories: inferred whole, or cut into pieces that each fill one of a part's block RAMs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from amaranth import Array, Cat, Const, Instance, Module, Signal, Value
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib.memory import Memory

from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.rtl.lib.pipeline import delay, register
from prizma.rtl.vendor.primitives import BlockShape, Primitives

_MOST_FLIP_FLOPS = 20


class Write(NamedTuple):
    address: Value
    data: ValueLike
    enables: Value  # one for each lane


class _Unit(NamedTuple):
    """Bits of a word that are written together."""

    lane: int
    start: int
    bits: int


class Ram:
    """Lanes of the given widths under one address, read in one cycle or two.

    A read gives no defined value if its word is written before the read's last cycle has passed.
    """

    def __init__(
        self, primitives: Primitives, lanes: Sequence[int], depth: int, latency: int, contents: Sequence[int] = ()
    ) -> None:
        self.lanes, self.depth, self.latency = lanes, depth, latency
        self._primitives, self._contents = primitives, contents
        self._shape: BlockShape | None = None
        if primitives.has_lut_ram:
            in_block = depth > primitives.deepest_lut_ram[latency - 1]
        else:
            in_block = depth * sum(lanes) > _MOST_FLIP_FLOPS
        if in_block and primitives.block_shapes:
            self._shape = min(
                primitives.block_shapes, key=lambda each: (self._blocks(each), ceil_div(depth, each.depth))
            )
        # A memory that is deeper than a block is cut into banks. The last keeps its full depth, and so a full address.
        self.banks = ceil_div(depth, self._shape.depth) if self._shape else 1
        self._bank_depth = self._shape.depth if self._shape and self.banks > 1 else depth
        if self._shape and depth == 1:  # Synthesis would make flip-flops of a memory with no address.
            self._bank_depth = 2
        # If blocks have no output register, a second cycle costs flip-flops: on the address or the word, the narrower.
        free_register = primitives.has_output_register or not self._shape
        self._delays_address = latency == 2 and not free_register and ceil_log2(depth) < sum(lanes)

    def _blocks(self, shape: BlockShape) -> int:
        units = sum(ceil_div(bits, shape.unit_bits) for bits in self.lanes)
        return ceil_div(self.depth, shape.depth) * ceil_div(units, shape.units)

    @property
    def blocks(self) -> int:
        return self._blocks(self._shape) if self._shape else 0

    def __call__(self, m: Module, read_address: Value, write: Write | None = None) -> Value:
        """The word at `read_address`, `latency` cycles later."""
        if self._delays_address:
            read_address = register(m, read_address)
        low, banks = ceil_log2(self._bank_depth), []
        for bank in range(self.banks):
            contents, own = self._contents[bank << low : bank + 1 << low], write
            if write and self.banks > 1:
                chosen = write.address[low:] == bank
                own = write._replace(enables=Cat(enable & chosen for enable in write.enables))
            banks.append(Cat(self._piece(m, units, contents, read_address, own) for units in self._pieces()))
        if self.banks == 1:
            return banks[0]
        return Value.cast(Array(banks)[delay(m, read_address[low:], self.latency - self._delays_address)])

    def _pieces(self) -> list[list[_Unit]]:
        """A word, cut into what each block holds, or else into its lanes.

        So an inferred memory is written whole: Quartus and Efinity infer no RAM that is written through part-selects.
        """
        lanes = [
            _Unit(*lane) for lane in zip(range(len(self.lanes)), accumulate([0, *self.lanes]), self.lanes, strict=False)
        ]
        if not self._shape:
            return [[lane] for lane in lanes]
        _, size, count = self._shape
        units = [
            _Unit(lane, start + at, min(size, bits - at)) for lane, start, bits in lanes for at in range(0, bits, size)
        ]
        return [units[at : at + count] for at in range(0, len(units), count)]

    def _piece(self, m: Module, units: list[_Unit], words: Sequence[int], address: Value, write: Write | None) -> Value:
        size = self._shape.unit_bits if self._shape else units[0].bits
        init = [
            sum((word >> start & (1 << bits) - 1) << at * size for at, (_, start, bits) in enumerate(units))
            for word in words
        ]
        attrs = {"no_rw_check": "1"}
        if self._primitives.block_shapes:
            small = "distributed" if self._primitives.has_lut_ram and write and self.depth > 2 else "logic"
            attrs["ram_style"] = "block" if self._shape else small
        memory: Any = Memory(shape=size * len(units), depth=self._bank_depth, init=init, attrs=attrs)
        m.submodules += memory
        if write:
            port, data = memory.write_port(granularity=size), Value.cast(write.data)
            m.d.comb += [
                port.addr.eq(write.address),
                port.data.eq(Cat(Cat(data[start : start + bits], Const(0, size - bits)) for _, start, bits in units)),
                port.en.eq(Cat(write.enables[unit.lane] for unit in units)),
            ]
        port = memory.read_port()
        m.d.comb += port.addr.eq(address)
        word: Value = Cat(port.data[at * size : at * size + unit.bits] for at, unit in enumerate(units))
        return register(m, word) if self.latency == 2 and not self._delays_address else word


class SinglePortRam:
    """Reads or writes one word on each cycle. Where a part has large RAMs of this kind, it spares the blocks."""

    def __init__(self, depth: int, storage: Ram | Callable[..., Instance]) -> None:
        self.depth, self._storage = depth, storage

    def __call__(self, m: Module, address: Value, writing: Value, data: Value) -> Value:
        """The word at `address` one cycle later, unless it was written."""
        if isinstance(self._storage, Ram):
            return self._storage(m, address, Write(address, data, writing))
        word = Signal(16)
        m.submodules += self._storage(address, writing, data, word)
        return word[: len(data)]


def look_up(m: Module, table: Sequence[int], shape: ShapeLike, index: Value) -> Value:
    """`table[index]` one cycle later, from logic."""
    if len(table) <= 16:
        return register(m, Array(Const(entry, shape) for entry in table)[index], shape)
    memory: Any = Memory(shape=shape, depth=len(table), init=table, attrs={"ram_style": "logic"})
    m.submodules += memory
    port = memory.read_port()
    m.d.comb += port.addr.eq(index)
    return Value.cast(port.data)
