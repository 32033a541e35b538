# amaranth: UnusedElaboratable=no
"""A design's size and speed without running the tools, whether it fits a part, and the most lanes that do."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from prizma.errors import ConfigError
from prizma.fixed_point.formats import ceil_div
from prizma.rtl.core import Core
from prizma.rtl.interface.serial_top import SerialTop
from prizma.rtl.interface.top import Top
from prizma.rtl.interface.uart import LEAST_DIVISOR
from prizma.rtl.lib.parts import most_multipliers
from prizma.rtl.timing import Timing, timing
from prizma.spec.config import Config
from prizma.spec.frames import row_words
from prizma.spec.state import State, state_bits
from prizma.synth.family import Target
from prizma.synth.logic import LUT_TOLERANCE, estimate_luts
from prizma.synth.refusals import too_many_bits, too_many_luts, too_many_multipliers, too_many_rams


class Estimate(NamedTuple):
    luts: int
    dsps: int
    brams: int
    timing: Timing
    multipliers_busy: float


def products_per_learned_row(config: Config) -> int:
    """What the rule multiplies when every expert is in use. The padding of idle lanes is not counted."""
    matrices = config.latents * config.width * (2 if config.encoder == "learned" else 1)
    bids = config.experts * ((1 + config.settle_steps) * matrices + config.width + config.latents)
    head = config.hidden * (2 * (config.width + 1) + config.classes + 2 + 4 * (config.feedback == "learned"))
    return config.features + bids + (2 * matrices + config.latents) + head


def _synapse_lanes(config: Config) -> int:
    """A lower bound on the multipliers, which needs no core to be constructed."""
    matrices = 2 if config.encoder == "learned" else 1
    return matrices * config.latents * config.lanes + (config.head_lanes * (config.lanes + 1) if config.hidden else 0)


@lru_cache(maxsize=4)
def estimate(config: Config, target: Target, on_board: bool = False) -> Estimate:
    """Raises `ConfigError` if the design cannot fit."""
    expected = measure(core_for(config, target), target, on_board)
    check_fit(expected, config, target)
    return expected


def core_for(config: Config, target: Target, state: State | None = None) -> Core:
    _refuse_the_hopeless(config, target)
    return Core(config, target.primitives, state)


def measure(core: Core, target: Target, on_board: bool) -> Estimate:
    """Of a core with its interface, whether or not it fits. Call it once: the interface's memories join the core's."""
    _ = SerialTop(core, LEAST_DIVISOR) if on_board else Top(core)
    parts, speed = core.parts, timing(core)
    busy = products_per_learned_row(core.config) / (len(parts.multipliers) * speed.cycles_per_row)
    return Estimate(estimate_luts(core, target.family), parts.multiplier_blocks, parts.ram_blocks, speed, busy)


def check_fit(expected: Estimate, config: Config, target: Target) -> None:
    if expected.dsps > target.dsps:
        raise too_many_multipliers(f"{expected.dsps}", config, target)
    if expected.brams > target.brams:
        raise too_many_rams(expected.brams, config, target)
    if expected.luts > target.luts * (1 + LUT_TOLERANCE):
        raise too_many_luts(f"about {expected.luts:,}", config, target)


def routable_luts(target: Target) -> float:
    return target.luts * target.family.routable_share


def _refuse_the_hopeless(config: Config, target: Target) -> None:
    """A core far too large would take long even to construct."""
    if _synapse_lanes(config) > 2 * target.dsps:
        raise too_many_multipliers(f"over {_synapse_lanes(config)}", config, target)
    offered = target.brams * max(
        shape.depth * shape.unit_bits * shape.units for shape in target.primitives.block_shapes
    )
    if state_bits(config) > offered + 16 * target.luts * target.primitives.has_lut_ram:
        raise too_many_bits(state_bits(config), offered, config, target)


def with_most_lanes(config: Config, target: Target, on_board: bool = False) -> Config:
    """The fastest that fits with room to route. If none does, the narrowest, for `estimate` to judge."""
    most = most_multipliers(target.primitives)
    for lanes in sorted(useful_lanes(config.width), reverse=True):
        candidate = with_head_lanes(config.replace(lanes=lanes))
        if _synapse_lanes(candidate) + lanes >= most:
            continue
        try:
            if estimate(candidate, target, on_board).luts <= routable_luts(target):
                return candidate
        except ConfigError:
            continue
    return with_head_lanes(config.replace(lanes=1))


def useful_lanes(size: int) -> set[int]:
    """For each number of cycles that `size` values can take, the fewest lanes that achieve it."""
    return {ceil_div(size, chunks) for chunks in range(1, size + 1)}


def with_head_lanes(config: Config) -> Config:
    """With the fewest head lanes at which the head keeps up with the recogniser."""
    if not config.hidden:
        return config
    lanes = config.lanes
    tokens = (1 + config.settle_steps) * config.experts + 2
    cycles = max(row_words(config) + 1, config.width, tokens * ceil_div(config.width, lanes))

    def keeps_up(units: int) -> bool:
        return ceil_div(config.hidden, units) * max(2 * ceil_div(config.width + 1, lanes), config.classes + 2) <= cycles

    return config.replace(head_lanes=min(filter(keeps_up, useful_lanes(config.hidden)), default=config.hidden))
