"""The bus's address space, in words: registers in the lower half, and the state in the upper."""

from __future__ import annotations

import zlib
from dataclasses import asdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from prizma.fixed_point.formats import ceil_log2
from prizma.spec.config import MECHANISMS, Config
from prizma.spec.layout import Placement, state_map
from prizma.spec.registers import REGISTERS
from prizma.spec.rule import RULE_VERSION, SETTINGS


class Span(NamedTuple):
    """A store's place in the address space: `rows` rows of `words` words, which start `stride` apart."""

    regions: tuple[str, ...]
    first: int
    rows: int
    words: int
    stride: int


class AddressMap:
    def __init__(self, config: Config) -> None:
        self.config, self._state_map = config, state_map(config)
        self.bits = max(self._state_map.address_bits, ceil_log2(len(REGISTERS))) + 1
        self.state_base = 1 << self.bits - 1
        self.spans = []
        for name, base in self._state_map.bases.items():
            store = self._state_map.stores[name]
            words, stride = len(store.lane_regions), 1 << store.lane_bits
            self.spans.append(Span(tuple(store.places), self.state_base + base, store.depth, words, stride))

    @cached_property
    def placements(self) -> dict[str, Placement]:
        found = self._state_map.placements()
        return {name: each._replace(addresses=self.state_base + each.addresses) for name, each in found.items()}

    @cached_property
    def config_hash(self) -> int:
        """Leaves out mechanisms that are off, and settings, which a driver can write. `memory_shift` sets widths."""
        unused = {*SETTINGS, *(name for name in MECHANISMS if getattr(self.config, name) == Config.default(name))}
        built_in = {name: value for name, value in asdict(self.config).items() if name not in unused}
        (built_in["front_end"] or {}).pop("sample_rate", None)  # It only labels the bands.
        built_in["physical_stages"] *= self.config.folded  # Every value that folds nothing gives the same core.
        described = sorted(built_in.items()), self.config.memory_shift, list(REGISTERS), [*map(tuple, self.spans)]
        return zlib.crc32(repr((RULE_VERSION, described)).encode())


address_map = lru_cache(maxsize=8)(AddressMap)
