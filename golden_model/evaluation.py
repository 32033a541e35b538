"""The one evaluation loop, for every learner and back end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from prizma.golden_model.streams import Rows, Stream

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_CONFIDENCE_BINS = 10


class Learner(Protocol):
    def partial_fit(self, X: Any, y: Any, classes: Any) -> object: ...

    def predict(self, X: Any) -> NDArray[Any]: ...


@runtime_checkable
class ToldTheTask(Protocol):
    """An upper bound, not a contender: it is told which test set a row is from."""

    def predict_in_task(self, X: Any, task: int) -> NDArray[Any]: ...


def learn_and_test(
    steps: Iterable[tuple[Batch | None, Sequence[int]]],
    learn: Callable[[Batch], object],
    test: Callable[[Sequence[int]], dict[int, Result]],
) -> dict[int, list[Result]]:
    """Each step has rows to learn, if any, and the test sets that are then due. Returns each set's results in turn."""
    histories: dict[int, list[Result]] = {}
    for rows, due in steps:
        if rows is not None:
            learn(rows)
        for test_set, result in (test(due) if due else {}).items():
            histories.setdefault(test_set, []).append(result)
    return histories


def mean_forgetting(histories: Iterable[Sequence[float]]) -> float | None:
    """The mean fall from a test set's best accuracy to its last. Each history starts once its set has been learned."""
    falls = [max(history) - history[-1] for history in histories]
    return float(np.mean(falls)) if falls else None


def calibration_error(probabilities: NDArray[Any], labels: NDArray[Any]) -> float:
    """The gap between confidence and accuracy, as a mean over rows that are binned by confidence."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(labels))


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
        """Over all but the last test set, each from the end of its own phase."""
        return mean_forgetting(self.matrix[at:, at].tolist() for at in range(min(self.matrix.shape) - 1)) or 0.0


def evaluate(learner: Learner, stream: Stream, *, only_at_end: bool = False) -> Scores:
    """Each phase is one call to `partial_fit`, which is how the baselines that need task boundaries get them.

    With `only_at_end` the matrix has one row, and says nothing of forgetting.
    """

    def learn(phase: Rows) -> None:
        learner.partial_fit(phase.features, phase.labels, classes=np.arange(stream.classes))

    def accuracy(task: int) -> float:
        rows, labels = stream.test[task]
        answers = learner.predict_in_task(rows, task) if isinstance(learner, ToldTheTask) else learner.predict(rows)
        return float(np.mean(answers == labels))

    steps = (
        (phase, range(len(stream.test)) if done == len(stream.train) or not only_at_end else ())
        for done, phase in enumerate(stream.train, 1)
    )
    histories = learn_and_test(steps, learn, lambda due: {task: accuracy(task) for task in due})
    return Scores(np.array([*zip(*histories.values(), strict=True)]))
