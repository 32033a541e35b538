"""Rehearsal from a reservoir, which is topped up at the end of each call to `partial_fit`.

batch = the new rows + as many drawn from the reservoir
"""

from __future__ import annotations

from typing import Any

from prizma.golden_model.floating.learner import Indices, Reals
from prizma.golden_model.peers.mlp import Mlp
from prizma.golden_model.peers.reservoir import Reservoir
from prizma.golden_model.streams import Rows, joined


class Replay(Mlp):
    def __init__(self, features: int, classes: int, seed: int = 0, *, capacity: int = 1000, **mlp: Any) -> None:
        super().__init__(features, classes, seed, **mlp)
        self._capacity, self._kept = capacity, Reservoir(features, capacity, self._random)

    @property
    def reservoir(self) -> Rows:
        return self._kept.rows

    def _step(self, rows: Reals, labels: Indices) -> None:
        if held := len(self._kept):
            rows, labels = joined(
                [Rows(rows, labels), self.reservoir.pick(self._random.integers(held, size=len(rows)))]
            )
        super()._step(rows, labels)

    def _learn(self, rows: Reals, labels: Indices) -> None:
        super()._learn(rows, labels)
        self._kept.add(Rows(rows, labels))

    def _numbers_kept(self) -> int:
        return super()._numbers_kept() + self._capacity * (self.features + 1)
