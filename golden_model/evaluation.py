"""The one evaluation loop, for every learner and back end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from prizma.golden_model.streams import Stream


class Learner(Protocol):
    def partial_fit(self, X: Any, y: Any, classes: Any) -> object: ...

    def predict(self, X: Any) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Scores:
    """`matrix[i, j]` is the accuracy on test set j after phase i."""

    matrix: NDArray[np.float64]

    @property
    def accuracy(self) -> float:
        """At the end, as a mean over the test sets."""
        return float(self.matrix[-1].mean())

    @property
    def forgetting(self) -> float:
        """The mean fall from a test set's best accuracy, once its phase was learned, to its last."""
        falls = [self.matrix[set_:, set_].max() - self.matrix[-1, set_] for set_ in range(min(self.matrix.shape) - 1)]
        return float(np.mean(falls)) if falls else 0.0


def evaluate(learner: Learner, stream: Stream) -> Scores:
    """The learner is told neither where a phase ends nor which test set a row is from."""
    matrix = []
    for phase in stream.train:
        learner.partial_fit(phase.features, phase.labels, classes=np.arange(stream.classes))
        matrix.append([np.mean(learner.predict(test.features) == test.labels) for test in stream.test])
    return Scores(np.array(matrix))
