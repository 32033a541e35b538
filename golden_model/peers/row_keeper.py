"""What the peers from scikit-learn share: with no `partial_fit`, they keep rows and fit when asked to answer."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from prizma.golden_model.floating.learner import FloatLearner, Indices, Reals
from prizma.golden_model.peers.reservoir import Reservoir
from prizma.golden_model.streams import Rows

_ROWS_AT_ONCE = 2000  # to answer, since a kernel takes a number for each pair of a row and a kept row


class RowKeeper(FloatLearner):
    """Beyond `most_rows` it keeps a random sample, which bounds its time and memory."""

    def __init__(self, features: int, classes: int, seed: int, most_rows: int | None) -> None:
        super().__init__(features, classes)
        self._kept = Reservoir(features, most_rows, np.random.default_rng(seed))
        self._estimator: Any = None

    @abstractmethod
    def _trained(self, rows: Rows) -> Any:
        """A scikit-learn classifier. The rows hold at least two classes."""

    def _fitted(self) -> Any:
        """None until there are two classes to tell apart."""
        if self._estimator is None and len(np.unique(self._kept.rows.labels)) > 1:
            self._estimator = self._trained(self._kept.rows)
        return self._estimator

    def _learn(self, rows: Reals, labels: Indices) -> None:
        self._kept.add(Rows(rows, labels))
        self._estimator = None

    def _support(self, rows: Reals) -> Reals:
        support, estimator = np.zeros((len(rows), self.classes)), self._fitted()
        if estimator is None:
            support[:, self._kept.rows.labels[:1]] = 1
        else:
            parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
            support[np.arange(len(rows)), np.concatenate([estimator.predict(part) for part in parts])] = 1
        return support

    def _numbers_kept(self) -> int:
        return len(self._kept) * (self.features + 1)
