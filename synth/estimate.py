# amaranth: UnusedElaboratable=no
"""A design's size and speed without running the tools, whether it fits a part, and the lanes and stages that do."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from prizma.errors import ConfigError
from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.rtl.core import Core
from prizma.rtl.interface.serial_top import SerialTop
from prizma.rtl.interface.top import Top
from prizma.rtl.interface.uart import LEAST_DIVISOR
from prizma.rtl.lib.parts import most_multipliers
from prizma.rtl.timing import Timing, timing
from prizma.spec.config import Config
from prizma.spec.frames import row_words
from prizma.spec.layout import centre_ways, laps, physical_latents, physical_stages, stages
from prizma.spec.state import State, state_bits
from prizma.synth.family import Target
from prizma.synth.logic import LUT_TOLERANCE, estimate_luts
from prizma.synth.refusals import too_long_a_frame, too_many_bits, too_many_luts, too_many_multipliers, too_many_rams

_STAGE_CYCLES, _UPDATE_CYCLES = 10, 14  # about what a stage's latency, and an update, take beyond their tokens
_LATTICE_STAGE_CYCLES, _LAP_CYCLES = 5, 10  # a lattice stage's whole latency, and about what a lap adds to theirs
_STAGE_LUTS, _LANE_LUTS = 1200, 250
_LATTICE_UPDATE_CYCLES = 20
_NEARLY_AS_FAST = 1.1  # times the cycles of the fastest lattice


class Estimate(NamedTuple):
    luts: int
    dsps: int
    brams: int
    timing: Timing
    multipliers_busy: float
    buffer_brams: int = 0  # those of `brams` that hold a board's serial packets


def products_per_learned_row(config: Config) -> int:
    """What the rule multiplies when every expert is in use. The padding of idle lanes is not counted."""
    lattice = config.encoder == "fixed"
    matrices = config.width * (config.width - 1) // 2 if lattice else 2 * config.latents * config.width
    squares = 2 * config.width if lattice else config.width + config.latents
    bids = config.experts * ((1 + config.settle_steps) * matrices + squares)
    head = config.hidden * (2 * (config.width + 1) + config.classes + 2 + 4 * (config.feedback == "learned"))
    return config.features + bids + (2 * matrices + config.latents) + head


def _synapse_lanes(config: Config) -> int:
    """A lower bound on the multipliers, which needs no core to be constructed."""
    matrices = 2 if config.encoder == "learned" else 1
    head = config.head_lanes * (config.lanes + 1) if config.hidden else 0
    return matrices * physical_latents(config) * config.lanes + head


@lru_cache(maxsize=32)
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
    top = SerialTop(core, LEAST_DIVISOR) if on_board else Top(core)
    buffer = top.buffer_blocks if isinstance(top, SerialTop) else 0
    parts, speed = core.parts, timing(core)
    busy = products_per_learned_row(core.config) / (len(parts.multipliers) * speed.cycles_per_row)
    return Estimate(estimate_luts(core, target.family), parts.multiplier_blocks, parts.ram_blocks, speed, busy, buffer)


def check_fit(expected: Estimate, config: Config, target: Target) -> None:
    if expected.dsps > target.dsps:
        raise too_many_multipliers(f"{expected.dsps}", config, target)
    if config.front_end and expected.brams > target.brams and expected.buffer_brams > target.brams / 8:
        raise too_long_a_frame(expected.brams, expected.buffer_brams, config, target)
    if expected.brams > target.brams:
        raise too_many_rams(expected.brams, config, target)
    if expected.luts > target.luts * (1 + LUT_TOLERANCE):
        raise too_many_luts(f"about {expected.luts:,}", config, target)


def routable_luts(target: Target) -> float:
    return target.luts * target.family.routable_share


def _refuse_the_hopeless(config: Config, target: Target) -> None:
    """A core far too large would take long even to construct."""
    if not target.dsps and _synapse_lanes(config) * _LANE_LUTS > 2 * target.luts:
        raise too_many_luts(f"over {_synapse_lanes(config) * _LANE_LUTS:,}", config, target)
    if _synapse_lanes(config) > 2 * target.dsps > 0:
        raise too_many_multipliers(f"over {_synapse_lanes(config)}", config, target)
    offered = target.brams * max(
        shape.depth * shape.unit_bits * shape.units for shape in target.primitives.block_shapes
    )
    if state_bits(config) > offered + 16 * target.luts * target.primitives.has_lut_ram:
        raise too_many_bits(state_bits(config), offered, config, target)


def with_most_lanes(config: Config, target: Target, on_board: bool = False, *, may_fold: bool = True) -> Config:
    """The fastest that fits with room to route, folded only if it must be. See `fitted` for when none does."""
    return fitted(config, useful_lanes(config.width), target, on_board, may_fold=may_fold)


def fitted(config: Config, lanes: Iterable[int], target: Target, on_board: bool, *, may_fold: bool = True) -> Config:
    """With the most of these `lanes` that fit with room to route.

    If `physical_stages` is open, a lattice is always folded, and another core if none of those fit. Failing that, the
    narrowest design, for `estimate` to judge.
    """

    def luts(candidate: Config) -> float:
        """Infinite if it cannot fit."""
        if _synapse_lanes(candidate) + candidate.lanes >= most_multipliers(target.primitives) > 0:
            return math.inf
        try:
            return estimate(candidate, target, on_board).luts
        except ConfigError:
            return math.inf

    def routes(candidate: Config) -> bool:
        return luts(candidate) <= routable_luts(target)

    unfolded = [with_head_lanes(config.replace(lanes=each)) for each in sorted(lanes, reverse=True)]
    if config.encoder == "fixed" and may_fold and not config.physical_stages:
        return _folded_lattice(unfolded, target, routes)
    if found := next(filter(routes, unfolded), None):
        return found
    counts = sorted(useful_lanes(len(stages(config))))[:-1]
    if not (may_fold and counts) or config.physical_stages:
        return unfolded[-1]
    smallest = with_head_lanes(unfolded[-1].replace(physical_stages=1))
    if not routes(smallest):
        return min(unfolded[-1], smallest, key=luts) if luts(unfolded[-1]) < math.inf else smallest
    folded = (with_head_lanes(each.replace(physical_stages=count)) for each in unfolded for count in counts)
    return next(filter(routes, sorted(folded, key=lambda each: (_rough_cycles(each), _synapse_lanes(each)))))


def _folded_lattice(by_lanes: list[Config], target: Target, routes: Callable[[Config], bool]) -> Config:
    """The smallest that is nearly as fast as any that routes. A row waits on each stage in turn, so few can be busy."""
    fitting: list[Config] = []
    candidates, stages = by_lanes[::-1], by_lanes[0].latents
    # Powers of two, since the centres' search keeps pace only with those.
    for count in sorted({min(1 << bit, stages) for bit in range(ceil_log2(stages) + 1)}):
        designs = (with_head_lanes(each.replace(physical_stages=count)) for each in candidates)
        candidates = [each for each in designs if _least_luts(each) <= routable_luts(target)]
        candidates = candidates[: bisect(candidates, False, key=lambda each: not routes(each))]
        fitting += candidates
    least = min(map(_rough_cycles, fitting), default=0)
    rivals = sorted((each for each in fitting if _rough_cycles(each) <= _NEARLY_AS_FAST * least), key=_least_luts)
    # Size does not quite grow with the lanes, so the choice is checked.
    choices = filter(routes, rivals + sorted(fitting, key=_rough_cycles))
    return next(choices, with_head_lanes(by_lanes[-1].replace(physical_stages=1)))


def _least_luts(config: Config) -> int:
    """Of a lattice's physical stages. It passes over designs that are not worth constructing."""
    return config.physical_stages * (_STAGE_LUTS + config.lanes * _LANE_LUTS)


