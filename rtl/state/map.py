# amaranth: UnusedElaboratable=no
"""Where each word of the learned state lives in a core."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.rtl.state.store import BLOCK_READ_LATENCY, PADDING, Field, MakeRam, Places, Store
from prizma.spec.config import Config
from prizma.spec.state import State, regions

_MOST_SYNAPSES_NEARBY = 4  # lanes of them: such a core is small enough for a host's request to cross in a cycle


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

    def __init__(self, config: Config, first_state: State, make_ram: MakeRam) -> None:
        self._regions, self._first_state, self._make_ram = regions(config), first_state, make_ram
        self.stores: list[Store] = []
        synapses = (config.latents + config.head_lanes * bool(config.hidden)) * config.lanes
        self.distant = synapses > _MOST_SYNAPSES_NEARBY

    def elements(self, name: str) -> Places:
        """Each element's index in the flattened region, in the region's shape."""
        shape = self._regions[name].shape
        return np.arange(math.prod(shape)).reshape(shape)

    def store(self, latency: int, *, quiet: bool = False, **places: Places) -> Store:
        fields = {
            name: Field(each, self._regions[name].format, getattr(self._first_state, name).ravel())
            for name, each in places.items()
        }
        self.stores.append(Store(fields, latency, self._make_ram, distant=self.distant, quiet=quiet))
        return self.stores[-1]

    def table(self, *names: str, latency: int = 1) -> Store:
        """A store with one element of each region at each address."""
        return self.store(latency, quiet=False, **{name: self.elements(name) for name in names})

    def registers(self, *names: str) -> Store:
        """A store for regions of one word."""
        return self.table(*names, latency=0)

    def rows(self, name: str, lanes: int, latency: int = BLOCK_READ_LATENCY, columns: slice = slice(None)) -> Store:
        """A store for a matrix, addressed by Cat(chunk, row)."""
        chunks = in_lanes(self.elements(name)[:, columns], 1, lanes)
        unused = (1 << ceil_log2(chunks.shape[1])) - chunks.shape[1]
        padded = np.pad(chunks, [(0, 0), (0, unused), (0, 0)], constant_values=PADDING)
        return self.store(latency, quiet=False, **{name: padded.reshape(-1, lanes)})

    def bases(self) -> list[tuple[int, Store]]:
        """What the core learns comes first, then what the host sets. Every range is aligned to its size."""
        bases, end = [], 0
        for each in sorted(self.stores, key=lambda each: (each.set_by_host, -each.address_bits)):
            size = 1 << each.address_bits
            bases.append((ceil_div(end, size) * size, each))
            end = bases[-1][0] + size
        return bases

    @property
    def learned_end(self) -> int:
        """Zeros at every address below this leave a core that has learned nothing."""
        return min(base for base, each in self.bases() if each.set_by_host)

    @property
    def address_bits(self) -> int:
        base, last = self.bases()[-1]
        return ceil_log2(base + (1 << last.address_bits))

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
