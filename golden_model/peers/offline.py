"""The ceiling for a learner with no task signal: keep every row, shuffle them, and train for as long as it takes."""

from __future__ import annotations

import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from prizma.golden_model.peers.row_keeper import RowKeeper
from prizma.golden_model.streams import Rows

_MOST_EPOCHS = 60


class Offline(RowKeeper):
    """scikit-learn's MLP with Adam. It trains when an answer is wanted, on about `effort` rows over all its epochs."""

    def __init__(
        self, features: int, classes: int, seed: int = 0, *, decay: float = 0.01, effort: int = 300_000
    ) -> None:
        super().__init__(features, classes, seed, most_rows=None)
        self._seed, self._decay, self._effort = seed, decay, effort

    def _trained(self, rows: Rows) -> Any:
        epochs = min(_MOST_EPOCHS, -(-self._effort // len(rows.labels)))
        network = MLPClassifier(
            (128, 128), alpha=self._decay, learning_rate_init=0.002, max_iter=epochs, random_state=self._seed
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return network.fit(*rows)
