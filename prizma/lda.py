"""Streaming linear discriminant analysis in floating point: the usual baseline for learning in one pass."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.frames import Labels
from prizma.scaling import Floats, Scaling

_SHRINKAGE = 0.001
_FARTHEST = 1e6  # units from the centre, so that squares stay finite
_REFRESH_SHARE = 4  # the covariance is refreshed when the rows learned have grown by one part in this many


class StreamingLda:
    """A running mean for each class, and one covariance. A label of `classes` or more marks a row as unlabelled."""

    def __init__(self, scaling: Scaling, classes: int) -> None:
        features, self._scaling = len(scaling.unit), scaling
        self._counts, self._sums = np.zeros(classes), np.zeros((classes, features))
        self._products = np.zeros((features, features))
        self._whitener, self._whitened_rows = np.eye(features), 0

    def _scaled(self, rows: NDArray[Any]) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(((rows - self._scaling.centre) / self._scaling.unit).clip(-_FARTHEST, _FARTHEST))

    def learn(self, rows: NDArray[Any], labels: Labels) -> None:
        self._add(self._scaled(rows), labels)

    def _add(self, rows: Floats, labels: Labels) -> None:
        if not (labelled := labels < len(self._counts)).all():
            rows, labels = rows[labelled], labels[labelled]
        self._counts += np.bincount(labels, minlength=len(self._counts))
        self._sums += (labels == np.arange(len(self._counts))[:, None]) @ rows
        self._products += rows.T @ rows

    def _refresh(self) -> None:
        count = int(self._counts.sum())
        if count == self._whitened_rows:
            return
        second, mean = self._products / count, self._sums.sum(axis=0) / count
        within = second - self._sums.T / self._counts.clip(1) @ self._sums / count
        variance = second.diagonal() - mean**2
        deviation = np.sqrt(np.where(variance > 1e-9 * (1 + mean**2), variance, 1 + mean**2))
        within /= np.outer(deviation, deviation)
        within += np.eye(len(mean)) * _SHRINKAGE * max(within.diagonal().mean(), _SHRINKAGE)
        self._whitener, self._whitened_rows = (np.linalg.inv(np.linalg.cholesky(within)) / deviation).T, count

    def predict(self, rows: NDArray[Any]) -> Labels:
        self._refresh()
        means = self._sums / self._counts.clip(1)[:, None] @ self._whitener
        scores = self._scaled(rows) @ (self._whitener @ means.T) + _offsets(means, self._counts)
        return np.asarray(scores.argmax(axis=1), np.int16)

    def answer_and_learn(self, rows: NDArray[Any], labels: Labels) -> Labels:
        """Each answer uses the means of all the rows before it, and a covariance that is a little older."""
        rows, answers, start = self._scaled(rows), np.empty(len(rows), np.int16), 0
        learned = np.cumsum(labels < len(self._counts)) + int(self._counts.sum())
        while start < len(rows):
            due = self._whitened_rows + max(len(self._whitener) // 4 + 1, self._whitened_rows // _REFRESH_SHARE)
            part = slice(start, int(learned.searchsorted(due)) + 1)
            answers[part] = self._running_answers(rows[part] @ self._whitener, labels[part])
            self._add(rows[part], labels[part])
            if self._counts.sum() >= due:
                self._refresh()
            start = part.stop
        return answers

    def _running_answers(self, white: Floats, labels: Labels) -> NDArray[np.intp]:
        scores = np.empty((len(self._counts), len(white)))
        for label, (count, total) in enumerate(zip(self._counts, self._sums @ self._whitener, strict=True)):
            own = labels == label
            counts, before = count + np.arange(own.sum() + 1), own.cumsum() - own
            means = np.vstack([total, white[own]]).cumsum(axis=0) / counts.clip(1)[:, None]
            scores[label] = np.einsum("rf,rf->r", white, means.take(before, axis=0)) + _offsets(means, counts)[before]
        return np.asarray(scores.argmax(axis=0))


def _offsets(means: Floats, counts: Floats) -> Floats:
    with np.errstate(divide="ignore"):  # A class with no rows yet can never win.
        return np.asarray(np.log(counts) - np.einsum("cf,cf->c", means, means) / 2)
