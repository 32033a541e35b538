# amaranth: UnusedElaboratable=no
"""Hands out memories and multipliers as a design is constructed, so that they can be counted before it is built."""

from __future__ import annotations

from collections.abc import Sequence

from prizma.rtl.lib.memory import Ram, SinglePortRam
from prizma.rtl.lib.multiplier import Multiplier
from prizma.rtl.state.store import Store
from prizma.rtl.vendor.primitives import Primitives
from prizma.spec.config import Config
from prizma.spec.layout import physical_latents, state_map
from prizma.spec.state import State, regions

_WIDEST_IN_LOGIC = 150  # the product of the operands' widths, past which logic would set the clock
_BLOCKS_FOR_EACH_IN_LOGIC = 8  # a part has the LUTs for one more multiplier for every so many blocks
_MOST_SYNAPSES_NEARBY = 4  # in a core with more lanes of synapses, a host's request takes over a cycle to cross


def most_multipliers(primitives: Primitives) -> int:
    return primitives.multiplier_blocks + primitives.multiplier_blocks // _BLOCKS_FOR_EACH_IN_LOGIC


class Parts:
    """The `stores` hold the learned state, and power up with `first_state`."""

    def __init__(self, config: Config, primitives: Primitives, first_state: State) -> None:
        self.primitives = primitives
        self.rams: list[Ram] = []
        self.multipliers: list[Multiplier] = []
        self.stores: dict[str, Store] = {}
        self.state_map, self._regions, self._first_state = state_map(config), regions(config), first_state
        synapses = (physical_latents(config) + config.head_lanes * bool(config.hidden)) * config.lanes
        self.distant = synapses > _MOST_SYNAPSES_NEARBY

    def store(self, name: str, latency: int, *, quiet: bool = False) -> Store:
        """The store that has this name in `prizma.spec.layout`."""
        layout, state = self.state_map.stores[name], self._first_state
        self.stores[name] = Store(layout, self._regions, state, latency, self.ram, distant=self.distant, quiet=quiet)
        return self.stores[name]

    def ram(self, lanes: Sequence[int], depth: int, latency: int, contents: Sequence[int] = ()) -> Ram:
        self.rams.append(Ram(self.primitives, lanes, depth, latency, contents))
        return self.rams[-1]

    def byte_buffer(self, depth: int) -> SinglePortRam:
        large, room = self.primitives.single_port_ram, self.primitives.single_port_depth
        return SinglePortRam(depth, large if large and depth <= room else self.ram([8], depth, 1))

    def multiplier(self, left_bits: int, right_bits: int, *, in_logic: bool = False) -> Multiplier:
        self.multipliers.append(Multiplier(self.primitives, left_bits, right_bits, in_logic))
        return self.multipliers[-1]

    @property
    def multiplier_blocks(self) -> int:
        return sum(each.blocks for each in self.multipliers)

    @property
    def ram_blocks(self) -> int:
        return sum(each.blocks for each in self.rams)

    def spill_multipliers(self) -> None:
        """Where the part is a few blocks short, build the narrowest multipliers from logic."""
        offered = self.primitives.multiplier_blocks
        short = self.multiplier_blocks - offered
        in_blocks = (each for each in self.multipliers if not each.in_logic)
        narrowest = sorted(in_blocks, key=lambda each: each.left_bits * each.right_bits)[: max(0, short)]
        if self.multiplier_blocks <= most_multipliers(self.primitives) and all(
            each.left_bits * each.right_bits <= _WIDEST_IN_LOGIC for each in narrowest
        ):
            for each in narrowest:
                each.in_logic = True
