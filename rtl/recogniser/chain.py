# amaranth: UnusedElaboratable=no
"""Which blocks a config's recogniser has, and how they are joined.

[settling] -> [muting] -> centring -> [fold] stage, stage, ... -> energy -> [centres]
                       +------------------------------------------------------^
"""

from __future__ import annotations

from itertools import pairwise

from amaranth import Module, Value
from amaranth.lib import wiring

from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.sums import adder_tree
from prizma.rtl.order import Spacing, longest_burst
from prizma.rtl.recogniser.centres import Centres
from prizma.rtl.recogniser.centring import Centring
from prizma.rtl.recogniser.energy import Energy, LatticeEnergy, Measurement
from prizma.rtl.recogniser.error_neurons import ErrorNeurons
from prizma.rtl.recogniser.fold import Fold, feed_window
from prizma.rtl.recogniser.lattice import LatticeStage
from prizma.rtl.recogniser.link import Link, chunks_of
from prizma.rtl.recogniser.muting import Muting
from prizma.rtl.recogniser.settling import Settling
from prizma.spec.config import Config
from prizma.spec.layout import physical_stages
from prizma.spec.rule import derive

Stage = ErrorNeurons | LatticeStage


class Chain:
    """It takes tokens that keep to `spacing`. A row's last bid is measured `latency` cycles after its first cycle."""

    def __init__(self, config: Config, parts: Parts, recovery: int) -> None:
        """`recovery` is the least cycles from a teaching row's last bid to the next row's first."""
        lattice, mutes = derive(config).lattice, derive(config).mutes
        self.muting, self.centring = Muting(config, parts) if mutes else None, Centring(config, parts)
        self.stages: list[Stage] = []
        earlier = feed_window(config) if config.folded else None
        for stage in range(physical_stages(config)):
            self.stages.append((LatticeStage if lattice else ErrorNeurons)(config, parts, stage, earlier))
            earlier = self.stages[-1].window
        spacing = Spacing(max(stage.probe_distance for stage in self.stages), recovery)
        self.fold = None
        if config.folded:
            latency, burst = sum(stage.latency for stage in self.stages), longest_burst(config, spacing)
            self.fold = Fold(config, parts, latency, self.stages[-1].window, burst)
            spacing = spacing._replace(drain=self.fold.drain)
        # To the other blocks, a fold is the only stage.
        stages: list[Stage | Fold] = [self.fold] if self.fold else [*self.stages]
        self.last_stage, self.energy = (
            stages[-1],
            (LatticeEnergy if lattice else Energy)(config, parts, stages[-1].window),
        )
        self._blocks: list[Settling | Muting | Centring | Stage | Fold] = [self.centring, *stages]
        if self.muting:
            self._blocks.insert(0, self.muting)
        self.settling = None
        if config.settle_steps:
            self.settling = Settling(config, parts, sum(each.latency for each in self._blocks), spacing.drain)
            self._blocks.insert(0, self.settling)
            spacing = spacing._replace(extra_cycles=self.settling.extra_cycles)
        self.spacing, self.latency = spacing, sum(each.latency for each in self._blocks) + self.energy.latency
        self.centres = Centres(config, parts) if config.centres else None
        if self.centres:
            searched = self.centres.search_time - (config.experts - 1) * chunks_of(config)
            self.latency = max(self.latency + self.centres.latency, searched)

    def __call__(self, m: Module, tokens: Link) -> tuple[Measurement, Value]:
        """Adds the blocks to `m`. Returns the measurements, and a count of what saturates."""
        for name in ("settling", "muting", "centring", "fold", "energy", "centres"):
            if block := getattr(self, name):
                m.submodules[name] = block
        for number, stage in enumerate(self.stages):
            m.submodules[f"stage_{number}"] = stage
        sources = [tokens, *(each.source for each in self._blocks)]
        for source, sink in zip(sources, [*(each.sink for each in self._blocks), self.energy.sink], strict=True):
            # Centres must see the row as the means do.
            wiring.connect(m, source, sink, *[self.centres.rows] if self.centres and sink is self.centring.sink else [])
        for stage, following in pairwise(self.stages):
            wiring.connect(m, stage.share_source, following.share_sink)
        wiring.connect(m, self.last_stage.share_source, self.energy.share)
        if self.fold:
            self._close_ring(m, self.fold)
        if self.settling:
            wiring.connect(m, self.last_stage.source, self.settling.returned)
        if self.centres:
            wiring.connect(m, self.energy.source, self.centres.sink)
        return (self.centres or self.energy).source, adder_tree(m, [stage.saturations for stage in self.stages])

    def _close_ring(self, m: Module, fold: Fold) -> None:
        sources = [fold.feed, *(each.source for each in self.stages)]
        for source, sink in zip(sources, [*(each.sink for each in self.stages), fold.returned], strict=True):
            wiring.connect(m, source, sink)
        wiring.connect(m, fold.feed_share, self.stages[0].share_sink)
        wiring.connect(m, self.stages[-1].share_source, fold.returned_share)
