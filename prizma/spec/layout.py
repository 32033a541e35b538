"""Where each word of the learned state lives in a core. The RTL builds its memories from this, and hosts address them.

A store is one memory. Each of its rows holds a word in each of its lanes, from one region of `State` or several.
"""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.spec.config import Config
from prizma.spec.rule import derive
from prizma.spec.state import SET_BY_HOST, regions, square_lattice

Places = NDArray[np.int64]  # indices into a flattened region
PADDING = -1  # the place of a lane that holds nothing


def _stores(config: Config) -> dict[str, dict[str, Places]]:
    """Every store that a core can have, by name. The order decides the addresses of stores that are of one size."""
    rule, lanes, head_lanes = derive(config), config.lanes, config.head_lanes

    def elements(region: str) -> Places:
        shape = regions(config)[region].shape
        return np.arange(math.prod(shape)).reshape(shape)

    def table(*names: str) -> dict[str, Places]:
        """One element of each region in each row."""
        return {name: elements(name) for name in names}

    def vectors(region: str, width: int) -> dict[str, Places]:
        """Vectors in chunks of `width` lanes. Each is padded to a power of two, so a row is Cat(chunk, vector)."""
        return {region: _to_power_of_two(_in_lanes(elements(region), 1, width), 1).reshape(-1, width)}

    def matrices(region: str, height: int, width: int) -> dict[str, Places]:
        """Each expert's matrix, with one tile in each row."""
        return {region: tiled(elements(region), height, width)}

    def latent_words(region: str, stage: int) -> dict[str, Places]:
        """A word for each of a physical stage's latents, and a lane for each unit. A row is Cat(slot, lap, expert)."""
        own = by_lap(config, stage, elements(region), PADDING)
        slots = _in_lanes(own, 2, latent_units(config, own.shape[2]))
        return {region: _to_power_of_two(slots, 1, 2).reshape(-1, slots.shape[-1])}

    def weights(region: str, stage: int) -> dict[str, Places]:
        """A physical stage's weights, with one tile in each row, as `tiling` says."""
        if not elements(region).size:
            return {}
        own = by_lap(config, stage, elements(region), PADDING)
        return {region: tiled(own.reshape(-1, *own.shape[2:]), own.shape[2], lanes)}

    def lattice(stage: int) -> dict[str, Places]:
        """The same for a lattice, less the tiles that lie wholly left of the diagonal."""
        own = by_lap(config, stage, square_lattice(config, elements("lattice"), PADDING), PADDING)
        tiles = _in_lanes(own[:, :, 0], 2, lanes)
        kept = [tiles[:, lap, first:] for lap, first in enumerate(_first_chunks(config))]
        return {"lattice": np.concatenate(kept, axis=1).reshape(-1, lanes)}

    stores = {
        "gains": table("gain"),
        "offsets": table("offset", "curved"),
        "means": {"mean": _in_lanes(elements("mean"), 1, lanes).reshape(-1, lanes)},
        "varied": {"varied": _in_lanes(elements("varied"), 0, lanes)},
    }
    for stage in range(physical_stages(config)):
        stores |= {
            f"powers_{stage}": latent_words("power", stage),
            f"precisions_{stage}": latent_words("precision", stage),
            f"encoder_{stage}": weights("encoder", stage),
            f"decoder_{stage}": weights("decoder", stage),
            f"lattice_{stage}": lattice(stage) if rule.lattice else {},
        }
    for way in range(ways := centre_ways(config)):
        # A row of the tallies is expert * batches + batch, and one of the centres is that * chunks + chunk.
        own = elements("centre")[:, :, way::ways].swapaxes(1, 2)
        stores[f"centres_{way}"] = {"centre": _in_lanes(own, 2, lanes).reshape(-1, lanes)}
        stores[f"tallies_{way}"] = {name: elements(name)[:, way::ways].ravel() for name in ("wins", "strikes")}
    stores |= {
        "experts": table("role", "age", "level", "spread"),
        "groups": table("cusum", "balance", "settled", "last_winner"),
        "detector_settings": table("alarm_threshold", "alarm_slack", "mastery_rows", "memory_shift"),
        "absences": table("absence"),
        "gate_settings": table("novelty_margin"),
        "threshold": table("threshold", "threshold_rows"),
        "drifts": table("drift"),
        "watch": table("unrest", "streak"),
        "watch_settings": table("alarm_rows", "drift_limit"),
        "cursor": table("cursor"),
        "generator": table("generator"),
        "pending_updates": table("pending_expert", "pending_age", "pending_noise"),
        "pending_rows": vectors("pending_row", lanes),
    }
    if not config.hidden:
        return stores
    # Blocks that read the same region at different times each have a copy of it.
    commands = table("head_action", "head_expert", "head_label", "head_rival", "head_step", "head_anneal")
    return stores | {
        "baseline": table("baseline"),
        "modulators": {"modulator": elements("modulator")[None]},
        "feedback_inputs": vectors("head_activity", head_lanes) if rule.feedback_learns else {},
        "feedback": matrices("feedback", 1, head_lanes),
        "hidden_inputs": vectors("head_row", lanes),
        "hidden_commands": commands,
        "hidden": matrices("hidden", head_lanes, lanes),
        "output_inputs": vectors("head_activity", head_lanes),
        "output_commands": commands,
        "output": matrices("output", 1, head_lanes),
        "slopes": vectors("head_slope", head_lanes),
        "heads": table("head_age", "conflict"),
        "head_settings": table("conflict_limit", "head_rate_shift"),
    }


def stages(config: Config) -> list[range]:
    """The latents of each stage of the recogniser."""
    latents = range(config.latents)
    return [latents[first : first + config.stage_latents] for first in latents[:: config.stage_latents]]


