# amaranth: UnusedElaboratable=no
"""Where each word of the learned state lives in a core, and the port through which a host reaches it."""

from __future__ import annotations

import math
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.config import Config
from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.rtl.pipeline import delay_strobe, register
from prizma.rtl.store import BLOCK_READ_LATENCY, HOST_BITS, HOST_LATENCY, PADDING, Places, Store, host_request
from prizma.state import regions

_ANSWERS_PER_GATE = 6


class Placement(NamedTuple):
    """Host addresses of a region's words. A word that the core stores twice is listed twice."""

    elements: Places  # indices into the flattened region
    addresses: Places


def in_lanes(places: Places, axis: int, lanes: int) -> Places:
    """Cut one axis into groups of `lanes`, padding the last. The lanes become a new last axis."""
    groups = ceil_div(places.shape[axis], lanes)
    padding = [(0, 0)] * places.ndim
    padding[axis] = 0, groups * lanes - places.shape[axis]
    padded = np.pad(places, padding, constant_values=PADDING)
    return np.moveaxis(padded.reshape(*places.shape[:axis], groups, lanes, *places.shape[axis + 1 :]), axis + 1, -1)


def tiled(places: Places, rows: int, columns: int) -> Places:
    """Matrices, cut into tiles. Gives one tile for each address, in the order (matrix, rows, columns)."""
    return in_lanes(in_lanes(places, 1, rows), 2, columns).reshape(-1, rows * columns)


class StateMap:
    """Hands out stores to the components as they are built, and then gives each an address range."""

    def __init__(self, config: Config) -> None:
        self._regions = regions(config)
        self._stores: list[Store] = []

    def elements(self, name: str) -> Places:
        """Each element's index in the flattened region, in the region's shape."""
        shape = self._regions[name].shape
        return np.arange(math.prod(shape)).reshape(shape)

    def store(self, latency: int, **places: Places) -> Store:
        self._stores.append(Store(places, {name: self._regions[name].format for name in places}, latency))
        return self._stores[-1]

    def table(self, *names: str) -> Store:
        """A store with one element of each region at each address."""
        return self.store(1, **{name: self.elements(name) for name in names})

    def ring(self, name: str, lanes: int, latency: int = BLOCK_READ_LATENCY) -> Store:
        """A store with a row in each slot, addressed by Cat(chunk, slot)."""
        chunks = in_lanes(self.elements(name), 1, lanes)
        unused = (1 << ceil_log2(chunks.shape[1])) - chunks.shape[1]
        padded = np.pad(chunks, [(0, 0), (0, unused), (0, 0)], constant_values=PADDING)
        return self.store(latency, **{name: padded.reshape(-1, lanes)})

    def bases(self) -> list[tuple[int, Store]]:
        """Largest first, so that every range is aligned to its size."""
        bases, base = [], 0
        for each in sorted(self._stores, key=lambda each: -each.address_bits):
            bases.append((base, each))
            base += 1 << each.address_bits
        return bases

    @property
    def address_bits(self) -> int:
        return ceil_log2(sum(1 << each.address_bits for each in self._stores))

    def placements(self) -> dict[str, Placement]:
        found: dict[str, list[Placement]] = {}
        for base, each in self.bases():
            first_lane = 0
            for name, places in each.places.items():
                places = places.reshape(each.depth, -1)
                word, lane = np.nonzero(places != PADDING)
                addresses = base + (word << each.lane_bits) + first_lane + lane
                found.setdefault(name, []).append(Placement(places[word, lane], addresses))
                first_lane += places.shape[1]
        return {name: Placement(*map(np.concatenate, zip(*parts, strict=True))) for name, parts in found.items()}


class StatePort(wiring.Component):
    """Reads or writes one word of state on each cycle, while the core is idle.

    Ports
    -----
    request : read, write, address and data. Signed words are given and returned in their own width.
    valid, data : the word read, `latency` cycles later.
    """

    request: Any
    valid: Signal
    data: Signal

    def __init__(self, state_map: StateMap) -> None:
        self._bases = state_map.bases()
        self.latency = 1 + HOST_LATENCY + math.ceil(math.log(len(self._bases), _ANSWERS_PER_GATE) + 1e-9)
        super().__init__({"request": In(host_request(state_map.address_bits)), "valid": Out(1), "data": Out(HOST_BITS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        address, written = register(m, self.request.address), register(m, self.request.data)
        for base, each in self._bases:
            chosen = self.request.address[each.address_bits :] == base >> each.address_bits
            m.d.comb += [
                each.host.read.eq(delay_strobe(m, self.request.read & chosen, 1)),
                each.host.write.eq(delay_strobe(m, self.request.write & chosen, 1)),
                each.host.address.eq(address),
                each.host.data.eq(written),
            ]
        answers: list[Any] = [each.host_data for _, each in self._bases]
        for _ in range(self.latency - 1 - HOST_LATENCY):
            starts = range(0, len(answers), _ANSWERS_PER_GATE)
            answers = [register(m, reduce(or_, answers[at : at + _ANSWERS_PER_GATE])) for at in starts]
        m.d.comb += [self.data.eq(answers[0]), self.valid.eq(delay_strobe(m, self.request.read, self.latency))]
        return m
