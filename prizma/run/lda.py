"""Streaming LDA as `prizma run` uses it: rows in raw units, some unlabelled, each answered before it is learned."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prizma.golden_model.floating.learner import Reals
from prizma.golden_model.peers.discriminants import LinearDiscriminant, offsets
from prizma.host.scaling import Scaling
from prizma.spec.frames import Labels, RowKind, Tags

_FARTHEST = 1e6  # units from the centre, so that squares stay finite
_REFRESH_SHARE = 4  # the covariance is refreshed when the rows learned have grown by one part in this many


class StreamingLda(LinearDiscriminant):
    """Its callers check the rows."""

    def __init__(self, scaling: Scaling, classes: int) -> None:
        super().__init__(len(scaling.unit), classes)
        self._scaling = scaling

    def _prepared(self, X: ArrayLike) -> Reals:
        with np.errstate(over="ignore"):
            return np.asarray((np.subtract(X, self._scaling.centre) / self._scaling.unit).clip(-_FARTHEST, _FARTHEST))

    def learn(self, rows: NDArray[Any], tags: Tags) -> None:
        self._add(self._prepared(rows), tags)

    def _add(self, rows: Reals, tags: Tags) -> None:
        if not (labelled := tags["kind"] == RowKind.LABELLED).all():
            rows, tags = rows[labelled], tags[labelled]
        self._learn(rows, tags["label"])

    def answer_and_learn(self, rows: NDArray[Any], tags: Tags) -> Labels:
        """Each answer uses the means of all the rows before it, and a covariance that is a little older."""
        rows, answers, start = self._prepared(rows), np.empty(len(rows), np.int16), 0
        learned = np.cumsum(tags["kind"] == RowKind.LABELLED) + int(self._counts.sum())
        while start < len(rows):
            due = self._whitened_rows + max(self.features // 4 + 1, self._whitened_rows // _REFRESH_SHARE)
            part = slice(start, int(learned.searchsorted(due)) + 1)
            answers[part] = self._running_answers(rows[part] @ self._whitener, tags[part])
            self._add(rows[part], tags[part])
            if self._counts.sum() >= due:
                self._refresh()
            start = part.stop
        return answers

    def _running_answers(self, white: Reals, tags: Tags) -> NDArray[np.intp]:
        scores = np.empty((self.classes, len(white)))
        for label, (count, total) in enumerate(zip(self._counts, self._sums @ self._whitener, strict=True)):
            own = (tags["label"] == label) & (tags["kind"] == RowKind.LABELLED)
            counts, before = count + np.arange(own.sum() + 1), own.cumsum() - own
            means = np.vstack([total, white[own]]).cumsum(axis=0) / counts.clip(1)[:, None]
            scores[label] = np.einsum("rf,rf->r", white, means.take(before, axis=0)) + offsets(means, counts)[before]
        return np.asarray(scores.argmax(axis=0))