def _rough_cycles(config: Config) -> int:
    """For a learned row in a folded core. It ranks designs without constructing each."""
    chunks = ceil_div(config.width, config.lanes)
    if config.encoder == "fixed":
        chain = physical_stages(config) * _LATTICE_STAGE_CYCLES + chunks + _LAP_CYCLES
        update = _LATTICE_UPDATE_CYCLES
    else:
        chain, update = physical_stages(config) * (chunks + _STAGE_CYCLES), _UPDATE_CYCLES
    period = max(chain, (config.experts + 2) * chunks + update)
    bids = (1 + config.settle_steps) * laps(config) * period + chain * (config.update_delay == 0)
    search = config.experts * config.centres // centre_ways(config) * chunks if config.centres else 0
    return max(bids, search + _LAP_CYCLES + update)


def useful_lanes(size: int) -> set[int]:
    """For each number of cycles that `size` values can take, the fewest lanes that achieve it."""
    return {ceil_div(size, chunks) for chunks in range(1, size + 1)}


def with_head_lanes(config: Config) -> Config:
    """With the fewest head lanes at which the head keeps up with the recogniser."""
    if not config.hidden:
        return config
    lanes = config.lanes
    tokens = (1 + config.settle_steps) * config.experts + 2
    cycles = max(row_words(config) + 1, config.width, tokens * laps(config) * ceil_div(config.width, lanes))

    def keeps_up(units: int) -> bool:
        return ceil_div(config.hidden, units) * max(2 * ceil_div(config.width + 1, lanes), config.classes + 2) <= cycles

    return config.replace(head_lanes=min(filter(keeps_up, useful_lanes(config.hidden)), default=config.hidden))
