"""The outlier detectors that Prizma's is set beside. Each is fitted offline, on all the normal rows at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import empirical_covariance, shrunk_covariance
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

_LEAST_VARIANCE = 1e-12  # so that rows which are all alike still give a distance


class Fitted(NamedTuple):
    strangeness: Callable[[NDArray[Any]], NDArray[Any]]
    numbers_kept: int


def _neighbours(rows: NDArray[Any], seed: int, neighbours: int) -> Fitted:
    """The mean distance to the nearest few."""
    index = NearestNeighbors(n_neighbors=min(neighbours, len(rows))).fit(rows)
    return Fitted(lambda new: index.kneighbors(new)[0].mean(axis=1), rows.size)


def _mahalanobis(rows: NDArray[Any], seed: int, shrinkage: float) -> Fitted:
    mean, features = rows.mean(axis=0, dtype=float), rows.shape[1]
    variances, axes = np.linalg.eigh(shrunk_covariance(empirical_covariance(rows - mean), shrinkage))
    whitener = axes / np.sqrt(variances.clip(_LEAST_VARIANCE))
    return Fitted(lambda new: np.linalg.norm((new - mean) @ whitener, axis=1), features * (features + 3) // 2)


def _forest(rows: NDArray[Any], seed: int, rows_a_tree: int) -> Fitted:
    """A split takes a feature and a threshold, and a leaf its depth."""
    forest = IsolationForest(max_samples=min(rows_a_tree, len(rows)), random_state=seed).fit(rows)
    numbers = sum(2 * each.tree_.node_count - int(each.tree_.n_leaves) for each in forest.estimators_)
    return Fitted(lambda new: -forest.score_samples(new), numbers)


@dataclass(frozen=True)
class Peer:
    name: str
    kind: Callable[..., Fitted]
    grid: Mapping[str, Sequence[float]]  # With `one_scale`, the features keep their relative sizes.

    def fitter(self, seed: int, settings: Mapping[str, Any]) -> Callable[[NDArray[Any]], Fitted]:
        return partial(self.kind, seed=seed, **{name: each for name, each in settings.items() if name != "one_scale"})


PEERS = {
    "knn": Peer("kNN distance", _neighbours, {"neighbours": (1, 3, 10), "one_scale": (0, 1)}),
    "mahalanobis": Peer(
        "Mahalanobis distance", _mahalanobis, {"shrinkage": (1e-6, 1e-4, 0.01, 0.1, 0.5, 0.9), "one_scale": (0, 1)}
    ),
    "forest": Peer("Isolation forest", _forest, {"rows_a_tree": (64, 256, 1024, 4096)}),
}