def physical_stages(config: Config) -> int:
    """How many stages the core builds."""
    return config.physical_stages if config.folded else len(stages(config))


def laps(config: Config) -> int:
    """How many times a token passes through the physical stages."""
    return ceil_div(len(stages(config)), physical_stages(config))


def physical_latents(config: Config) -> int:
    """How many latents the physical stages work on at once."""
    return stages(config)[physical_stages(config) - 1].stop


def lap_latents(config: Config, stage: int) -> Places:
    """The latents of a physical stage, with a row for each lap. Those past the last are PADDING, and do nothing."""
    latents = np.arange(laps(config))[:, None] * physical_latents(config) + stages(config)[stage]
    return np.where(latents < config.latents, latents, PADDING)


def by_lap(config: Config, stage: int, words: NDArray[Any], padding: int) -> NDArray[Any]:
    """A physical stage's part of `words`, whose axes (expert, latent, ...) become (expert, lap, latent, ...)."""
    latents = lap_latents(config, stage)
    own: NDArray[Any] = words[:, latents]
    own[:, latents == PADDING] = padding
    return own


class Tiling(NamedTuple):
    """In a physical stage's stores of weights, a chunk's tile is at expert * per_expert + offsets[lap] + chunk."""

    per_expert: int
    offsets: tuple[int, ...]


def _first_chunks(config: Config) -> list[int]:
    """For each lap, the first chunk for which it has weights."""
    step = physical_stages(config) * derive(config).lattice
    return [lap * step // config.lanes for lap in range(laps(config))]


def tiling(config: Config) -> Tiling:
    chunks, firsts = ceil_div(config.width, config.lanes), _first_chunks(config)
    ends = list(accumulate(chunks - first for first in firsts))
    return Tiling(ends[-1], tuple(end - chunks for end in ends))


def centre_ways(config: Config) -> int:
    """How many centres the core searches at once: about one for each physical stage, which keeps the two in step."""
    return math.gcd(config.centres, 1 << physical_stages(config).bit_length() - 1) if config.centres else 0


def latent_units(config: Config, latents: int) -> int:
    """The fewest arithmetic units that can share a stage's latents evenly, and serve them all while a row passes."""
    cycles = ceil_div(config.width, config.lanes)
    return next(units for units in range(ceil_div(latents, cycles), latents + 1) if latents % units == 0)


def _in_lanes(places: Places, axis: int, lanes: int) -> Places:
    """Cut one axis into groups of `lanes`, padding the last. The lanes become a new last axis."""
    groups = ceil_div(places.shape[axis], lanes)
    padding = [(0, 0)] * places.ndim
    padding[axis] = 0, groups * lanes - places.shape[axis]
    padded = np.pad(places, padding, constant_values=PADDING)
    return np.moveaxis(padded.reshape(*places.shape[:axis], groups, lanes, *places.shape[axis + 1 :]), axis + 1, -1)


def _to_power_of_two(places: Places, *axes: int) -> Places:
    padding = [(0, (1 << ceil_log2(size)) - size if axis in axes else 0) for axis, size in enumerate(places.shape)]
    return np.pad(places, padding, constant_values=PADDING)


def tiled(places: Places, rows: int, columns: int) -> Places:
    """Matrices, cut into tiles. Gives one tile for each address, in the order (matrix, rows, columns)."""
    return _in_lanes(_in_lanes(places, 1, rows), 2, columns).reshape(-1, rows * columns)


class StoreLayout:
    """`places[region][row]` is the element that a row holds, or an array of them, one to a lane.

    A word's address within the store is Cat(lane, row).
    """

    def __init__(self, places: dict[str, Places]) -> None:
        self.places, self.set_by_host = places, places.keys() <= SET_BY_HOST
        self.depth = len(next(iter(places.values())))
        self.lane_regions = [name for name, each in places.items() for _ in range(each.size // self.depth)]
        self.lane_bits = ceil_log2(len(self.lane_regions))
        self.address_bits = self.lane_bits + ceil_log2(self.depth)


class Placement(NamedTuple):
    """Host addresses of a region's words. A word that the core stores twice is listed twice."""

    elements: Places
    addresses: NDArray[np.int64]


class StateMap:
    """The stores that a config has, and the first address of each in `bases`, which is in order of address.

    What the core learns comes first, then what the host sets. Every range is aligned to its size.
    """

    def __init__(self, config: Config) -> None:
        self.stores: dict[str, StoreLayout] = {}
        for name, places in _stores(config).items():
            # The regions of the parts that a config leaves out are empty.
            if present := {region: each for region, each in places.items() if each.size}:
                self.stores[name] = StoreLayout(present)
        self.bases: dict[str, int] = {}
        end = 0
        for name, store in sorted(self.stores.items(), key=lambda each: (each[1].set_by_host, -each[1].address_bits)):
            size = 1 << store.address_bits
            self.bases[name] = ceil_div(end, size) * size
            end = self.bases[name] + size
        self.address_bits = ceil_log2(end)
        # Zeros at every address below this leave a core that has learned nothing.
        self.learned_end = min(base for name, base in self.bases.items() if self.stores[name].set_by_host)

    def placements(self) -> dict[str, Placement]:
        """For each region that has any words."""
        found: dict[str, list[Placement]] = {}
        for name, base in self.bases.items():
            store = self.stores[name]
            for region, places in store.places.items():
                places = places.reshape(store.depth, -1)
                row, lane = np.nonzero(places != PADDING)
                addresses = base + (row << store.lane_bits) + store.lane_regions.index(region) + lane
                found.setdefault(region, []).append(Placement(places[row, lane], addresses))
        return {region: Placement(*map(np.concatenate, zip(*parts, strict=True))) for region, parts in found.items()}


state_map = lru_cache(maxsize=8)(StateMap)
