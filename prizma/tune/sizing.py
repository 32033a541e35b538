# amaranth: UnusedElaboratable=no
"""What a design takes of a part, with the lanes and stages that suit the goal, and how designs rank by that."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from prizma.errors import ConfigError
from prizma.rtl.core import Core
from prizma.spec.config import Config
from prizma.spec.layout import stages
from prizma.spec.state import regions
from prizma.synth.estimate import estimate, fitted, measure, routable_luts, useful_lanes, with_head_lanes
from prizma.synth.family import Target

_WEIGHTS = "mean", "encoder", "decoder", "lattice", "centre", "hidden", "output", "feedback"
# Weights in a design's cost, beside 1 for the goal itself.
_SECOND_AIM = 0.25  # for what breaks the goal's ties: weight memory, or area
_OVERFLOW = 4  # for needing more than the part has


def weight_memory(config: Config) -> int:
    """In bits, with every expert counted."""
    return sum(regions(config)[name].bits for name in _WEIGHTS)


class Size(NamedTuple):
    lanes: int
    head_lanes: int
    physical_stages: int
    luts: int
    dsps: int
    brams: int
    cycles: float  # for a learned row
    weight_memory: int
    area: float  # the mean share of the part's LUTs, multipliers and block RAMs
    overflow: float  # the sum of those shares' excess, with room left to route

    @property
    def fits(self) -> bool:
        return self.overflow == 0


@dataclass(frozen=True)
class Aim:
    target: Target
    on_board: bool
    goal: str  # "smallest" or "fastest"
    max_loss: float  # as a share of the rows
    kept: frozenset[str] = frozenset()  # fields that stay as they are
    longest_window: int = 0  # that every file has room for
    lattice_stages: int = 0  # to give a fast lattice, or else one. 0 tries every number, which takes far longer

    def size(self, config: Config) -> Size:
        """The smallest has one lane and one physical stage, and the fastest as many as fit and help."""
        may_fold, may_widen = "physical_stages" not in self.kept, "lanes" not in self.kept
        if may_widen:
            config = config.replace(lanes=1, head_lanes=1)
        if self.goal == "smallest":
            return self._size(config.replace(physical_stages=int(len(stages(config)) > 1)) if may_fold else config)
        lanes = useful_lanes(config.width) if may_widen else {config.lanes}
        if may_fold and config.encoder == "fixed" and self.lattice_stages:
            size = self._fastest(config.replace(physical_stages=self.lattice_stages), lanes)
            return size if size.fits else self._fastest(config.replace(physical_stages=1), lanes)
        return self._fastest(config, lanes)

    def _fastest(self, config: Config, lanes: set[int]) -> Size:
        best = fitted(config, lanes, self.target, self.on_board, may_fold="physical_stages" not in self.kept)
        if "lanes" not in self.kept:
            return self._without_idle_lanes(best)
        return self._size(config.replace(physical_stages=best.physical_stages))

    def _without_idle_lanes(self, config: Config) -> Size:
        """Once the input or the update's delay sets the pace, more lanes only add area."""
        size = self._size(config)
        for lanes in sorted((lanes for lanes in useful_lanes(config.width) if lanes < config.lanes), reverse=True):
            narrower = self._size(with_head_lanes(config.replace(lanes=lanes)))
            if narrower.cycles > size.cycles:
                break
            size = narrower if narrower.fits else size
        return size

    def _size(self, config: Config) -> Size:
        target = self.target
        try:
            used = estimate(config, target, self.on_board)  # Choosing the lanes has left this cached.
        except ConfigError:
            used = measure(Core(config, target.primitives), target, self.on_board)
        blocks = used.dsps / max(1, target.dsps), used.brams / target.brams
        return Size(
            config.lanes,
            config.head_lanes,
            config.physical_stages,
            used.luts,
            used.dsps,
            used.brams,
            used.timing.cycles_per_row,
            weight_memory(config),
            area=(used.luts / target.luts + sum(blocks)) / 3,
            overflow=sum(max(0.0, share - 1) for share in (used.luts / routable_luts(target), *blocks)),
        )

    def rank(self, size: Size) -> tuple[float, float]:
        """The least is the best."""
        return (size.cycles, size.area) if self.goal == "fastest" else (size.area, size.weight_memory)

    def cost(self, size: Size) -> float:
        """Guides the descent. The second aim rewards a move that is too small to save a whole block or lane."""
        first, second = self.rank(size)
        return math.log(first) + _SECOND_AIM * math.log(second) + _OVERFLOW * (size.overflow + (not size.fits))
