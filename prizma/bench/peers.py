"""What Prizma is timed against, each at its fastest: in single precision, with no shuffling and no checks of input.

It imports nothing from Prizma, so that it can also be timed as a whole program: `peers.py SETUP.pickle ROWS.csv`.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context

Array = NDArray[Any]

_BATCH = 128
_PIXELS_AT_ONCE = 1 << 15  # so that their planes stay in the cache
_SHRINKAGE = 0.001


def unchecked() -> Any:
    return config_context(assume_finite=True, skip_parameter_validation=True)


def band_levels(samples: Array, filters: Array, window: int, hop: int, segments: int) -> Array:
    """A row for each window of a recording. Each of the `filters` is a numerator and a denominator."""
    from scipy.signal import lfilter

    channels = np.ascontiguousarray(samples.T, np.float32)
    bounds = np.arange(0, len(samples) - window + 1, hop)[:, None] + np.arange(segments + 1) * window // segments
    cuts, places = np.unique(bounds, return_inverse=True)
    channels = channels[:, : cuts[-1]]
    parts = [np.add.reduceat(abs(lfilter(*each, channels)), cuts[:-1], axis=1) for each in filters]
    totals = np.zeros((len(cuts), len(channels), len(filters) + 1))
    np.cumsum(np.transpose([*parts, np.add.reduceat(channels, cuts[:-1], axis=1)]), 0, float, totals[1:])
    means = np.diff(totals[places], axis=1).reshape(len(bounds), -1).astype(np.float32) * (segments / window)
    return np.asarray(np.copysign(np.log2(1 + abs(means)), means))


def edge_strengths(images: Array, down: Array, across: Array) -> Array:
    """A row for each image. `down` and `across` hold each cell's weights, as pixel x cell."""
    images, rows = images.reshape(-1, len(down), len(across)), []
    step = max(1, _PIXELS_AT_ONCE // images[0].size)
    for start in range(0, len(images), step):
        padded = np.pad(images[start : start + step].astype(np.float32), [(0, 0), (1, 1), (1, 1)], "edge")
        dx, dy = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
        planes, (left, up), (wide, tall) = np.empty((9, *dx.shape), np.float32), (-dx, -dy), (abs(dx), abs(dy))
        for at, (along, aside, turned) in enumerate(
            [(dx, tall, dy), (dy, wide, left), (left, tall, up), (up, wide, dx)]
        ):
            np.subtract(along, aside, out=planes[2 * at])
            np.minimum(along, turned, out=planes[2 * at + 1])
        planes[8] = padded[:, 1:-1, 1:-1]
        lines = (planes.clip(0, np.inf, planes).reshape(-1, len(across)) @ across).reshape(9, *dx.shape[:2], -1)
        rows.append(np.tensordot(lines, down, (2, 0)).transpose(1, 3, 2, 0).reshape(len(dx), -1))
    return np.asarray(np.log2(1 + np.concatenate(rows)))


def as_rows(inputs: Any, labels: Array, front_end: dict[str, Any]) -> tuple[Array, Array]:
    """`front_end` has the arguments of one of the two functions above, or none."""
    if "filters" in front_end:
        each = [band_levels(recording, **front_end) for recording in inputs]
        return np.concatenate(each), labels.repeat([*map(len, each)])
    return edge_strengths(inputs, **front_end) if front_end else inputs, labels


class Mlp:
    def __init__(self, classes: int) -> None:
        from sklearn.neural_network import MLPClassifier

        self._model = MLPClassifier((48,), "tanh", solver="sgd", shuffle=False, random_state=0)
        self._classes: range | None = range(classes)
        self.predict = self._model.predict

    def learn(self, rows: Array, labels: Array) -> None:
        self._model.batch_size = min(len(rows), _BATCH)
        self._model.partial_fit(rows, labels, classes=self._classes)
        self._classes = None


class Forest:
    """It cannot go on from earlier rows, so each call grows new trees. It then scores every row for its threshold."""

    def __init__(self, rate: float) -> None:
        from sklearn.ensemble import IsolationForest

        model = IsolationForest(contamination=rate, random_state=0)
        self.learn, self.predict = model.fit, model.predict


class Lda:
    """Learning only adds to sums, and the first answer after it solves them."""

    def __init__(self, classes: int) -> None:
        self._classes, self._solved = np.arange(classes)[:, None], False
        self._counts: Any = 0
        self._sums: Any = 0
        self._products: Any = 0

    def learn(self, rows: Array, labels: Array) -> None:
        members = (labels == self._classes).astype(np.float32)
        self._counts += members.sum(axis=1)
        self._sums += members @ rows
        self._products += rows.T @ rows
        self._solved = False

    def predict(self, rows: Array) -> Array:
        if not self._solved:
            means = self._sums / self._counts.clip(1)[:, None]
            within = (self._products - means.T.astype(float) @ self._sums) / self._counts.sum()
            self._solve(means, within + _SHRINKAGE * within.diagonal().mean() * np.eye(len(within)))
            self._solved = True
        return self._answer(rows)

    def _solve(self, means: Array, covariance: Array) -> None:
        self._weights = np.linalg.solve(covariance, means.T).astype(np.float32)
        self._offsets = np.log(self._counts.clip(1)) - (means.T * self._weights).sum(axis=0) / 2

    def _answer(self, rows: Array) -> Array:
        return np.asarray((rows @ self._weights + self._offsets).argmax(axis=1))


class Mahalanobis(Lda):
    """The same sums, for the one class 0. It answers with a squared distance, and keeps no threshold."""

    def __init__(self) -> None:
        super().__init__(1)

    def _solve(self, means: Array, covariance: Array) -> None:
        variances, axes = np.linalg.eigh(covariance)
        self._weights = (axes / np.sqrt(abs(variances))).astype(np.float32)
        self._offsets = -means @ self._weights

    def _answer(self, rows: Array) -> Array:
        white = rows @ self._weights
        white += self._offsets
        return np.asarray(np.einsum("rf,rf->r", white, white))


def make(name: str, classes: int, rate: float) -> Any:
    kinds: dict[str, Callable[[], Any]] = {
        "mlp": lambda: Mlp(classes),
        "lda": lambda: Lda(classes),
        "forest": lambda: Forest(rate),
        "mahalanobis": Mahalanobis,
    }
    return kinds[name]()


def learn_file(path: str, name: str, classes: int, rate: float, front_end: dict[str, Any]) -> None:
    """The last column is the label, unless there is one class. A recording lasts for as long as its label."""
    table = np.loadtxt(path, np.float32, delimiter=",", ndmin=2)
    inputs: Any = table[:, :-1] if classes > 1 else table
    labels = table[:, -1].astype(int) if classes > 1 else np.zeros(len(table), int)
    if "filters" in front_end:
        starts = np.flatnonzero(np.diff(labels)) + 1
        inputs, labels = np.split(inputs, starts), labels[[0, *starts]]
    with unchecked():
        make(name, classes, rate).learn(*as_rows(inputs, labels, front_end))


if __name__ == "__main__":
    learn_file(sys.argv[2], **pickle.loads(Path(sys.argv[1]).read_bytes()))
