"""k nearest neighbours. It stores rows as they come, so it cannot forget, and its memory grows with the stream."""

from __future__ import annotations

from typing import Any

from sklearn.neighbors import KNeighborsClassifier

from prizma.golden_model.peers.row_keeper import RowKeeper
from prizma.golden_model.streams import Rows


class NearestNeighbours(RowKeeper):
    """scikit-learn's, with each vote weighted by nearness so that votes seldom tie."""

    MOST_ROWS = 20_000

    def __init__(
        self, features: int, classes: int, seed: int = 0, *, neighbours: int = 5, most_rows: int | None = MOST_ROWS
    ) -> None:
        super().__init__(features, classes, seed, most_rows)
        self._neighbours = neighbours

    def _trained(self, rows: Rows) -> Any:
        return KNeighborsClassifier(min(self._neighbours, len(rows.labels)), weights="distance").fit(*rows)
